"""From INPUT, which is a file, a folder or a glob, to the files that are worth probing."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from steadyreel.corpus.contract import Corpus, Item
from steadyreel.corpus.globs import glob_regex, may_hold_matches
from steadyreel.corpus.layout import LEDGER_FOLDER
from steadyreel.corpus.manifest import name_below, read_manifest
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import UsageError
from steadyreel.store.metrics.schema import METRICS_FOLDER
from steadyreel.store.places import Entry, Place, in_parallel

_SIDECARS = """aae ass bmp csv db dng doc docx gpx heic heif htm html ini jpeg jpg json jsonl log md md5 nfo npy npz
    parquet pdf png sha1 sha256 srt ssa thm tif tiff toml tsv txt vtt webp xml xmp yaml yml crdownload part tmp"""
_SIDECAR_EXTENSIONS = frozenset(_SIDECARS.split())
_SYSTEM_FOLDERS = frozenset(["__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"])
# An S3 key may have these between its slashes. In a path they would lead elsewhere, so they are spelled out.
_ODD_PARTS = {"": "%2F", ".": "%2E", "..": "%2E%2E"}
_WILDCARD = re.compile(r"[*?\[]")


def find_videos(
    input: str | Place, output: str | Place, settings: CorpusSettings, writes: Sequence[str] = ()
) -> Corpus:
    """The videos in `input`, each named by its path below it. `writes`: the stage's folders of videos in `output`."""
    place, output = Place.of(input), Place.of(output)
    if place.is_folder():
        root, glob = place, None
    elif entry := place.stat():
        if settings.manifest or settings.only:
            flag = "--only" if settings.only else "--manifest"
            raise UsageError(f"with {flag}, INPUT is the folder that holds the files, not the file {place}")
        return Corpus([Item(entry.name, entry)], place.parent, is_one_file=True)
    else:
        root, glob = _split_glob(place)

    own_folders = _own_folders(root, output, writes)
    if settings.only:
        return Corpus([_only_item(root, settings.only, settings.follow_links)], root, is_one_file=True)
    corpus = Corpus([], root, is_whole=glob is None and not settings.manifest, follows_links=settings.follow_links)
    if settings.manifest:
        return replace(corpus, items=_manifest_items(corpus, root, Place.of(settings.manifest)))

    def skip_folder(name: str) -> bool:
        return name in own_folders or (glob is not None and not may_hold_matches(glob, name))

    def pass_over(name: str, why: str) -> None:
        if glob is None or may_hold_matches(glob, name):
            _note_blind_spot(corpus, name, kind_of_non_video(name) or why)

    entries = root.list(skip_folder, follow_links=settings.follow_links, pass_over=pass_over)
    return replace(corpus, items=_items(entries if glob is None else _matching(entries, glob), corpus.passed_over))


def kind_of_non_video(name: str) -> str | None:
    folder, _, leaf = name.rpartition("/")
    return "hidden" if _is_hidden_folder(folder) else _kind_by_leaf(leaf)


def safe_name(name: str) -> str:
    """An item's name, from its source's path below INPUT."""
    return "/".join(_ODD_PARTS.get(part, part) for part in name.split("/"))


def _items(entries: Iterable[Entry], passed_over: Counter[str]) -> Iterator[Item]:
    folder, safe_folder, is_hidden = "", "", False
    for entry in entries:
        name = entry.name
        cut = name.rfind("/") + 1
        if name[:cut] != folder:  # listings go folder by folder, so this is rare
            folder = name[:cut]
            safe_folder = safe_name(folder[:-1]) + "/" if folder else ""
            is_hidden = _is_hidden_folder(safe_folder)
        if kind := "hidden" if is_hidden else _kind_by_leaf(name[cut:]):
            passed_over[kind] += 1
        else:
            yield Item(name if safe_folder == folder else safe_folder + name[cut:], entry)


def _is_hidden_folder(folder: str) -> bool:
    return any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in folder.split("/"))


def _kind_by_leaf(leaf: str) -> str | None:
    if leaf[:1] == ".":
        return "hidden"
    stem, _, extension = leaf.rpartition(".")
    return "sidecar" if stem and extension.lower() in _SIDECAR_EXTENSIONS else None


def _note_blind_spot(corpus: Corpus, name: str, why: str) -> None:
    corpus.passed_over[why] += 1
    corpus.blind_spots[name] = why


def _only_item(root: Place, path: str, follow_links: bool) -> Item:
    name = name_below(root, path, "--only")
    if (entry := (root / name).stat()) is None:
        raise UsageError(f"--only takes a path below INPUT, but there is no file {root / name}")
    if not follow_links and (root / name).leads_outside(root):
        raise UsageError(f"{root / name} is a link that leads out of INPUT: --follow-links takes it")
    return Item(safe_name(name), entry)


def _manifest_items(corpus: Corpus, root: Place, manifest: Place) -> list[Item]:
    def look_up(name: str) -> Entry | str | None:
        try:
            return "link" if not corpus.follows_links and (root / name).leads_outside(root) else (root / name).stat()
        except PermissionError:
            return "unreadable"

    names = read_manifest(manifest, root)
    found = in_parallel(look_up, names)
    if names and all(entry in (None, "unreadable") for entry in found):
        raise UsageError(f"none of the files in {manifest} exists and can be read; the first is {root / names[0]}")
    items = []
    for name, entry in zip(names, found, strict=True):
        if isinstance(entry, str):
            _note_blind_spot(corpus, name, entry)
        else:
            missing = Entry(name, (root / name).url, 0, math.inf, "")
            problem = None if entry else "it is in the manifest, but does not exist"
            items.append(Item(safe_name(name), entry or missing, problem=problem))
    return items


def _split_glob(place: Place) -> tuple[Place, str]:
    """The deepest folder that exists under its literal name, and the glob below it."""
    root = place
    while root.url.removeprefix("s3://").count("/") and _WILDCARD.search(root.url):
        root = root.parent
        if root.is_folder():
            glob = place.url.removeprefix((root / "").url)
            # A missing folder with brackets in its name looks like a glob, and must not pass for a quiet night.
            if "*" in glob or "?" in glob or _has_match(root, glob):
                return root, glob
            break
    reason = "does not exist" if place.is_local else "does not exist: no such bucket, or no key starts that way"
    raise UsageError(f"{place} {reason}")


def _has_match(root: Place, glob: str) -> bool:
    return any(_matching(root.list(lambda name: not may_hold_matches(glob, name), pass_over=lambda *_: None), glob))


def _matching(entries: Iterable[Entry], glob: str) -> Iterator[Entry]:
    is_match = re.compile(glob_regex(glob)).fullmatch
    return (entry for entry in entries if is_match(entry.name))


def _own_folders(root: Place, output: Place, writes: Sequence[str]) -> set[str]:
    """The folders below `root` that hold this stage's results, and must not be read back."""
    for folder in writes:
        if root.name_within(output / folder) is not None:
            raise UsageError(f"INPUT lies in {output / folder}, where the results go: choose another OUTPUT")
    inside = output.name_within(root)
    if inside:
        return {inside}
    if inside == "" and not (output / LEDGER_FOLDER).is_folder():
        for folder in writes:
            if (output / folder).is_folder():
                raise UsageError(f"results would land among the sources in {output / folder}: choose another OUTPUT")
    return set() if inside is None else {*writes, METRICS_FOLDER}
