"""The metrics as DuckDB views. Files on S3 come through s3fs, so DuckDB needs no extension and no network."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.store.metrics.schema import METRICS_FOLDER, SCHEMA_VERSION, Row
from steadyreel.store.places import Entry, Place

_LIVE_S = 600  # a file this young may be replaced by its run in the middle of a query
_DOWNLOADS_AT_ONCE = 16

_VIEWS = """
CREATE VIEW videos AS
FROM history QUALIFY row_number() OVER (PARTITION BY source, label ORDER BY finished_at DESC) = 1;

CREATE VIEW runs AS
SELECT
    run_id,
    any_value(label) AS label,
    min(finished_at - to_seconds(coalesce(total_s, 0))) AS started_at,
    max(finished_at) AS finished_at,
    count(*) AS videos,
    count(*) FILTER (status = 'stabilized') AS stabilized,
    count(*) FILTER (status = 'unchanged') AS unchanged,
    count(*) FILTER (status = 'scored') AS scored,
    count(*) FILTER (status = 'rejected') AS rejected,
    count(*) FILTER (status = 'failed') AS failed,
    sum(frames)::BIGINT AS frames,
    sum(duration_s) AS footage_s,
    sum(total_s) AS worker_s,
    epoch(max(finished_at) - started_at) AS wall_s,
    sum(frames) / nullif(wall_s, 0) AS frames_per_s
FROM history GROUP BY run_id;
"""


@contextmanager
def open_metrics(output: Place, since: date | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with the views `history` (every row), `videos` and `runs`, from the day `since` on."""
    folder = output / METRICS_FOLDER
    listed = folder.list(skip_folder=lambda name: since is not None and name < f"date={since}")
    entries = [entry for entry in listed if Path(entry.name).match("date=*/[!.]*.parquet")]
    if not entries:
        raise UsageError(f"{folder} holds no metrics" + (f" since {since}" if since else ""))
    with TemporaryDirectory(prefix="steadyreel-metrics-") as scratch:
        # Plain names, because DuckDB reads brackets and stars in a path as a pattern.
        copies = [Path(scratch, f"{number}.parquet") for number in range(len(entries))]
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            list(pool.map(_bring, entries, copies))
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": f"{scratch}/spill"}
        ) as connection:
            try:
                _define_views(connection, scratch, folder)
            except duckdb.Error as error:
                damaged = next(
                    (entry.url for entry, copy in zip(entries, copies, strict=True) if str(copy) in str(error)), folder
                )
                raise SteadyreelError(f"cannot read the metrics in {damaged}: {error}") from None
            yield connection


def _bring(entry: Entry, copy: Path) -> None:
    place = Place(entry.url)
    if place.is_local and time.time() - entry.modified > _LIVE_S:
        copy.symlink_to(entry.url)
    else:
        copy.write_bytes(place.read_bytes())


def _define_views(connection: duckdb.DuckDBPyConnection, scratch: str, folder: Place) -> None:
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    files = f"{scratch}/*.parquet".replace("'", "''")
    stored = f"read_parquet('{files}', union_by_name = true, hive_partitioning = false)"
    if connection.execute(f"SELECT 1 FROM {stored} WHERE schema_version > {SCHEMA_VERSION} LIMIT 1").fetchall():
        raise UsageError(f"{folder} was written by a newer steadyreel: upgrade to read it")
    present = {name for name, *_ in connection.execute(f"DESCRIBE FROM {stored}").fetchall()}
    added_since = "".join(f", NULL AS {column.name}" for column in fields(Row) if column.name not in present)
    connection.execute(f"CREATE VIEW history AS SELECT *{added_since}, finished_at::DATE AS date FROM {stored}")
    connection.execute(_VIEWS)
