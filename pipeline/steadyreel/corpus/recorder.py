"""Makes results permanent, on a thread of its own so that a slow store never holds up a worker.

A row is written before its ledger record, and both after the output. Whenever the run dies, what the ledger calls done
is whole, and the rest is done again.
"""

import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

from steadyreel.corpus.contract import FAILED, Outcome, Stage
from steadyreel.corpus.plan import Job, fingerprint_of
from steadyreel.runtime.pool.retry_queue import StoppedError
from steadyreel.store.ledger import Ledger, Record
from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import MetricsWriter
from steadyreel.store.places import Place

_LEAST_PAUSE_S = 1.0
_PAUSE_PER_BUSY_SECOND = 20
_LONGEST_PAUSE_S = 30.0
_LAST_TRIES_AFTER_S = (1, 4)


class Recorder:
    def __init__(self, stage: Stage, output: Place, ledger: Ledger, run_id: str, patience_s: float) -> None:
        self._stage = stage
        self._fingerprint = fingerprint_of(stage)
        self._output = output
        self._ledger = ledger
        self._run_id = run_id
        self._patience_s = patience_s
        self._metrics = MetricsWriter(lambda name, content: (output / name).write_bytes(content))
        self._arrivals: deque[tuple[Row | None, Record | None]] = deque()
        self._records: list[Record] = []
        self._saved_at = time.monotonic()
        self._error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_saving, name="recorder", daemon=True)
        self._thread.start()

    def add(self, job: Job, outcome: Outcome, attempts: int, in_ledger: bool = True) -> None:
        row = self._row(job, outcome, attempts) if self._stage.writes_metrics else None
        self._arrivals.append((row, self._record(job, outcome) if in_ledger else None))

    def check(self) -> None:
        """Raises once saving has failed for so long that further work would be wasted."""
        if self._error and time.monotonic() - self._saved_at > self._patience_s:
            raise StoppedError(f"cannot record results in {self._output}: {self._error}")

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for pause_s in (0, *_LAST_TRIES_AFTER_S):
            time.sleep(pause_s)
            self._save()
            if not self._error:
                break
        else:
            raise StoppedError(f"cannot record results in {self._output}: {self._error}") from self._error
        with suppress(OSError):  # the next run will tidy
            self._ledger.tidy()

    def _keep_saving(self) -> None:
        busy_s = 0.0
        while not self._closing.wait(min(max(_LEAST_PAUSE_S, _PAUSE_PER_BUSY_SECOND * busy_s), _LONGEST_PAUSE_S)):
            began = time.monotonic()
            self._save()
            busy_s = time.monotonic() - began

    def _save(self) -> None:
        while self._arrivals:
            row, record = self._arrivals.popleft()
            if row:
                self._metrics.add(row)
            if record:
                self._records.append(record)
        try:
            self._metrics.flush()
            self._ledger.append(self._records)
        except Exception as error:
            self._error = error
        else:
            self._records, self._error, self._saved_at = [], None, time.monotonic()

    def _row(self, job: Job, outcome: Outcome, attempts: int) -> Row:
        source = job.item.source
        columns = {
            "settings": self._fingerprint,
            **({} if self._stage.label is None else {"label": self._stage.label}),
            "bytes_in": source.size if source else None,
            **self._stage.columns,
            "source": job.item.url,
            "output": next(((self._output / name).url for name in outcome.files), None),
            **outcome.row,
            "status": outcome.status,
            "reason": outcome.reason,
            "run_id": self._run_id,
            "attempts": attempts,
            "finished_at": datetime.fromtimestamp(job.finished_at, UTC),
        }
        return Row(**columns)

    def _record(self, job: Job, outcome: Outcome) -> Record:
        source, earlier = job.item.source, job.earlier
        earlier_failures = earlier.failed_runs if earlier and job.why == "retry" else 0
        return Record(
            name=job.item.name,
            version=job.version,
            fingerprint=self._fingerprint,
            status=outcome.status,
            failed_runs=earlier_failures + 1 if outcome.status == FAILED else 0,
            source=job.item.url,
            size=source.size if source else 0,
            outputs=tuple(outcome.files) or (earlier.outputs if earlier else ()),
            # A node whose clock is behind must not lose to the record that it replaces.
            finished_at=max(job.finished_at, earlier.finished_at + 1e-3 if earlier else 0),
        )
