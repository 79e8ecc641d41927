"""Works through a queue in this process, one job at a time and without Ray."""

import gc
import time
from collections.abc import Callable
from contextlib import closing

from steadyreel.runtime.memory import loading_for_good
from steadyreel.runtime.pool.contract import Fault, Handler, Heartbeat, Listener, Progress, Resources
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.sizing import Demand, this_machine

_PULSE_S = 0.2


def run_in_process(
    make_handler: Callable[[Resources], Handler], queue: RetryQueue, demand: Demand, listener: Listener
) -> None:
    resources = this_machine(demand)
    while queue.unfinished:
        try:
            with loading_for_good():
                handler = make_handler(resources)
            with closing(handler):
                _work_until_a_fault(handler, queue, listener)
        finally:
            gc.unfreeze()  # the process may be somebody else's


def _work_until_a_fault(handler: Handler, queue: RetryQueue, listener: Listener) -> None:
    while queue.unfinished:
        if (ticket := queue.take()) is None:
            time.sleep(0.02)
            continue
        progress = _pulsing(ticket, listener)
        try:
            result = handler.deliver(handler.work(handler.fetch(ticket.job, progress), progress), progress)
        except Exception as error:
            queue.fail(ticket, Fault.of(error))
            return
        queue.finish(ticket, result)


def _pulsing(ticket: QueuedJob, listener: Listener) -> Progress:
    next_pulse_at = 0.0

    def progress(share: float | None = None) -> None:
        nonlocal next_pulse_at
        if share is not None and (now := time.monotonic()) >= next_pulse_at:
            next_pulse_at = now + _PULSE_S
            listener(Heartbeat(workers=1, shares=[(ticket.job, share)]))

    return progress
