"""Which job is next, which is tried again, and when to give up on the whole run.

Failures in a row may mean a few bad files that lie side by side, or a fault that hits everything. To tell them apart,
the next jobs are drawn at random, with growing pauses that let a short outage pass. Only if those fail too, and
all that were under way, does the run stop.
"""

import math
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime.pool.contract import Failed, Fault, Finished, Listener, Retrying

FAILURES_TO_STOP = 8
_FAILURES_TO_SAMPLE = 2
_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 30.0


class StoppedError(SteadyreelError):
    """The run cannot go on, through no one file's fault."""


@dataclass(eq=False, slots=True)
class QueuedJob:
    job: Any
    is_suspect: bool = False
    """It failed in an earlier run, so one more failure says nothing about the others."""
    weight: float = 1.0
    """Roughly in proportion to its work."""
    faults: tuple[Fault, ...] = ()
    failed_on: str | None = None
    not_before: float = 0.0
    taken_at: float = 0.0


@dataclass
class _Streak:
    """The jobs that failed their first attempt since the last success."""

    causes: list[str] = field(default_factory=list)
    began_at: float = 0.0
    paused_until: float = 0.0


class RetryQueue:
    def __init__(
        self,
        jobs: Iterable[QueuedJob],
        attempts: int,
        listener: Listener,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._fresh = deque(jobs)
        self._retries: list[QueuedJob] = []
        self._taken: set[QueuedJob] = set()
        self._attempts = attempts
        self._listener = listener
        self._clock = clock
        self._streak = _Streak()
        self._random = random.Random()

    @property
    def waiting(self) -> int:
        return len(self._fresh) + len(self._retries)

    @property
    def unfinished(self) -> int:
        return self.waiting + len(self._taken)

    def has_less_waiting_than(self, weight: float) -> bool:
        return all(total < weight for total in accumulate(each.weight for each in chain(self._retries, self._fresh)))

    def take(self, shunned_node: str | None = None) -> QueuedJob | None:
        """The next job that is due, but none that has just failed on `shunned_node`."""
        now = self._clock()
        self._stop_if_hopeless()
        if now < self._streak.paused_until:
            return None
        due = [q for q in self._retries if q.not_before <= now and (not shunned_node or q.failed_on != shunned_node)]
        if self._fresh and len(self._streak.causes) >= _FAILURES_TO_SAMPLE:
            queued = self._random.choice(self._fresh)
            self._fresh.remove(queued)
        elif due:
            self._retries.remove(queued := due[0])
        elif self._fresh:
            queued = self._fresh.popleft()
        else:
            return None
        queued.taken_at = now
        self._taken.add(queued)
        return queued

    def give_back(self, queued: QueuedJob) -> None:
        """Its worker is gone for a reason that has nothing to do with this job."""
        self.withdraw(queued)
        self.resubmit(queued)

    def withdraw(self, queued: QueuedJob) -> None:
        """Set a taken job aside, at no cost in attempts."""
        self._taken.remove(queued)

    def resubmit(self, queued: QueuedJob) -> None:
        if queued.faults:
            self._retries.append(queued)
        else:
            self._fresh.appendleft(queued)

    def finish(self, queued: QueuedJob, result: Any) -> None:
        self._taken.remove(queued)
        self._streak = _Streak()
        self._listener(Finished(queued.job, result, len(queued.faults) + 1))

    def fail(self, queued: QueuedJob, fault: Fault, node: str | None = None) -> None:
        if fault.is_usage:
            raise UsageError(fault.cause)
        self._taken.remove(queued)
        queued.faults += (fault,)
        fits_no_node = bool(fault.needed_bytes)
        if len(queued.faults) >= self._attempts or fits_no_node:
            self._listener(Failed(queued.job, fault, len(queued.faults), is_to_blame=True))
        else:
            queued.failed_on = node
            queued.not_before = self._clock() + min(_FIRST_PAUSE_S * 10 ** (len(queued.faults) - 1), _LONGEST_PAUSE_S)
            self._retries.append(queued)
            self._listener(Retrying(queued.job, fault))
        # Jobs that were already under way when the streak began may all have died in one accident.
        is_news = len(queued.faults) == 1 and not queued.is_suspect and not fits_no_node
        if is_news and queued.taken_at >= self._streak.began_at:
            self._lengthen_streak(fault)
        self._stop_if_hopeless()

    def _lengthen_streak(self, fault: Fault) -> None:
        streak = self._streak
        streak.causes.append(fault.cause)
        streak.began_at = streak.began_at or self._clock()
        if self._fresh and len(streak.causes) >= FAILURES_TO_STOP:
            streak.paused_until = math.inf
        elif self._fresh and (samples := len(streak.causes) - _FAILURES_TO_SAMPLE) > 0:
            streak.paused_until = self._clock() + _FIRST_PAUSE_S * 2**samples

    def _stop_if_hopeless(self) -> None:
        if self._streak.paused_until == math.inf and not self._taken:
            for queued in self._retries:
                self._listener(Failed(queued.job, queued.faults[-1], len(queued.faults), is_to_blame=False))
            causes = Counter(self._streak.causes)
            raise StoppedError(f"{causes.total()} files in a row failed: {causes.most_common(1)[0][0]}")
