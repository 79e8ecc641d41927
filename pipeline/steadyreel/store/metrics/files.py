"""Where rows lie in OUTPUT.

Spark, Trino and Athena fail on a file that changes after they listed it, so a file in `metrics/` is written once. Until
a run has enough rows for one, they wait in `metrics-pending/`. Rows always move by a write and then a removal, so a
kill can leave one there twice, but cannot lose it. `ROW_KEY` tells such copies.
"""

from datetime import date
from pathlib import PurePosixPath

from steadyreel.store.metrics.schema import METRICS_FOLDER, PENDING_FOLDER
from steadyreel.store.places import Entry, Place

ROW_KEY = ("run_id", "label", "source", "finished_at")


def published_files(output: Place, since: date | None = None) -> list[Entry]:
    return _files_in(output / METRICS_FOLDER, since)


def pending_files(output: Place, since: date | None = None) -> list[Entry]:
    """List these before the published ones, so that rows which move meanwhile are not missed."""
    return _files_in(output / PENDING_FOLDER, since)


def _files_in(folder: Place, since: date | None) -> list[Entry]:
    listed = folder.list(skip_folder=lambda name: since is not None and name < f"date={since}")
    return sorted(entry for entry in listed if PurePosixPath(entry.name).match("date=*/[!._]*.parquet"))
