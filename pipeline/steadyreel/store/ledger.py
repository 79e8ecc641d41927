"""What is done: the latest record for each name, in Parquet segments under OUTPUT/ledger/.

Segments are never changed. Merging writes the new one before it removes the old, and only removes what it read, so a
run may be killed at any moment and several may write at once.
"""

import json
import os
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.store.places import Place

LEDGER_VERSION = 1
MOST_SEGMENTS = 16
_VERSION_KEY = b"steadyreel.ledger_version"
_SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "version": pa.string(),
        "recipe": pa.dictionary(pa.int32(), pa.string()),  # the fingerprint
        "status": pa.dictionary(pa.int32(), pa.string()),
        "failed_runs": pa.int32(),
        "source": pa.string(),
        "size": pa.int64(),
        "outputs": pa.string(),
        "finished_at": pa.float64(),
    },
    metadata={_VERSION_KEY: str(LEDGER_VERSION)},
)


class Record(NamedTuple):
    name: str
    version: str
    """The identity of everything that was read."""
    fingerprint: str
    """The settings that affect the result and the weights' hash, as JSON."""
    status: str
    failed_runs: int
    source: str
    size: int
    outputs: tuple[str, ...]
    """The files below OUTPUT that belong to this name."""
    finished_at: float
    """In seconds since 1970."""


class History:
    """The ledger as it was read. Only what a plan asks of every name is kept as Python objects."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._rows = _latest_rows(table)
        self._versions = table["version"].to_pylist()
        self._fingerprints = _shared_strings(table["recipe"])
        self._statuses = _shared_strings(table["status"])

    def __len__(self) -> int:
        return len(self._rows)

    def glance(self, name: str) -> tuple[str, str, str] | None:
        """A name's version, fingerprint and status: much quicker than its whole record."""
        row = self._rows.get(storable(name))
        return None if row is None else (self._versions[row], self._fingerprints[row], self._statuses[row])

    def record(self, name: str) -> Record | None:
        if (row := self._rows.get(storable(name))) is None:
            return None
        values = {column: self._table[column][row].as_py() for column in _SCHEMA.names}
        values["outputs"] = tuple(json.loads(values["outputs"]))
        return Record(*values.values())


class Ledger:
    def __init__(self, folder: Place) -> None:
        self._folder = folder
        self._own_segments: list[Place] = []

    def read(self) -> History:
        return History(self._read_all()[1])

    def append(self, records: Sequence[Record]) -> None:
        """Once this returns, the records are safe."""
        if not records:
            return
        rows = [
            r._replace(name=storable(r.name), source=storable(r.source), outputs=json.dumps(r.outputs))  # type: ignore[arg-type]
            for r in records
        ]
        self._own_segments.append(self._write(pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA)))
        if len(self._own_segments) > MOST_SEGMENTS:
            self._merge_own()

    def tidy(self) -> None:
        """Leave few segments behind, so that the next plan needs few requests."""
        if len(self._own_segments) > 1:
            self._merge_own()
        if len(self._segments()) > MOST_SEGMENTS:
            self._replace(*self._read_all())

    def _merge_own(self) -> None:
        segments, self._own_segments = self._own_segments, []
        try:
            table = _read_segments(segments)
        except FileNotFoundError:  # another run has merged some of them
            return
        self._own_segments = [self._replace(segments, table)]

    def _replace(self, segments: list[Place], table: pa.Table) -> Place:
        merged = self._write(table.take(sorted(_latest_rows(table).values())))
        for segment in segments:
            segment.remove()
        return merged

    def _segments(self) -> list[Place]:
        return [Place(entry.url) for entry in self._folder.list() if entry.name.endswith(".parquet")]

    def _read_all(self) -> tuple[list[Place], pa.Table]:
        for _ in range(10):
            segments = self._segments()
            try:
                return segments, _read_segments(segments)
            except FileNotFoundError:  # another run has just merged them
                continue
        raise SteadyreelError(f"the ledger in {self._folder} keeps changing while it is read")

    def _write(self, table: pa.Table) -> Place:
        content = pa.BufferOutputStream()
        pq.write_table(table.combine_chunks(), content, compression="zstd", use_dictionary=["recipe", "status"])
        segment = self._folder / f"{uuid.uuid4().hex}.parquet"
        segment.write_bytes(content.getvalue().to_pybytes())
        return segment


def storable(name: str) -> str:
    """A local file's name need not be UTF-8, and Parquet's text must be."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _read_segments(segments: Sequence[Place]) -> pa.Table:
    with ThreadPoolExecutor(8) as threads:
        return pa.concat_tables([pa.Table.from_batches([], _SCHEMA), *threads.map(_read_segment, segments)])


def _read_segment(segment: Place) -> pa.Table:
    content = segment.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if int((file.schema_arrow.metadata or {})[_VERSION_KEY]) > LEDGER_VERSION:
            raise UsageError(f"{segment} was written by a newer steadyreel: upgrade to use this OUTPUT")
        return file.read(_SCHEMA.names)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise SteadyreelError(f"{segment} is damaged: remove it, and what it recorded will be done again") from error


def _latest_rows(table: pa.Table) -> dict[str, int]:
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
        strings.extend(map(chunk.dictionary.to_pylist().__getitem__, chunk.indices.to_pylist()))
    return strings
