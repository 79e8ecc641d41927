"""The driver's side of one actor: where it is in its life, and which jobs it holds.

placing -> loading -> serving -> (draining, after a fault) -> gone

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

import ray

from steadyreel.runtime.pool.actor import Worker
from steadyreel.runtime.pool.contract import Fault
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.sizing import Reservation

_RemoteWorker: Any = ray.remote(Worker)
_THREADS = 4  # one for each step, and one for the pulse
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
class _Held:
    ticket: QueuedJob
    key: int = field(default_factory=lambda: next(_keys))
    is_running: bool = True
    """False once its step has ended, while it waits for the next."""
    beats: int = 0
    share: float = 0.0
    moved_at: float = field(default_factory=time.monotonic)


class ActorHandle:
    def __init__(
        self,
        pickled_factory: bytes,
        share: Reservation,
        queue: RetryQueue,
        stall_seconds: float,
        on_start: Callable[[Fault | None], None],
    ) -> None:
        """`on_start` is told once the actor has loaded, or why it could not."""
        self.state = State.PLACING
        self.node: str | None = None
        self.calls: dict[ray.ObjectRef, Callable[[Any], None]] = {}
        """The calls under way, each with what takes its answer."""
        self._backlog = queue
        self._on_start = on_start
        self._stall_seconds = stall_seconds
        self._steps: list[_Held | None] = [None, None, None]
        self._loading_since = 0.0
        self._awaits_pulse = False
        self._actor: Any = _RemoteWorker.options(
            num_cpus=share.cores, num_gpus=share.gpus, memory=share.memory_bytes or None, max_concurrency=_THREADS
        ).remote()
        self.calls[self._actor.locate.remote()] = partial(self._placed, pickled_factory, share)

    @property
    def is_idle(self) -> bool:
        return not any(self._steps)

    def wants_job(self, prefetch: bool) -> bool:
        return self.state is State.SERVING and not self._steps[_FETCH] and (prefetch or not self._steps[_WORK])

    def shares(self) -> list[tuple[Any, float]]:
        return [(held.ticket.job, held.share) for held in self._steps if held]

    def give(self, ticket: QueuedJob) -> None:
        self._steps[_FETCH] = held = _Held(ticket)
        self.calls[self._actor.fetch.remote(held.key, ticket.job)] = partial(self._stepped, _FETCH)

    def receive(self, call: ray.ObjectRef) -> None:
        """Take the answer to a call that has ended."""
        if (handle := self.calls.pop(call, None)) is None:
            return
        try:
            answer = ray.get(call)
        except ray.exceptions.RayError as error:
            self._lose(Fault(_death_in_words(error)))
        else:
            handle(answer)

    def check(self) -> None:
        """Ask how the jobs are doing, and end the actor if one has stalled. Call it about once a second."""
        now = time.monotonic()
        if self.state is State.LOADING and now - self._loading_since > max(self._stall_seconds, _LEAST_LOAD_S):
            self._lose(Fault("the worker hung while it loaded"))
        running = [held for held in self._steps if held and held.is_running]
        if stalled := [held for held in running if now - held.moved_at > self._stall_seconds]:
            self._lose(Fault(f"the worker made no progress for {self._stall_seconds:g} s (--stall-seconds)"), stalled)
        elif running and not self._awaits_pulse:
            self._awaits_pulse = True
            self.calls[self._actor.pulse.remote()] = self._pulsed

    def tidy(self) -> list[ray.ObjectRef]:
        """Have an idle actor remove its scratch folder."""
        return [self._actor.close.remote()] if self.state in (State.SERVING, State.DRAINING) and self.is_idle else []

    def kill(self) -> None:
        self.state = State.GONE
        self.calls.clear()
        ray.kill(self._actor)

    def _placed(self, pickled_factory: bytes, share: Reservation, node: str) -> None:
        self.state, self.node, self._loading_since = State.LOADING, node, time.monotonic()
        self.calls[self._actor.load.remote(pickled_factory, share.resources)] = self._loaded

    def _loaded(self, fault: Fault | None) -> None:
        if fault:
            self._lose(fault)
        else:
            self.state = State.SERVING
            self._on_start(None)

    def _pulsed(self, pulse: dict[int, tuple[int, float]]) -> None:
        self._awaits_pulse = False
        for held in self._steps:
            if held and held.key in pulse and pulse[held.key][0] != held.beats:
                (held.beats, held.share), held.moved_at = pulse[held.key], time.monotonic()

    def _stepped(self, step: int, answer: Any) -> None:
        held = self._steps[step]
        assert held is not None
        held.is_running = False
        if isinstance(answer, Fault):
            # A GPU error or a full disk may have spoilt the actor, so it finishes what it has begun and is replaced.
            self._steps[step], self.state = None, State.DRAINING
            self._backlog.fail(held.ticket, answer, self.node)
        elif step == _DELIVER:
            self._steps[step] = None
            self._backlog.finish(held.ticket, answer)
        self._advance()

    def _advance(self) -> None:
        if self.state is State.DRAINING and (fetched := self._steps[_FETCH]) and not fetched.is_running:
            self._steps[_FETCH] = None
            self._backlog.give_back(fetched.ticket)
        for step, method in ((_DELIVER, self._actor.deliver), (_WORK, self._actor.work)):
            held = self._steps[step - 1]
            if held and not held.is_running and not self._steps[step]:
                self._steps[step - 1], self._steps[step] = None, held
                held.is_running, held.moved_at = True, time.monotonic()
                self.calls[method.remote(held.key)] = partial(self._stepped, step)

    def _lose(self, fault: Fault, suspects: list[_Held] | None = None) -> None:
        if self.state in (State.PLACING, State.LOADING):
            self._on_start(fault)
        self.kill()
        likeliest_first = [held for step in (_WORK, _DELIVER, _FETCH) if (held := self._steps[step])]
        self._steps = [None, None, None]
        blamed = next((held for held in likeliest_first if held.is_running and held in (suspects or [held])), None)
        for held in likeliest_first:
            if held is not blamed:
                self._backlog.give_back(held.ticket)
        if blamed:
            self._backlog.fail(blamed.ticket, fault, self.node)


def _death_in_words(error: Exception) -> str:
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "the worker's node ran out of memory: try fewer --workers"
    if isinstance(error, ray.exceptions.RayActorError):
        return "the worker died: it crashed, ran out of memory, or lost its node"
    return f"the worker failed: {error}"
