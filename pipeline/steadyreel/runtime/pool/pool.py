"""Works through a queue on actors that each load once.

Plain actors, since a video needs a deadline, a bounded number of retries and a worker to itself. The pool keeps a few
more actors waiting than the cluster holds: the autoscaler reads them as demand, a new node starts them at once, and
they vanish with the driver however it dies.

A job's need of memory is known only once a worker has opened it. One that does not fit is set aside. When nothing else
waits, the actors make way for fewer and larger ones, which take the smallest of those jobs, and so on upwards. No
worker exceeds what it reserved, and none waits for memory.
"""

import time
from dataclasses import replace
from functools import partial

from steadyreel.errors import ReasonCode, UsageError
from steadyreel.runtime.division import divide
from steadyreel.runtime.gpu import no_gpu_error
from steadyreel.runtime.pool.contract import Fault, HandlerFactory, Heartbeat, Listener, Warned
from steadyreel.runtime.pool.handle import ActorHandle, State
from steadyreel.runtime.pool.host import Host
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue, StoppedError
from steadyreel.runtime.sizing import Demand, Reservation

_HEARTBEAT_S = 1.0
_LONGEST_WAIT_S = 0.1
_LONGEST_CLOSE_S = 2.0
_FAILED_STARTS_TO_STOP = 3
_PATIENCE_WITHOUT_WORKERS_S = 1800.0


