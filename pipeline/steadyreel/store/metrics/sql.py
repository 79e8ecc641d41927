"""The metrics as DuckDB views. Files on S3 come through s3fs, so DuckDB needs no extension and no network."""

import itertools
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import duckdb

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.store.metrics.files import ROW_KEY, pending_files, published_files
from steadyreel.store.metrics.schema import METRICS_FOLDER, SCHEMA_VERSION, SQL_TYPES, Row
from steadyreel.store.places import Entry, Place

if TYPE_CHECKING:  # a query starts sooner without it
    import pyarrow as pa

Connection = duckdb.DuckDBPyConnection

_DOWNLOADS_AT_ONCE = 16
_NO_ROWS = f"SELECT {', '.join(f'NULL::{SQL_TYPES[column.type]} AS {column.name}' for column in fields(Row))} LIMIT 0"

_VIEWS = """
CREATE VIEW videos AS
FROM (FROM history QUALIFY row_number() OVER (PARTITION BY source, label ORDER BY finished_at DESC) = 1)
WHERE status != 'pruned';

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
FROM history WHERE status != 'pruned' GROUP BY run_id;
"""


class NoMetricsError(UsageError):
    """OUTPUT has no rows to ask about."""


def ask_metrics[Answer](output: Place, question: Callable[[Connection], Answer], since: date | None = None) -> Answer:
    """Asks a connection with the views `history` (every row), `videos` and `runs`, from the day `since` on.

    Damage may show only once a file's values are read. The question is then asked again without the damaged files,
    which are named on standard error and in the table `damaged_files`.
    """
    with TemporaryDirectory(prefix="steadyreel-metrics-") as scratch:
        urls = _gather(output, since, Path(scratch))
        if not urls:
            raise NoMetricsError(f"{output / METRICS_FOLDER} holds no metrics" + (f" since {since}" if since else ""))
        try:
            return _ask(question, scratch, output, damaged=[])
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
            raise
        except duckdb.Error:
            if not (damaged := [urls[link] for link in urls if _drop_if_damaged(link)]):
                raise
        if len(damaged) == len(urls):
            raise SteadyreelError(f"every metrics file is damaged: {', '.join(damaged)}")
        for url in damaged:
            print(f"steadyreel: {url} is damaged or unreadable, so its rows are left out", file=sys.stderr)
        return _ask(question, scratch, output, damaged)


def read_rows(output: Place, columns: Sequence[str] | None = None) -> "pa.Table":
    """Every row, published or pending."""
    select = f"SELECT {', '.join(columns or (column.name for column in fields(Row)))} FROM"
    try:
        return ask_metrics(output, lambda connection: connection.sql(f"{select} history").to_arrow_table())
    except NoMetricsError:
        return _connect().sql(f"{select} ({_NO_ROWS})").to_arrow_table()


def _gather(output: Place, since: date | None, scratch: Path) -> dict[Path, str]:
    """Links or downloads each file under a plain name, since DuckDB reads `[` and `*` in a path as patterns."""
    urls: dict[Path, str] = {}
    numbers = itertools.count()

    def bring_all(kind: str, entries: list[Entry]) -> bool:
        new = {scratch / f"{kind}-{next(numbers):07}.parquet": entry.url for entry in entries}
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            arrived = list(pool.map(lambda path: _bring(Place(new[path]), path, may_link=kind == "published"), new))
        urls.update(itertools.compress(new.items(), arrived))
        return all(arrived)

    while not bring_all("pending", pending_files(output, since)):
        pass  # a file that has gone was merged into one that the next listing has
    bring_all("published", published_files(output, since))
    return urls


def _bring(place: Place, path: Path, may_link: bool) -> bool:
    try:
        if place.is_local and may_link:
            path.symlink_to(place.url)
        else:
            path.write_bytes(place.read_bytes())
    except FileNotFoundError:
        return False
    except PermissionError:  # an archived object, say, which then counts as damaged
        path.touch()
    return True


def _drop_if_damaged(path: Path) -> bool:
    with _connect() as connection, suppress(duckdb.Error):
        connection.execute("SELECT max(hash(*COLUMNS(*))), max(source) FROM read_parquet(?)", [str(path)]).fetchall()
        return False
    path.unlink()
    return True


def _connect(**config: str) -> Connection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **config})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def _ask[Answer](question: Callable[[Connection], Answer], scratch: str, output: Place, damaged: list[str]) -> Answer:
    def rows_of(kind: str) -> str:
        """Columns that were added after a file was written are null."""
        if not any(Path(scratch).glob(f"{kind}-*")):
            return _NO_ROWS
        files = f"{scratch}/{kind}-*.parquet".replace("'", "''")
        stored = f"read_parquet('{files}', union_by_name = true, hive_partitioning = false)"
        return f"({_NO_ROWS}) UNION ALL BY NAME FROM {stored}"

    with _connect(temp_directory=f"{scratch}/spill") as connection:
        key = ", ".join(ROW_KEY)
        connection.execute(f"""
            CREATE VIEW published AS {rows_of("published")};
            CREATE TABLE pending AS
            SELECT DISTINCT ON ({key}) * FROM ({rows_of("pending")}) ANTI JOIN published USING ({key});
            CREATE VIEW history AS
            SELECT *, finished_at::DATE AS date FROM (FROM published UNION ALL BY NAME FROM pending);
            CREATE TABLE damaged_files (url VARCHAR);
            {_VIEWS}
        """)
        for url in damaged:
            connection.execute("INSERT INTO damaged_files VALUES (?)", [url])
        if connection.execute(f"SELECT 1 FROM history WHERE schema_version > {SCHEMA_VERSION} LIMIT 1").fetchall():
            raise UsageError(f"{output / METRICS_FOLDER} was written by a newer steadyreel: upgrade to read it")
        return question(connection)
