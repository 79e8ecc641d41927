"""The driver's side of one actor: where it is in its life, and which jobs it holds.

placing -> loading -> serving -> (draining, after a fault or to make way for larger actors) -> gone

Each job is fetched, worked on and delivered. The three steps of three jobs overlap, and no more jobs than that are on
an actor, which bounds its scratch space. Since the driver starts every step, it knows which job a crash belongs to.
"""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from steadyreel.errors import ReasonCode
from steadyreel.runtime.pool.contract import Fault
from steadyreel.runtime.pool.host import Call, RemoteActor, WorkerLost
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.sizing import Reservation, Resources

_LEAST_LOAD_S = 600.0
_FETCH, _WORK, _DELIVER = range(3)
_keys = itertools.count()


class State(Enum):
    PLACING = auto()
    LOADING = auto()
    SERVING = auto()
    DRAINING = auto()
    GONE = auto()


@dataclass
class _ActiveJob:
    queued: QueuedJob
    spare_threads: int
    key: int = field(default_factory=lambda: next(_keys))
    is_running: bool = True
    """False once its step has ended, while it waits for the next."""
    updates: int = 0
    share: float = 0.0
    progressed_at: float = field(default_factory=time.monotonic)


class ActorHandle:
    def __init__(
        self,
        actor: RemoteActor,
        pickled_factory: bytes,
        reservation: Reservation,
        queue: RetryQueue,
        stall_seconds: float,
        on_start: Callable[[Fault | None], None],
        on_too_large: Callable[[QueuedJob, Fault], None],
    ) -> None:
        """`on_start` is told once the actor has loaded, or why it could not. `on_too_large` takes over a job that
        needs more memory than this actor reserved.
        """
        self.state = State.PLACING
        self.reservation = reservation
        self.node: str | None = None
        self.calls: dict[Call, Callable[[Any], None]] = {}
        """The calls under way, each with what takes its answer."""
        self._queue = queue
        self._on_start, self._on_too_large = on_start, on_too_large
        self._stall_seconds = stall_seconds
        self._steps: list[_ActiveJob | None] = [None, None, None]
        self._loading_since = 0.0
        self._is_polling = False
        self._actor = actor
        self.calls[actor.call("locate")] = partial(self._on_placed, pickled_factory, reservation.resources)

    @property
    def is_idle(self) -> bool:
        return not any(self._steps)

    def wants_job(self, prefetch: bool) -> bool:
        return self.state is State.SERVING and not self._steps[_FETCH] and (prefetch or not self._steps[_WORK])

    def progress(self) -> list[tuple[Any, float]]:
        return [(active.queued.job, active.share) for active in self._steps if active]

    def start(self, queued: QueuedJob, spare_threads: int) -> None:
        self._steps[_FETCH] = active = _ActiveJob(queued, spare_threads)
        self.calls[self._actor.call("fetch", active.key, queued.job)] = partial(self._on_step_ended, _FETCH)

    def receive(self, call: Call) -> None:
        """Take the answer to a call that has ended."""
        if (on_answer := self.calls.pop(call, None)) is None:
            return
        try:
            answer = self._actor.answer(call)
        except WorkerLost as error:
            self._lose(Fault.of(error))
        else:
            on_answer(answer)

    def check(self) -> None:
        """Ask how the jobs are doing, and end the actor if one has stalled. Call it about once a second."""
        now = time.monotonic()
        if self.state is State.LOADING and now - self._loading_since > max(self._stall_seconds, _LEAST_LOAD_S):
            self._lose(Fault("the worker hung while it loaded", code=ReasonCode.STALLED))
        running = [active for active in self._steps if active and active.is_running]
        if stalled := [active for active in running if now - active.progressed_at > self._stall_seconds]:
            cause = f"the worker made no progress for {self._stall_seconds:g} s (--stall-seconds)"
            code = ReasonCode.STALLED if self._steps[_WORK] in stalled else ReasonCode.STORAGE
            self._lose(Fault(cause, code=code), stalled)
        elif running and not self._is_polling:
            self._is_polling = True
            self.calls[self._actor.call("poll")] = self._on_polled

    def close(self) -> list[Call]:
        """Have an idle actor remove its scratch folder."""
        return [self._actor.call("close")] if self.state in (State.SERVING, State.DRAINING) and self.is_idle else []

    def drain(self) -> None:
        """Have the actor finish the jobs that it has begun, and take no more."""
        if self.state is State.SERVING:
            self.state = State.DRAINING
            self._advance()
        elif self.state is not State.DRAINING:
            self.kill()

    def kill(self) -> None:
        self.state = State.GONE
        self.calls.clear()
        self._actor.kill()

    def _on_placed(self, pickled_factory: bytes, resources: Resources, node: str) -> None:
        self.state, self.node, self._loading_since = State.LOADING, node, time.monotonic()
        self.calls[self._actor.call("load", pickled_factory, resources)] = self._on_loaded

    def _on_loaded(self, fault: Fault | None) -> None:
        if fault:
            self._lose(fault)
        else:
            self.state = State.SERVING
            self._on_start(None)

    def _on_polled(self, reports: dict[int, tuple[int, float]]) -> None:
        self._is_polling = False
        for active in self._steps:
            if active and active.key in reports and reports[active.key][0] != active.updates:
                (active.updates, active.share), active.progressed_at = reports[active.key], time.monotonic()

    def _on_step_ended(self, step: int, answer: Any) -> None:
        active = self._steps[step]
        assert active is not None
        active.is_running = False
        if isinstance(answer, Fault) and answer.needed_bytes:
            self._steps[step] = None
            self._on_too_large(active.queued, answer)
        elif isinstance(answer, Fault):
            # A GPU error may have broken the actor, so it finishes the jobs that it has begun and is replaced.
            self._steps[step], self.state = None, State.DRAINING
            self._queue.fail(active.queued, answer, self.node)
        elif step == _DELIVER:
            self._steps[step] = None
            self._queue.finish(active.queued, answer)
        self._advance()

    def _advance(self) -> None:
        if self.state is State.DRAINING and (fetched := self._steps[_FETCH]) and not fetched.is_running:
            self._steps[_FETCH] = None
            self._queue.give_back(fetched.queued)
        for step in (_DELIVER, _WORK):
            active = self._steps[step - 1]
            if active and not active.is_running and not self._steps[step]:
                self._steps[step - 1], self._steps[step] = None, active
                active.is_running, active.progressed_at = True, time.monotonic()
                request = ("work", active.key, active.spare_threads) if step == _WORK else ("deliver", active.key)
                self.calls[self._actor.call(*request)] = partial(self._on_step_ended, step)

    def _lose(self, fault: Fault, suspects: list[_ActiveJob] | None = None) -> None:
        if self.state in (State.PLACING, State.LOADING):
            self._on_start(fault)
        self.kill()
        likeliest_first = [active for step in (_WORK, _DELIVER, _FETCH) if (active := self._steps[step])]
        self._steps = [None, None, None]
        blamed = next(
            (active for active in likeliest_first if active.is_running and active in (suspects or [active])), None
        )
        for active in likeliest_first:
            if active is not blamed:
                self._queue.give_back(active.queued)
        if blamed:
            self._queue.fail(blamed.queued, fault, self.node)
