"""What is stored of a finished job: its row's columns and its ledger record."""

import time
from datetime import UTC, datetime

from steadyreel.corpus.contract import FAILED, PRUNED, Outcome
from steadyreel.corpus.job import Job
from steadyreel.errors import ReasonCode
from steadyreel.store.history import Record
from steadyreel.store.metrics.schema import Columns
from steadyreel.store.places import Place

_LATEST_TIME_S = 2e11  # a file's time can be anything, and a date ends with the year 9999


def columns_of(job: Job, outcome: Outcome, output: Place | None, attempts: int) -> Columns:
    source = job.item.source
    has_time = source and 0 <= source.modified < _LATEST_TIME_S
    return {
        "settings": job.variant.fingerprint,
        "rule": job.variant.rule,
        "bytes_in": source.size if source else None,
        "uploaded_at": datetime.fromtimestamp(source.modified, UTC) if source and has_time else None,
        **job.variant.columns,
        "source": job.item.url,
        "path": job.item.name,
        "output": output.url if output else None,
        **outcome.row,
        "status": outcome.status,
        "reason": outcome.reason,
        "reason_code": outcome.reason_code,
        "attempts": attempts,
        "finished_at": datetime.fromtimestamp(_after(job.earlier, job.finished_at), UTC),
    }


def pruned_columns(record: Record, reason: str, code: ReasonCode) -> Columns:
    """The row that takes a source out of the `videos` view."""
    return {
        "source": record.source,
        "path": record.name,
        "status": PRUNED,
        "reason": reason,
        "reason_code": code,
        "attempts": 0,
        "finished_at": datetime.fromtimestamp(_after(record, time.time()), UTC),
    }


def record_of(job: Job, outcome: Outcome, outputs: tuple[str, ...]) -> Record:
    return Record(
        name=job.item.name,
        version=job.version,
        fingerprint=job.variant.fingerprint,
        status=outcome.status,
        failed_runs=job.failed_runs if outcome.status == FAILED else 0,
        source=job.item.url,
        size=job.item.source.size if job.item.source else 0,
        outputs=outputs,
        finished_at=_after(job.earlier, job.finished_at),
        limits=job.variant.limits if outcome.reason_code == ReasonCode.OVER_LIMIT else "",
    )


def _after(earlier: Record | None, now: float) -> float:
    """A node whose clock is behind must lose neither to the record that it replaces nor to its amendment."""
    return max(now, earlier.finished_at + 2e-3 if earlier else 0)
