"""Erases the traces of some sources from OUTPUT.

What leads to the traces, the ledger, goes last, so that after a kill the same search finds what is left.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from steadyreel.corpus import layout
from steadyreel.corpus.summary import summary_json
from steadyreel.corpus.tombstones import Tombstones
from steadyreel.corpus.traces import Traces, find_traces
from steadyreel.errors import SteadyreelError
from steadyreel.store.local import PARTIAL_SUFFIX
from steadyreel.store.metrics.erasure import erase_rows
from steadyreel.store.metrics.schema import METRICS_FOLDER, PENDING_FOLDER
from steadyreel.store.names import storable
from steadyreel.store.places import Place, in_parallel

_IN_PLACE_OF_A_REASON = "(erased on request)"
_REPORT_TITLE = b"<title>steadyreel report</title>"
_BOOKKEEPING = (layout.STAGING_FOLDER, layout.LEDGER_FOLDER, layout.RUNS_FOLDER, METRICS_FOLDER, PENDING_FOLDER)


def enforce(output: Place, tombstones: Tombstones, starts: Sequence[str] = ()) -> None:
    """Erases what new tombstones cover. Whoever has written a name calls this afterwards, so none is written back."""
    while tombstones.refresh() or not tombstones.are_settled:
        erase(output, find_traces(output, tombstones.covers, starts))
        tombstones.settle()


def erase(output: Place, traces: Traces) -> list[str]:
    """Returns a complaint about each damaged file, which cannot be searched and may hold a name."""
    in_parallel(partial(layout.remove_result, output), traces.files)
    _remove_empty_folders(output, traces)
    _remove_partial_files(output)
    if traces.rows:
        for page in reports(output):
            page.remove()
    for place, summary in traces.summaries.items():
        if without(traces.sources, summary) != summary:  # it is read again, since its run may have ended meanwhile
            place.write_bytes(summary_json(without(traces.sources, json.loads(place.read_bytes()))).encode())

    complaints = []
    urls = {storable(url) for url in traces.sources}
    try:
        erase_rows(output, urls.__contains__, reword=partial(_reason_without, urls))
    except SteadyreelError as error:
        complaints.append(str(error))
    for ledger, names in traces.records.items():
        ledger.drop(names, traces.sources)
        complaints += [f"{segment} is damaged: remove it" for segment in ledger.damaged]
    return complaints


def without(sources: Collection[str], summary: dict[str, Any]) -> dict[str, Any]:
    """A summary less its texts that mention a source. An error may quote a path's copy, or only one of its folders."""
    if not summary or not sources:
        return summary
    root = f"{summary.get('input')}/"
    pieces = {url.rstrip("/").rpartition("/")[2] for url in sources}
    pieces |= {f"/{part}" for url in sources if url.startswith(root) for part in url[len(root) :].split("/") if part}
    pieces |= {repr(piece)[1:-1] for piece in pieces}

    def mentions(text: str | None) -> bool:
        return text is not None and any(piece in text for piece in pieces)

    reasons: dict[str, int] = {}
    for reason, count in summary["reasons"].items():
        reason = f"{reason.partition(':')[0]}: {_IN_PLACE_OF_A_REASON}" if mentions(reason) else reason
        reasons[reason] = reasons.get(reason, 0) + count
    changes: dict[str, Any] = {"reasons": reasons}
    if mentions(summary["cause"]):
        changes["cause"] = _IN_PLACE_OF_A_REASON
    if "warnings" in summary:
        changes["warnings"] = [warning for warning in summary["warnings"] if not mentions(warning)]
    if root in sources:
        changes["input"] = None
    return summary | changes


def reports(output: Place) -> list[Place]:
    """The pages that `report` has written at the top of OUTPUT."""
    pages = (
        Place(entry.url) for entry in output.list(lambda _: True) if entry.name.lower().endswith((".html", ".htm"))
    )
    found = []
    for page in pages:
        with suppress(FileNotFoundError):
            if _REPORT_TITLE in page.read_bytes():
                found.append(page)
    return found


def _reason_without(urls: Collection[str], reason: str) -> str:
    """Another upload's reason quotes a source's URL where their names clash."""
    return _IN_PLACE_OF_A_REASON if "/" in reason and any(url in reason for url in urls) else reason


def _remove_empty_folders(output: Place, traces: Traces) -> None:
    """A failed attempt may have made a folder, and published nothing in it."""
    for root, prefix in traces.inputs:
        names = (source.removeprefix(root) for source in traces.sources if source.startswith(root))
        for name in {name.rpartition("/")[0] for name in names if layout.stays_inside(name.removesuffix("/"))}:
            for results in (output / (prefix + folder) for folder in layout.RESULT_FOLDERS):
                (results / name).remove_empty_folders(within=results)


def _remove_partial_files(output: Place) -> None:
    """A killed write leaves one. A write that is still going on starts again."""
    for entry in output.list(lambda name: name.partition("/")[0] not in _BOOKKEEPING) if output.is_local else ():
        if entry.name.endswith(PARTIAL_SUFFIX) and Place(entry.url).name.startswith("."):
            Place(entry.url).remove()
