"""Version 1 of the ledger does not say why a file was rejected or failed. Its row in the metrics does."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc

from steadyreel.corpus.contract import FAILED, REJECTED
from steadyreel.store.history import UNKNOWN_LIMITS, History, Record
from steadyreel.store.names import storable
from steadyreel.store.places import Place

_LIMIT = re.compile(r"the limit of ([\d.e+-]+)( megapixels| hours|)$")
_LIMIT_NAMES = {" megapixels": "max_megapixels", " hours": "max_hours", "": "max_gigabytes"}
_STORAGE_FAULT = re.compile(r"^\[Errno \d+\]|^s3://|Input/output error")


def amend_old_problems(history: History, output: Place) -> list[Record]:
    """Those records again, with the limit that a file was over, and with its runs back if the storage was at fault."""
    table, problems = history.table, pa.array([REJECTED, FAILED])
    is_old_problem = pc.and_(pc.is_in(table["limits"], pa.array([UNKNOWN_LIMITS])), pc.is_in(table["status"], problems))
    rows = pc.indices_nonzero(is_old_problem.combine_chunks())
    names = table["name"].take(rows).to_pylist()
    records = history.records(
        [row for row, name in zip(rows.to_pylist(), names, strict=True) if history.rows[name] == row]
    )
    if not records:
        return []
    from steadyreel.store.metrics.sql import read_rows  # most runs never need DuckDB

    stored = read_rows(output, ["source", "status", "reason", "finished_at"])
    stored = stored.filter(pc.is_in(stored["status"], problems)).sort_by("finished_at")
    reasons = dict(zip(stored["source"].to_pylist(), stored["reason"].to_pylist(), strict=True))
    return [_amended(record, reasons.get(storable(record.source)) or "") for record in records]


def _amended(record: Record, reason: str) -> Record:
    if over := _LIMIT.search(reason):
        return record.amended(limits=json.dumps({_LIMIT_NAMES[over[2]]: float(over[1])}))
    if _STORAGE_FAULT.search(reason):
        return record.amended(limits="", status=FAILED, failed_runs=0)
    if record.status == REJECTED and record.outputs:  # the video of an upload that this one replaced is still there
        return record.amended(limits="", version="")
    return record.amended(limits="")
