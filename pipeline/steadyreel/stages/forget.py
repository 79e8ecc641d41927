"""`forget`: erases every trace of some uploads from an OUTPUT."""

import re
from collections.abc import Callable, Iterator, Sequence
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


def forget(output: str | Place, sources: Sequence[str], dry_run: bool = False) -> None:
    """Each of `sources` is a source's full path or URL, a folder of them, or a glob."""
    output = Place.of(output)
    if not sources:
        raise UsageError("name at least one SOURCE to forget")
    if not any((output / name).is_folder() for name in (layout.LEDGER_FOLDER, layout.RUNS_FOLDER, METRICS_FOLDER)):
        raise UsageError(f"{output} is not the OUTPUT of any run")
    tombstones = Tombstones(output)
    traces, urls, globs = _search(output, sources)
    is_forgotten = _matcher(urls, globs)
    remaining, unchecked = _remaining_sources(traces, _starts(urls, globs), is_forgotten)
    lines = list(_in_words(traces, sources, remaining, unchecked, dry_run))

    complaints = []
    if not dry_run:
        # A run beside this one may hold sources that have left no trace yet, and a summary may name a whole INPUT.
        traces.sources |= remaining | {root for root, _ in traces.inputs if is_forgotten(storable(root))}
        traces.sources |= {url + slash for url in urls if url not in globs for slash in ("", "/")}
        pages = reports(output) if traces.rows else []
        tombstones.add(traces.sources)
        complaints = erase(output, traces)
        if len(tombstones) == 1:  # or else another `forget` was killed or is under way, and `enforce` does both
            tombstones.settle()
        enforce(output, tombstones)
        for page in pages:
            with suppress(UsageError):  # no row is left
                report(output, page)
    print("\n".join(map(printable, lines)))
    if complaints:
        raise SteadyreelError(f"a name may remain in a file that cannot be read, so remove it: {'; '.join(complaints)}")


def _search(output: Place, sources: Sequence[str]) -> tuple[Traces, list[str], list[str]]:
    """The traces, `sources` as full URLs, and those of them that are globs."""
    urls = [f"**/{source}" if source.startswith("*") else restored(Place.of(source).url) for source in sources]
    globs = [url for url in urls if _WILDCARD.search(url)]
    traces = find_traces(output, _matcher(urls, globs), _starts(urls, globs))
    # A file may really be called `why?.mp4`, and then `whys.mp4` is not meant.
    if named := {glob for glob in globs if any(f"{source}/".startswith(f"{glob}/") for source in traces.sources)}:
        globs = [glob for glob in globs if glob not in named]
        traces = find_traces(output, _matcher(urls, globs), _starts(urls, globs))
    return traces, urls, globs


def _starts(urls: Sequence[str], globs: Sequence[str]) -> list[str]:
    return [_WILDCARD.split(url)[0] if url in globs else url for url in urls]


def _matcher(literals: Sequence[str], globs: Sequence[str]) -> Callable[[str], bool]:
    """For URLs as they are stored. A literal matches a whole name or a whole folder, so `ann` spares `anna`."""
    exact = {storable(url) for url in literals}
    folders = tuple(f"{url.removesuffix('/')}/" for url in exact)
    regex = re.compile("|".join(glob_regex(storable(glob), ranges=False) for glob in globs) or "(?!)")
    return lambda url: url in exact or url.startswith(folders) or regex.fullmatch(url) is not None


def _remaining_sources(
    traces: Traces, starts: Sequence[str], is_forgotten: Callable[[str], bool]
) -> tuple[set[str], list[str]]:
    """The sources that still exist, done yet or not, and why some could not be looked for."""
    remaining, errors = set(), []
    try:
        for root in {run["input"] for run in traces.summaries.values() if run.get("input") and not run["is_one_file"]}:
            for starting in {below((Place(root) / "").url, start) for start in starts} - {None}:
                for entry in Place(root).list(starting=starting or "", follow_links=False, pass_over=lambda *_: None):
                    if is_forgotten(storable(entry.url)) and not kind_of_non_video(entry.name):
                        remaining.add(entry.url)
        others = [Place(url) for url in traces.sources - remaining if is_forgotten(storable(url))]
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
