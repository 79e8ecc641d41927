"""The ledger's records, and the ledger as one run read it."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from steadyreel.store.names import restored, storable

UNKNOWN_LIMITS = "?"
_SHARED_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "version": pa.string(),
        "recipe": _SHARED_TEXT,  # the fingerprint
        "status": _SHARED_TEXT,
        "failed_runs": pa.int32(),
        "source": pa.string(),
        "size": pa.int64(),
        "outputs": pa.string(),
        "finished_at": pa.float64(),
        "limits": _SHARED_TEXT,
        "moved_to": pa.string(),
    }
)


class Record(NamedTuple):
    name: str
    version: str
    """The identity of everything that was read."""
    fingerprint: str
    """The settings that affect the result and the weights' hash, as JSON."""
    status: str
    failed_runs: int
    """How many runs it has failed in through its own fault."""
    source: str
    """As in its row."""
    size: int
    outputs: tuple[str, ...]
    """The files below OUTPUT that belong to this name."""
    finished_at: float
    """In seconds since 1970."""
    limits: str = ""
    """For a file that was rejected as too large, the limits at that time, as JSON. Version 1 has UNKNOWN_LIMITS."""
    moved_to: str = ""
    """Where the source has been found since, in a folder that was moved or copied."""

    @property
    def location(self) -> str:
        return self.moved_to or self.source

    def amended(self, **changes: object) -> "Record":
        """Supersedes this record, and loses to any result that is recorded meanwhile."""
        return self._replace(finished_at=self.finished_at + 1e-3, **changes)  # type: ignore[arg-type]


class History:
    """Whole records are slow to make, so what a plan asks about every name is kept in lists, by row."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.rows = latest_rows(table)
        """Each storable name's latest row."""
        self.versions: list[str] = table["version"].to_pylist()
        self.fingerprints = _shared_strings(table["recipe"])
        self.statuses = _shared_strings(table["status"])
        self.limits = _shared_strings(table["limits"])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_moves(self) -> bool:
        return bool(pc.any(pc.not_equal(self.table["moved_to"], "")).as_py())

    def record(self, row: int) -> Record:
        return records_of(self.table.slice(row, 1))[0]

    def records(self, rows: Sequence[int]) -> list[Record]:
        return records_of(self.table.take(pa.array(rows, pa.int64())))

    def extended(self, records: Sequence[Record]) -> "History":
        return History(pa.concat_tables([self.table, table_of(records)])) if records else self

    def rows_outside(self, folder_url: str) -> set[int]:
        """The rows whose source does not lie in that folder under their name."""
        table = self.table
        expected = pc.binary_join_element_wise(storable(folder_url.removesuffix("/")), table["name"], "/")
        location = pc.if_else(pc.equal(table["moved_to"], ""), table["source"], table["moved_to"])
        return set(pc.indices_nonzero(pc.not_equal(location, expected).combine_chunks()).to_pylist())


def text_array(texts: Iterable[str]) -> pa.Array:
    return pa.array([storable(text) for text in texts], pa.string())


def table_of(records: Sequence[Record]) -> pa.Table:
    rows = [record._replace(outputs=json.dumps(record.outputs)) for record in records]  # type: ignore[arg-type]
    columns = [[storable(v) if isinstance(v, str) else v for v in column] for column in zip(*rows, strict=True)]
    return pa.table(columns, schema=SCHEMA)


def records_of(table: pa.Table) -> list[Record]:
    columns = table.to_pydict()
    columns["outputs"] = [tuple(json.loads(outputs)) for outputs in columns["outputs"]]
    for name in ("name", "source", "moved_to"):
        columns[name] = list(map(restored, columns[name]))
    return list(map(Record, *columns.values()))


def latest_rows(table: pa.Table) -> dict[str, int]:
    names = table["name"].to_pylist()
    rows = dict(zip(names, range(len(names)), strict=True))
    if len(rows) < len(names):
        times = table["finished_at"].to_pylist()
        for row, name in enumerate(names):
            if times[row] > times[rows[name]]:
                rows[name] = row
    return rows


def _shared_strings(column: pa.ChunkedArray) -> list[str]:
    strings: list[str] = []
    for chunk in column.chunks:
        words = chunk.dictionary.to_pylist()
        strings.extend(words * len(chunk) if len(words) == 1 else map(words.__getitem__, chunk.indices.to_pylist()))
    return strings
