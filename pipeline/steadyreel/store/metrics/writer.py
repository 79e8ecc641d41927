"""Rows into Parquet. Each flush is a small pending file, and a *batch* of those becomes one published file.

A batch's files share a date and the start of their names. Any run may publish any batch at any time, so a killed run's
rows need no owner.
"""

import hashlib
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import UTC, date, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.store.metrics.files import ROW_KEY, pending_files, published_files
from steadyreel.store.metrics.schema import METRICS_FOLDER, PENDING_FOLDER, SQL_TYPES, Row
from steadyreel.store.names import storable
from steadyreel.store.places import Place

ROWS_PER_FILE = 20_000
_MOST_PENDING_FILES = 16

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMPTZ": pa.timestamp("us", tz="UTC"),
    "VARCHAR[]": pa.list_(pa.string()),
    "DOUBLE[]": pa.list_(pa.float64()),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
}
SCHEMA = pa.schema([(column.name, _ARROW_TYPES[SQL_TYPES[column.type]]) for column in fields(Row)])


@dataclass
class _OpenBatch:
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    rows: int = 0
    files: int = 0


class RowWriter:
    """Writes one run's rows. It keeps none that it has flushed, so it cannot bring back one that was erased."""

    def __init__(self, output: Place, rows_per_file: int = ROWS_PER_FILE) -> None:
        self._output, self._rows_per_file = output, rows_per_file
        self._waiting: dict[date, list[Row]] = defaultdict(list)
        self._batches: dict[date, _OpenBatch] = defaultdict(_OpenBatch)

    def add(self, row: Row) -> None:
        self._waiting[_date_of(row)].append(row)

    def flush(self) -> None:
        """Makes every row added so far safe. If it raises, the rows still wait, and it can be called again."""
        for day, waiting in self._waiting.items():
            while waiting:
                batch = self._batches[day]
                files = _Batch(self._output, f"date={day}", batch.name)
                if rows := waiting[: self._rows_per_file - batch.rows]:
                    files.add(table_of(rows))
                    del waiting[: len(rows)]
                    batch.rows, batch.files = batch.rows + len(rows), batch.files + 1
                if batch.rows == self._rows_per_file:
                    files.publish()
                    del self._batches[day]
                elif batch.files > _MOST_PENDING_FILES:
                    files.merge()
                    batch.files = 1


def publish_pending(output: Place) -> None:
    """Moves every pending row to `metrics/`, whichever run wrote it."""
    places = (Place(entry.url) for entry in pending_files(output))
    for partition, name in {(place.parent.name, place.name.partition("-")[0]) for place in places}:
        _Batch(output, partition, name).publish()


def write_table(place: Place, table: pa.Table) -> None:
    content = pa.BufferOutputStream()
    pq.write_table(table, content, compression="zstd")
    place.write_bytes(content.getvalue().to_pybytes())


class _Batch:
    def __init__(self, output: Place, partition: str, name: str) -> None:
        self._output = output
        self._pending_stem = output / PENDING_FOLDER / partition / f"{name}-"
        self._published_stem = output / METRICS_FOLDER / partition / f"part-{name}-"

    def add(self, table: pa.Table) -> None:
        write_table(Place(f"{self._pending_stem}{uuid.uuid4().hex}.parquet"), table)

    def merge(self) -> None:
        pending = _read_all(self._pending_stem)
        self.add(_distinct(pending.values()))
        for place in pending:
            place.remove()

    def publish(self) -> None:
        pending, published = _read_all(self._pending_stem), _read_all(self._published_stem)
        if len(table := _distinct(pending.values(), known=published.values())):
            # Runs that publish the same rows at the same moment write the same file.
            keys = set(_keys(table))
            digest = hashlib.sha256(repr(sorted(keys)).encode()).hexdigest()[:16]
            ours = Place(f"{self._published_stem}{digest}.parquet")
            _announce_new_columns(self._output)
            write_table(ours, table)
            # Where one of them saw more rows than the other, the shorter file goes.
            for place, theirs in _read_all(self._published_stem, but=[ours, *published]).items():
                if set(_keys(theirs)) < keys:
                    place.remove()
                elif set(_keys(theirs)) > keys:
                    ours.remove()
        for place in pending:
            place.remove()


def _read_all(stem: Place, but: Sequence[Place] = ()) -> dict[Place, pa.Table]:
    """The files whose names start so. One that has just gone was moved, and one that is damaged stays where it is."""
    tables = {}
    for entry in stem.parent.list():
        if entry.name.startswith(stem.name) and (place := Place(entry.url)) not in but:
            with suppress(FileNotFoundError):
                content = place.read_bytes()
                with suppress(pa.ArrowException, OSError):
                    tables[place] = pq.ParquetFile(pa.BufferReader(content)).read()
    return tables


def _distinct(tables: Iterable[pa.Table], known: Iterable[pa.Table] = ()) -> pa.Table:
    """Each row once, but none that is known already."""
    table = pa.concat_tables([table_of([]), *tables], promote_options="default")
    known_keys = {key for each in known for key in _keys(each)}
    rows = {key: number for number, key in enumerate(_keys(table)) if key not in known_keys}
    return table.take(pa.array(rows.values(), pa.int64())).sort_by("finished_at")


def _keys(table: pa.Table) -> Iterable[tuple[str, ...]]:
    *texts, times = table.select(ROW_KEY).columns
    return zip(*(column.to_pylist() for column in (*texts, times.cast(pa.int64()))), strict=True)


def _announce_new_columns(output: Place) -> None:
    """pandas and pyarrow take the columns from the first file. If it lacks some, an empty one goes in front of it."""
    # Its date falls as columns are added, so that the newest is always first. Its name does not match `*.parquet`,
    # because DuckDB would refuse the older files after it.
    empty = output / METRICS_FOLDER / f"date={date(2000, 1, 1) - timedelta(days=len(SCHEMA))}" / "columns"
    if not empty.stat() and (published := published_files(output)):
        with suppress(pa.ArrowException, OSError), Place(published[0].url).open() as file:
            if not set(SCHEMA.names) <= set(pq.read_schema(file).names):
                write_table(empty, table_of([]))


def table_of(rows: Sequence[Row]) -> pa.Table:
    return pa.table({name: [_storable(getattr(row, name)) for row in rows] for name in SCHEMA.names}, SCHEMA)


def _date_of(row: Row) -> date:
    return row.finished_at.astimezone(UTC).date()


def _storable(value: Any) -> Any:
    match value:
        case str():
            return storable(value)
        case float():  # one NaN would spoil every average
            return value if math.isfinite(value) else None
        case list() | tuple():
            return [_storable(item) for item in value]
        case dict():
            return {key: _storable(item) for key, item in value.items()}
    return value