class Pool:
    def __init__(
        self,
        host: Host,
        make_handler: HandlerFactory,
        queue: RetryQueue,
        demand: Demand,
        listener: Listener,
        stall_seconds: float,
        prefetch: bool,
    ) -> None:
        """`prefetch`: fetching is slow enough to start it while the last job runs."""
        self._host = host
        self._pickled_factory = host.pickled(make_handler)
        self._queue = queue
        self._demand = demand
        self._listener = listener
        self._stall_seconds = stall_seconds
        self._prefetch = prefetch
        self._nodes = self._host.nodes()
        self._division = divide(demand, self._nodes, queue.unfinished, host.may_grow)
        self._actors: list[ActorHandle] = []
        self._set_aside: dict[QueuedJob, int] = {}  # with the bytes that each needs
        self._failed_starts: list[Fault] = []
        self._failed_gpu_starts = 0
        self._next_start_at = 0.0
        self._had_workers_at = time.monotonic()

    def run(self) -> None:
        if not self._host.may_grow and not self._division.room(self._nodes):
            raise no_gpu_error()
        next_heartbeat_at = 0.0
        try:
            while self._queue.unfinished or self._set_aside:
                self._stop_if_none_can_start()
                if self._set_aside and not self._queue.waiting:
                    self._move_on_to_larger_jobs()
                self._dispatch()
                self._resize()
                self._receive()
                if time.monotonic() >= next_heartbeat_at:
                    self._heartbeat()
                    next_heartbeat_at = time.monotonic() + min(_HEARTBEAT_S, self._stall_seconds / 4)
        finally:
            self._retire(self._actors)

    def _in_state(self, *states: State) -> list[ActorHandle]:
        return [actor for actor in self._actors if actor.state in states]

    def _note_start(self, reservation: Reservation, fault: Fault | None) -> None:
        if fault is None:
            self._failed_starts.clear()
        elif time.monotonic() >= self._next_start_at:  # actors that die together, as with their node, count once
            self._failed_starts.append(fault)
            self._next_start_at = time.monotonic() + min(0.1 * 2 ** min(len(self._failed_starts), 10), 60)
        else:
            return
        if reservation.gpus:
            self._note_gpu_start(fault)

    def _note_gpu_start(self, fault: Fault | None) -> None:
        """A broken driver can crash or hang a worker, which then has no chance to fall back by itself."""
        is_fatal = fault and fault.code in (ReasonCode.WORKER_DIED, ReasonCode.STALLED)
        self._failed_gpu_starts = self._failed_gpu_starts + 1 if is_fatal else 0
        if fault and self._failed_gpu_starts >= _FAILED_STARTS_TO_STOP and self._demand.device == "auto":
            self._listener(Warned(f"new workers take no GPU, since none could load on one: {fault.cause}"))
            self._demand = replace(self._demand, device="cpu")
            self._divide_again()
            self._failed_starts.clear()

    def _divide_again(self) -> None:
        jobs = self._queue.unfinished + len(self._set_aside)
        self._division = divide(self._demand, self._nodes, jobs or 1, self._host.may_grow)

    def _note_too_large(self, queued: QueuedJob, fault: Fault) -> None:
        assert fault.needed_bytes
        larger = divide(replace(self._demand, memory_bytes=fault.needed_bytes), self._nodes, 1).each
        if larger.resources.memory_bytes < fault.needed_bytes:
            self._queue.fail(queued, fault)
        else:
            self._queue.withdraw(queued)
            self._set_aside[queued] = fault.needed_bytes

    def _move_on_to_larger_jobs(self) -> None:
        least_bytes = min(self._set_aside.values())
        if least_bytes > self._division.each.resources.memory_bytes:
            self._demand = replace(self._demand, memory_bytes=least_bytes)
            self._divide_again()
        for actor in self._actors:
            if actor.reservation.memory_bytes < self._division.each.memory_bytes:
                actor.drain()
        for queued, needed_bytes in reversed(list(self._set_aside.items())):
            if needed_bytes <= max(least_bytes, self._division.each.resources.memory_bytes):
                del self._set_aside[queued]
                self._queue.resubmit(queued)

    def _stop_if_none_can_start(self) -> None:
        if self._failed_starts and not self._in_state(State.LOADING, State.SERVING, State.DRAINING):
            fault = self._failed_starts[-1]
            if fault.is_usage:
                raise UsageError(fault.cause)
            if len(self._failed_starts) >= _FAILED_STARTS_TO_STOP:
                raise StoppedError(f"no worker can start: {fault.cause}")

    def _dispatch(self) -> None:
        serving = self._in_state(State.SERVING)
        has_choice_of_node = len({actor.node for actor in serving}) > 1
        # Idle workers come first. Near the end, a prefetched job would wait behind one worker while another is free.
        for prefetch in (False, self._prefetch):
            for actor in serving:
                if actor.wants_job(prefetch and self._queue.waiting > len(serving)) and (
                    queued := self._queue.take(shunned_node=actor.node if has_choice_of_node else None)
                ):
                    actor.start(queued, self._spare_threads(queued, actor))

    def _spare_threads(self, queued: QueuedJob, actor: ActorHandle) -> int:
        """A job that may outlast the queue gets twice the threads, for the cores that fall idle before it ends."""
        threads, workers = actor.reservation.threads, len(self._actors)
        is_fixed = self._host.may_grow or self._demand.threads  # by what it reserved on a cluster, or by the user
        if is_fixed or not self._queue.has_less_waiting_than(workers * queued.weight):
            return 0
        return max(0, min(threads, int(self._nodes[0].cores) - threads))

    def _resize(self) -> None:
        room = self._division.room(self._nodes)
        wanted = min(self._queue.unfinished, self._demand.workers or self._queue.unfinished)
        wanted = min(wanted, max(2 * room, room + 2) if self._host.may_grow else room)
        self._retire([actor for actor in self._in_state(State.DRAINING) if actor.is_idle])
        self._actors = [actor for actor in self._actors if actor.state is not State.GONE]
        surplus = len(self._actors) - wanted
        if surplus > 0:
            self._retire(self._in_state(State.PLACING)[::-1][:surplus])
        if surplus > 0 and not self._queue.waiting:  # lets the autoscaler take nodes away during the last long videos
            self._retire([actor for actor in self._in_state(State.SERVING) if actor.is_idle][: surplus - 1])
        if time.monotonic() >= self._next_start_at:
            for _ in range(-surplus):
                on_gpus = sum(bool(actor.reservation.gpus) for actor in self._actors)
                reservation = self._division.next_reservation(self._nodes, wanted, on_gpus)
                actor = ActorHandle(
                    self._host.start(reservation),
                    self._pickled_factory,
                    reservation,
                    self._queue,
                    self._stall_seconds,
                    partial(self._note_start, reservation),
                    self._note_too_large,
                )
                self._actors.append(actor)

    def _receive(self) -> None:
        callers = {call: actor for actor in self._actors for call in actor.calls}
        if not callers:
            time.sleep(_LONGEST_WAIT_S / 4)
        else:
            for call in self._host.wait(callers, _LONGEST_WAIT_S):
                callers[call].receive(call)

    def _heartbeat(self) -> None:
        for actor in self._actors:
            actor.check()
        working = self._in_state(State.SERVING, State.DRAINING)
        if working:
            self._had_workers_at = time.monotonic()
        elif time.monotonic() - self._had_workers_at > _PATIENCE_WITHOUT_WORKERS_S:
            raise StoppedError(f"the cluster had no room for a worker ({self._division}) for half an hour")
        if self._host.may_grow:
            self._follow_cluster()
        self._listener(Heartbeat(len(working), [job for actor in working for job in actor.progress()]))

    def _follow_cluster(self) -> None:
        nodes = self._host.nodes()
        if nodes != self._nodes:
            self._nodes, before = nodes, self._division
            self._divide_again()
            if self._division != before:
                self._retire(self._in_state(State.PLACING))

    def _retire(self, actors: list[ActorHandle]) -> None:
        closing, deadline = {call for actor in actors for call in actor.close()}, time.monotonic() + _LONGEST_CLOSE_S
        while closing and (left_s := deadline - time.monotonic()) > 0:
            closing -= set(self._host.wait(closing, left_s))
        for actor in actors:
            actor.kill()
