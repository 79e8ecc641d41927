"""Makes results permanent, on a thread of its own so that a slow store never holds up a worker.

A row is written before its ledger record, and both after the output. Whenever the run dies, what the ledger calls done
is whole, and the rest is done again.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from steadyreel.corpus.blame import may_be_own_fault
from steadyreel.corpus.contract import FAILED, Stage
from steadyreel.corpus.erasure import enforce
from steadyreel.corpus.job import Job
from steadyreel.corpus.layout import remove_result
from steadyreel.corpus.results import columns_of, pruned_columns, record_of
from steadyreel.corpus.tombstones import Tombstones
from steadyreel.errors import ReasonCode
from steadyreel.runtime.pool.retry_queue import StoppedError
from steadyreel.store.history import Record
from steadyreel.store.ledger import Ledger
from steadyreel.store.metrics.schema import Columns, Row
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.places import Place

_LEAST_PAUSE_S = 1.0
_PAUSE_PER_BUSY_SECOND = 20
_LONGEST_PAUSE_S = 30.0
_LAST_TRIES_AFTER_S = (1, 4)


class Recorder:
    def __init__(
        self, stage: Stage, output: Place, ledger: Ledger, tombstones: Tombstones, run_id: str, patience_s: float
    ) -> None:
        self._stage = stage
        self._output = output
        self._ledger = ledger
        self._tombstones = tombstones
        self._run_id = run_id
        self._patience_s = patience_s
        self._rows = RowWriter(output)
        self._arrivals: deque[tuple[Job, int, bool]] = deque()
        self._unsaved: list[Job] = []
        self._records: list[Record] = []
        self._failures: dict[str, Record] = {}
        self._saved_at = time.monotonic()
        self._error: Exception | None = None
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_saving, name="recorder", daemon=True)
        self._thread.start()

    def add(self, job: Job, attempts: int, in_ledger: bool = True) -> None:
        self._arrivals.append((job, attempts, in_ledger))

    def amend(self, records: Sequence[Record]) -> None:
        """Saves these records now."""
        with self._lock:
            self._records += records
            self._save_now()

    def charge(self, jobs: Sequence[Job]) -> None:
        """Uses up one of the three runs of each of these jobs, which were added as failed."""
        with self._lock:
            self._save_now()
            failures = (self._failures[job.item.name] for job in jobs if job.item.name in self._failures)
            self.amend([record.amended(failed_runs=record.failed_runs + 1) for record in failures])

    def drop(self, records: Sequence[Record]) -> None:
        """Takes results whose files have been removed out of the `videos` view, and then out of the ledger."""
        with self._lock:
            for record in records:
                self._add_row(pruned_columns(record, "its source is gone", ReasonCode.SOURCE_GONE))
            self._save_now(is_due=bool(records))
            if records:
                self._ledger.drop([r.name for r in records], until=max(r.finished_at for r in records))

    def check(self) -> None:
        """Raises once saving has failed for so long that further work would be wasted."""
        if self._error and time.monotonic() - self._saved_at > self._patience_s:
            raise StoppedError(f"cannot record results in {self._output}: {self._error}")

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._save_now()
        if self._stage.writes_metrics:
            try:
                publish_pending(self._output)
            except OSError as error:
                raise StoppedError(f"cannot record results in {self._output}: {error}") from error
        with suppress(OSError):  # the next run will tidy
            self._ledger.tidy()
        enforce(self._output, self._tombstones)

    def _keep_saving(self) -> None:
        busy_s = 0.0
        while not self._closing.wait(min(max(_LEAST_PAUSE_S, _PAUSE_PER_BUSY_SECOND * busy_s), _LONGEST_PAUSE_S)):
            began = time.monotonic()
            self._save()
            busy_s = time.monotonic() - began

    def _save_now(self, is_due: bool = False) -> None:
        for pause_s in (0, *_LAST_TRIES_AFTER_S):
            time.sleep(pause_s)
            self._save(is_due)
            if not self._error:
                return
        raise StoppedError(f"cannot record results in {self._output}: {self._error}") from self._error

    def _save(self, is_due: bool = False) -> None:
        with self._lock:
            try:
                if is_due or self._arrivals or self._records or self._error:
                    self._write()
            except Exception as error:
                self._error = error
            else:
                self._error, self._saved_at = None, time.monotonic()

    def _write(self) -> None:
        self._tombstones.refresh()
        while self._arrivals:
            job, attempts, in_ledger = self._arrivals[0]
            if not self._discard_if_forgotten(job):
                self._take(job, attempts, in_ledger)
                self._unsaved.append(job)
            self._arrivals.popleft()
        self._rows.flush()
        self._ledger.append([record for record in self._records if not self._tombstones.covers(record.source)])
        self._records = []
        self._tombstones.refresh()  # `forget` may have come and gone meanwhile
        if not self._tombstones.are_settled:
            for job in self._unsaved:
                self._discard_if_forgotten(job)
            enforce(self._output, self._tombstones)
        self._unsaved = []

    def _discard_if_forgotten(self, job: Job) -> bool:
        if not self._tombstones:
            return False
        assert job.outcome is not None
        files = job.outcome.files
        if job.earlier and job.outcome.reason_code == ReasonCode.NAME_CLASH:  # its reason names the other source
            return self._tombstones.covers(job.earlier.source) or self._tombstones.covers(job.item.url)
        # `forget` cannot find a source that has been deleted and has left no trace yet, so any such may be meant.
        with suppress(OSError):
            if job.item.source and not (files or job.earlier) and not Place(job.item.url).stat():
                self._tombstones.presume(job.item.url)
        if is_forgotten := self._tombstones.covers(job.item.url):
            for name in files:
                remove_result(self._output, name)
        return is_forgotten

    def _take(self, job: Job, attempts: int, in_ledger: bool) -> None:
        outcome, earlier = job.outcome, job.earlier
        assert outcome is not None
        outputs = tuple(outcome.files)
        if earlier and not outputs and outcome.reason_code != ReasonCode.NAME_CLASH:
            outputs = earlier.outputs
            if outputs and job.version not in ("", earlier.version):
                # They show an upload that has been replaced. While they stay, so does the record that says so.
                in_ledger = in_ledger and may_be_own_fault(outcome) and self._withdraw(outputs)
                outputs = () if in_ledger else outputs
        self._add_row(columns_of(job, outcome, self._output / outputs[0] if outputs else None, attempts))
        if in_ledger:
            if earlier and earlier.outputs and earlier.source != job.item.url:
                self._add_row(pruned_columns(earlier, "another file has taken its place", ReasonCode.SOURCE_REPLACED))
            self._records.append(record := record_of(job, outcome, outputs))
            if outcome.status == FAILED:
                self._failures[record.name] = record

    def _withdraw(self, outputs: Sequence[str]) -> bool:
        with suppress(OSError):
            for name in outputs:
                remove_result(self._output, name)
            return True
        return False

    def _add_row(self, columns: Columns) -> None:
        if self._stage.writes_metrics and not self._tombstones.covers(columns["source"]):
            label: Columns = {} if self._stage.label is None else {"label": self._stage.label}
            self._rows.add(Row(**label | columns, run_id=self._run_id))
