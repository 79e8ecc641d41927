"""Turns the pool's events into rows, counts and progress."""

import dataclasses
import statistics
import time
from collections import Counter
from typing import TYPE_CHECKING

from steadyreel.corpus.contract import ARCHIVED, FAILED, REJECTED
from steadyreel.corpus.job import Job
from steadyreel.corpus.recorder import Recorder
from steadyreel.corpus.summary import Summary, duration
from steadyreel.runtime.display import Display
from steadyreel.runtime.pool.contract import Event, Failed, Fault, Finished, Heartbeat, Retrying, Warned
from steadyreel.store.credentials import redacted

if TYPE_CHECKING:
    from steadyreel.runtime.counters import Counters

_MOST_TRACEBACKS = 3


class RunReporter:
    def __init__(self, jobs: list[Job], summary: Summary, recorder: Recorder, display: Display) -> None:
        self.counters: Counters | None = None
        self.failed: list[Job] = []
        self._summary = summary
        self._recorder = recorder
        self._display = display
        self._mean_size = statistics.fmean([job.item.size for job in jobs if job.item.size] or [1])
        self._total_weight = sum(map(self.weight, jobs))
        self._done_weight = 0.0
        self._began_at = time.monotonic()
        self._working_since: float | None = None
        self._traces_shown: set[str] = set()

    def __call__(self, event: Event) -> None:
        match event:
            case Finished(_, job, attempts):
                self.count(job, attempts)
            case Failed(job, fault, attempts, is_to_blame):
                self._show_trace(fault)
                self.count(job.end_unread(FAILED, fault.cause, fault.code), attempts, in_ledger=is_to_blame)
            case Retrying(job, fault):
                self._summary.retries += 1
                self._display.note(f"will retry {job.item.name}: {redacted(fault.cause)}")
                if self.counters:
                    self.counters.count_retry()
            case Warned(warning):
                self._summary.warn(redacted(warning))
            case Heartbeat():
                self._show_progress(event)
        self._recorder.check()

    def count(self, job: Job, attempts: int = 0, in_ledger: bool = True) -> None:
        outcome, summary = job.outcome, self._summary
        assert outcome is not None
        self._done_weight += self.weight(job)
        if outcome.status == ARCHIVED:
            summary.planned -= Counter([job.why])
            summary.skipped[ARCHIVED] += 1
            return
        if outcome.status in (REJECTED, FAILED):
            job.outcome = outcome = dataclasses.replace(outcome, reason=redacted(outcome.reason or "no reason given"))
            self._display.note(f"{outcome.status} {job.item.name}: {outcome.reason}")
        if outcome.status == FAILED and in_ledger:
            self.failed.append(job)
        self._recorder.add(job, attempts, in_ledger)
        summary.count(outcome)
        if self.counters:
            self.counters.count_file(outcome.status, outcome.row.get("frames") or 0)

    def _show_trace(self, fault: Fault) -> None:
        if fault.trace and fault.trace not in self._traces_shown and len(self._traces_shown) < _MOST_TRACEBACKS:
            self._traces_shown.add(fault.trace)
            for line in redacted(fault.trace).splitlines():
                self._display.note(line)

    def _show_progress(self, heartbeat: Heartbeat) -> None:
        summary, now = self._summary, time.monotonic()
        weight = self._done_weight + sum(self.weight(job) * min(share, 1) for job, share in heartbeat.shares)
        share = min(weight / self._total_weight, 1)
        speed = summary.frames / (now - self._began_at)
        words = [f"{summary.counts.total():,} of {summary.planned.total():,} files"]
        if heartbeat.workers:
            self._working_since = self._working_since or now
            words.append(f"{heartbeat.workers} worker{'s' * (heartbeat.workers > 1)}")
        else:
            words.append("waiting for workers")
        if speed:
            words.append(f"{speed:,.0f} frames a second")
        if share > 0 and self._working_since and now - self._working_since > 0.5:
            words.append(f"{duration((now - self._working_since) * (1 - share) / share)} left")
        self._display.update(share, ", ".join(words))
        if self.counters:
            self.counters.show_state(summary.files_left, heartbeat.workers, speed)

    def weight(self, job: Job) -> float:
        """Work goes roughly by bytes. An item without files counts as an average one."""
        return job.item.size or self._mean_size
