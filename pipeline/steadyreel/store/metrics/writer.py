"""Rows into Parquet, in few large files that are whole whenever the run is killed.

A run has one open file, which every flush replaces with a longer one, until it is full or the date changes.
Nothing is merged or deleted afterwards, so a reader never sees a row twice and runs never touch each other's files.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.store.metrics.schema import METRICS_FOLDER, Row, Status

ROWS_PER_FILE = 20_000

_ARROW_TYPES: dict[Any, pa.DataType] = {
    Status: pa.string(),
    str: pa.string(),
    str | None: pa.string(),
    int: pa.int64(),
    int | None: pa.int64(),
    float | None: pa.float64(),
    bool | None: pa.bool_(),
    datetime: pa.timestamp("us", tz="UTC"),
    datetime | None: pa.timestamp("us", tz="UTC"),
    list[str]: pa.list_(pa.string()),
    list[float | None] | None: pa.list_(pa.float64()),
    dict[str, str]: pa.map_(pa.string(), pa.string()),
}
SCHEMA = pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in fields(Row)])


class MetricsWriter:
    """Writes one run's rows. `publish(name, content)` puts a file at a name under OUTPUT, all at once or not at all."""

    def __init__(self, publish: Callable[[str, bytes], None], rows_per_file: int = ROWS_PER_FILE) -> None:
        self._publish = publish
        self._rows_per_file = rows_per_file
        self._waiting: list[Row] = []
        self._written = pa.Table.from_batches([], SCHEMA)  # `empty_table` would import pandas
        self._date: date | None = None
        self._name = ""

    def add(self, row: Row) -> None:
        self._waiting.append(row)

    def flush(self) -> None:
        """Makes every row added so far safe. If it raises, the rows still wait, and it can be called again."""
        while self._waiting:
            day = _date_of(self._waiting[0])
            if day != self._date or len(self._written) >= self._rows_per_file:
                self._date, self._written = day, SCHEMA.empty_table()
                self._name = f"{METRICS_FOLDER}/date={day}/{uuid.uuid4().hex}.parquet"
            self._waiting.sort(key=lambda row: _date_of(row) != day)
            room = self._rows_per_file - len(self._written)
            rows = [row for row in self._waiting[:room] if _date_of(row) == day]
            longer = pa.concat_tables([self._written, table_of(rows)]).combine_chunks()
            content = pa.BufferOutputStream()
            pq.write_table(longer, content, compression="zstd")
            self._publish(self._name, content.getvalue().to_pybytes())
            self._written = longer
            del self._waiting[: len(rows)]


def table_of(rows: Sequence[Row]) -> pa.Table:
    return pa.table({name: [_storable(getattr(row, name)) for row in rows] for name in SCHEMA.names}, SCHEMA)


def _date_of(row: Row) -> date:
    return row.finished_at.astimezone(UTC).date()


def _storable(value: Any) -> Any:
    match value:
        case str():  # a file's name need not be UTF-8, and Parquet's text must be
            return value.encode(errors="backslashreplace").decode()
        case float():  # one NaN would spoil every average
            return value if math.isfinite(value) else None
        case list() | tuple():
            return [_storable(item) for item in value]
    return value
