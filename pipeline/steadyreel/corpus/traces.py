"""Finds everything in OUTPUT that stems from some sources."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from steadyreel.corpus import layout
from steadyreel.corpus.listing import safe_name
from steadyreel.store.history import latest_rows, records_of, text_array
from steadyreel.store.ledger import Ledger
from steadyreel.store.names import restored, storable
from steadyreel.store.places import Place, in_parallel


@dataclass
class Traces:
    sources: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    """Videos and motion files, by their names below OUTPUT."""
    rows: int = 0
    records: dict[Ledger, set[str]] = field(default_factory=dict)
    """The names in each ledger."""
    summaries: dict[Place, dict[str, Any]] = field(default_factory=dict)
    """Those of all runs."""

    @property
    def inputs(self) -> set[tuple[str, str]]:
        """Each folder that a run has read, with a closing slash, and what its results' names start with."""
        runs = (summary for summary in self.summaries.values() if summary.get("input"))
        return {((Place(run["input"]) / "").url, layout.label_prefix(run["label"])) for run in runs}


def find_traces(output: Place, is_forgotten: Callable[[str], bool], starts: Sequence[str] = ()) -> Traces:
    """`starts`: what the sources' URLs may start with. Files that no record owns are looked for there."""
    from steadyreel.store.metrics.sql import read_rows  # most runs never need DuckDB

    traces = Traces(summaries=_read_summaries(output))
    folders = {Place(entry.url).parent for entry in (output / layout.LEDGER_FOLDER).list()}
    tables = {ledger: ledger.table() for ledger in map(Ledger, folders)}
    rows = read_rows(output, ["source", "original", "output"])
    columns = [*rows.columns[:2], *(table[name] for table in tables.values() for name in ("source", "moved_to"))]
    stored = pa.chunked_array([chunk for column in columns for chunk in column.cast(pa.string()).chunks], pa.string())
    traces.sources = {restored(url) for url in stored.unique().to_pylist() if url and is_forgotten(url)}
    _add_records(traces, tables)
    for name, source in _unowned_files(output, traces, tables, starts, is_forgotten):
        traces.files.add(name)
        traces.sources.add(source)

    # `evaluate` may have scored one of the files, or another stabilizer's video against one of the sources.
    files = {(output / name).url for name in traces.files} | _former_outputs(rows, traces.sources)
    urls = text_array([*traces.sources, *files])
    rows = rows.filter(pc.or_(pc.is_in(rows["source"], urls), pc.is_in(rows["original"], urls)))
    traces.rows = len(rows)
    if scored := set(map(restored, rows["source"].to_pylist())) - traces.sources:
        traces.sources |= scored
        _add_records(traces, tables)
    return traces


def below(folder: str, start: str) -> str | None:
    """What a name in `folder` starts with if its URL is to start with `start`. None if no name can."""
    if start.startswith(folder):
        return start.removeprefix(folder)
    return "" if folder.startswith(start) else None


def _former_outputs(rows: pa.Table, sources: set[str]) -> set[str]:
    """Only the rows still name a result that was pruned or replaced. One that another source has had is left out."""
    is_theirs = pc.is_in(rows["source"], text_array(sources))
    outputs = rows["output"].filter(is_theirs).drop_null().unique()
    shared = rows["output"].filter(pc.and_not(pc.is_in(rows["output"], outputs), is_theirs))
    return set(map(restored, {*outputs.to_pylist()} - {*shared.to_pylist()}))


def _add_records(traces: Traces, tables: dict[Ledger, pa.Table]) -> None:
    urls = text_array(traces.sources)
    for ledger, table in tables.items():
        found = table.filter(pc.or_(pc.is_in(table["source"], urls), pc.is_in(table["moved_to"], urls)))
        traces.sources.update(url for record in records_of(found) for url in (record.source, record.location))
        # A name, and its files, may have gone to another source since.
        namesakes = table.filter(pc.is_in(table["name"], found["name"].combine_chunks()))
        records = records_of(namesakes)
        owned = [records[row] for row in latest_rows(namesakes).values() if records[row].source in traces.sources]
        traces.records.setdefault(ledger, set()).update(record.name for record in owned)
        traces.files.update(name for record in owned for name in record.outputs)


def _unowned_files(
    output: Place,
    traces: Traces,
    tables: dict[Ledger, pa.Table],
    starts: Sequence[str],
    is_forgotten: Callable[[str], bool],
) -> Iterator[tuple[str, str]]:
    """A run publishes a file before it records it, and may be killed in between. Gives each with its source."""
    found: dict[str, tuple[str, str]] = {}
    for root, prefix in traces.inputs:
        for starting in {below(root, start) for start in starts} - {None}:
            for folder in (prefix + folder for folder in layout.RESULT_FOLDERS):
                for entry in (output / folder).list(starting=starting or ""):
                    name = entry.name.rpartition(".")[0]
                    if f"{folder}/{entry.name}" not in traces.files and is_forgotten(storable(root + name)):
                        found[f"{folder}/{entry.name}"] = (safe_name(name), root + name)
    names = text_array([name for name, _ in found.values()])
    records = (r for table in tables.values() for r in records_of(table.filter(pc.is_in(table["name"], names))))
    owned = {file for record in records if record.source not in traces.sources for file in record.outputs}
    return ((file, source) for file, (_, source) in found.items() if file not in owned)


def _read_summaries(output: Place) -> dict[Place, dict[str, Any]]:
    def read(place: Place) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError, TypeError):  # a stray file
            if "run_id" in (summary := json.loads(place.read_bytes())):
                return summary
        return {}

    places = [Place(entry.url) for entry in (output / layout.RUNS_FOLDER).list() if entry.name.endswith(".json")]
    return dict(zip(places, in_parallel(read, places), strict=True))
