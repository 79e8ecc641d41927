"""`forget`: erases every trace of some uploads from an OUTPUT."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from steadyreel.corpus import layout
from steadyreel.corpus.erasure import enforce, erase, reports
from steadyreel.corpus.globs import glob_regex
from steadyreel.corpus.listing import kind_of_non_video
from steadyreel.corpus.tombstones import Tombstones
from steadyreel.corpus.traces import Traces, below, find_traces
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime.display import printable
from steadyreel.stages.report.run import report
from steadyreel.store.metrics.schema import METRICS_FOLDER
from steadyreel.store.names import restored, storable
from steadyreel.store.places import Place, in_parallel

_WILDCARD = re.compile(r"[*?]")
_OWN_TOMBSTONES = 2


def forget(output: str | Place, sources: Sequence[str], dry_run: bool = False) -> None:
    """Each of `sources` is a source's full path or URL, a folder of them, or a glob."""
    output = Place.of(output)
    if not sources:
        raise UsageError("name at least one SOURCE to forget")
    if not any((output / name).is_folder() for name in (layout.LEDGER_FOLDER, layout.RUNS_FOLDER, METRICS_FOLDER)):
        raise UsageError(f"{output} is not the OUTPUT of any run")
    tombstones = Tombstones(output)
    if not dry_run:
        tombstones.announce()
    request, traces = _search(output, sources)
    remaining, unchecked = _remaining_sources(request, traces)
    complaints = [] if dry_run else _erase(output, request, traces, remaining, tombstones)
    print("\n".join(map(printable, _in_words(traces, sources, remaining, unchecked, dry_run))))
    if complaints:
        raise SteadyreelError(f"a name may remain in a file that cannot be read: {'; '.join(complaints)}")


class _Request:
    """The sources that are meant. A literal is a whole name or a whole folder, so `ann` spares `anna`."""

    def __init__(self, literals: Sequence[str], globs: Sequence[str]) -> None:
        self.literals = literals
        self.starts = [*literals, *(_WILDCARD.split(glob)[0] for glob in globs)]
        self._files = {storable(url) for url in literals}
        self._folders = tuple(f"{url.removesuffix('/')}/" for url in self._files)
        self._regex = re.compile("|".join(glob_regex(storable(glob), ranges=False) for glob in globs) or "(?!)")

    def covers(self, url: str) -> bool:
        url = storable(url)
        return url in self._files or url.startswith(self._folders) or self._regex.fullmatch(url) is not None


def _search(output: Place, sources: Sequence[str]) -> tuple[_Request, Traces]:
    urls = [f"**/{source}" if source.startswith("*") else restored(Place.of(source).url) for source in sources]
    globs = [url for url in urls if _WILDCARD.search(url)]
    while True:
        request = _Request([url for url in urls if url not in globs], globs)
        traces = find_traces(output, request.covers, request.starts)
        # A file may really be called `why?.mp4`, and then `whys.mp4` is not meant.
        if not (named := {glob for glob in globs if any(f"{url}/".startswith(f"{glob}/") for url in traces.sources)}):
            return request, traces
        globs = [glob for glob in globs if glob not in named]


def _erase(output: Place, request: _Request, traces: Traces, remaining: set[str], tombstones: Tombstones) -> list[str]:
    # A run beside this one may hold sources that have left no trace yet, and a summary may name a whole INPUT.
    sources = traces.sources | remaining | {root for root, _ in traces.inputs if request.covers(root)}
    sources |= {url + slash for url in request.literals for slash in ("", "/")}
    pages = reports(output) if traces.rows else []
    tombstones.add(sources)
    traces = find_traces(output, request.covers, request.starts)  # with what was recorded before the tombstone stood
    traces.sources |= sources
    complaints = erase(output, traces)
    if len(tombstones) == _OWN_TOMBSTONES:  # or else another `forget` was killed or is under way: `enforce` does both
        tombstones.settle()
    enforce(output, tombstones)
    for page in pages:
        with suppress(UsageError):  # no row is left
            report(output, page)
    return complaints


def _remaining_sources(request: _Request, traces: Traces) -> tuple[set[str], list[str]]:
    """The sources that still exist, done yet or not, and why some could not be looked for."""
    remaining, errors = set(), []
    try:
        for root in {run["input"] for run in traces.summaries.values() if run.get("input") and not run["is_one_file"]}:
            for starting in {below((Place(root) / "").url, start) for start in request.starts} - {None}:
                for entry in Place(root).list(starting=starting or "", follow_links=False, pass_over=lambda *_: None):
                    if request.covers(entry.url) and not kind_of_non_video(entry.name):
                        remaining.add(entry.url)
        others = [Place(url) for url in traces.sources - remaining if request.covers(url)]
        remaining |= {entry.url for entry in in_parallel(Place.stat, others) if entry}
    except OSError as error:
        errors.append(str(error))
    return remaining, errors


def _in_words(
    traces: Traces, asked: Sequence[str], remaining: set[str], unchecked: list[str], dry_run: bool
) -> Iterator[str]:
    verb = "would forget" if dry_run else "forgot"
    yield from (f"{verb} {source}" for source in sorted(traces.sources))
    if traces.sources:
        records = sum(map(len, traces.records.values()))
        yield (
            f"{verb} {len(traces.sources):,} source(s): {len(traces.files):,} file(s), {traces.rows:,} row(s) and "
            f"{records:,} ledger record(s)"
        )
    else:
        yield f"found no trace of {', '.join(asked)}. Give SOURCE as in the `source` column, or its folder, or use *"
    yield from (f"{url} still exists, and the next run would do it again: delete it" for url in sorted(remaining))
    yield from (f"could not check whether the sources still exist: {error}" for error in unchecked)
