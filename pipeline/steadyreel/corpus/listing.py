"""From INPUT, which is a file, a folder or a glob, to the files that are worth probing."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from steadyreel.corpus.contract import Corpus, Item
from steadyreel.corpus.layout import LEDGER_FOLDER
from steadyreel.corpus.manifest import read_manifest
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import UsageError
from steadyreel.store.places import Entry, Place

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
    passed_over: Counter[str] = Counter()
    if place.is_folder():
        root, pattern = place, None
    elif entry := place.stat():
        if settings.manifest:
            raise UsageError(f"with --manifest, INPUT is the folder that holds the listed files, not the file {place}")
        return Corpus([Item(entry.name, entry)], place.parent, is_one_file=True)
    else:
        root, pattern = _split_glob(place)

    own_folders = _own_folders(root, output, writes)
    if settings.manifest:
        return Corpus(_listed_items(root, Place.of(settings.manifest)), root)

    def skip_folder(name: str) -> bool:
        return name in own_folders or (pattern is not None and not _matches(pattern, name.split("/"), partly=True))

    entries: Iterable[Entry] = root.list(skip_folder)
    if pattern is not None:
        entries = (entry for entry in entries if _matches(pattern, entry.name.split("/")))
    return Corpus(_items(entries, passed_over), root, passed_over=passed_over)


def _items(entries: Iterable[Entry], passed_over: Counter[str]) -> Iterator[Item]:
    folder, safe_folder = "", ""
    for entry in entries:
        name = entry.name
        cut = name.rfind("/") + 1
        if name[:cut] != folder:  # listings go folder by folder, so this is rare
            folder = name[:cut]
            safe_folder = _safe_name(folder[:-1]) + "/" if folder else ""
            if any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in safe_folder.split("/")):
                safe_folder = "."
        if safe_folder == "." or name[cut] == ".":
            passed_over["hidden"] += 1
        elif (dot := name.rfind(".")) > cut and name[dot + 1 :].lower() in _SIDECAR_EXTENSIONS:
            passed_over["sidecar"] += 1
        else:
            yield Item(name if safe_folder == folder else safe_folder + name[cut:], entry)


def _listed_items(root: Place, manifest: Place) -> list[Item]:
    return [
        Item(_safe_name(name), entry, problem=None if entry.version else "it is in the manifest, but does not exist")
        for name, entry in read_manifest(manifest, root).items()
    ]


def _safe_name(name: str) -> str:
    return "/".join(_ODD_PARTS.get(part, part) for part in name.split("/"))


def _split_glob(place: Place) -> tuple[Place, list[str]]:
    """The deepest folder that exists under its literal name, and the pattern below it."""
    root = place
    pattern: list[str] = []
    while root.url.removeprefix("s3://").count("/") and _WILDCARD.search(root.url):
        root, pattern = root.parent, [root.name, *pattern]
        if root.is_folder():
            # A missing folder with brackets in its name looks like a glob, and must not pass for a quiet night.
            if any("*" in part or "?" in part for part in pattern) or _has_match(root, pattern):
                return root, pattern
            break
    reason = "does not exist" if place.is_local else "does not exist: no such bucket, or no key starts that way"
    raise UsageError(f"{place} {reason}")


def _has_match(root: Place, pattern: list[str]) -> bool:
    entries = root.list(lambda name: not _matches(pattern, name.split("/"), partly=True))
    return any(_matches(pattern, entry.name.split("/")) for entry in entries)


def _matches(pattern: list[str], parts: list[str], partly: bool = False) -> bool:
    """Whether a path matches, or lies in a folder that does. With `partly`: whether something below it might."""
    if not pattern or not parts:
        return not pattern or partly
    if pattern[0] == "**":
        return _matches(pattern[1:], parts, partly) or _matches(pattern, parts[1:], partly)
    return fnmatchcase(parts[0], pattern[0]) and _matches(pattern[1:], parts[1:], partly)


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
    return set() if inside is None else set(writes)
