"""Works through a queue in this process, one job at a time."""

import time
from contextlib import closing

from steadyreel.runtime.pool.contract import Fault, Handler, HandlerFactory, Heartbeat, Listener, Progress
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.sizing import Demand, this_machine

_HEARTBEAT_S = 0.2


def run_in_process(make_handler: HandlerFactory, queue: RetryQueue, demand: Demand, listener: Listener) -> None:
    resources = this_machine(demand)
    while queue.unfinished:
        with closing(make_handler(resources)) as handler:
            _work_until_a_fault(handler, queue, listener)


def _work_until_a_fault(handler: Handler, queue: RetryQueue, listener: Listener) -> None:
    while queue.unfinished:
        if (queued := queue.take()) is None:
            time.sleep(0.02)
            continue
        progress = _progress_of(queued, listener)
        try:
            result = handler.deliver(handler.work(handler.fetch(queued.job, progress), progress, 0), progress)
        except Exception as error:
            queue.fail(queued, Fault.of(error))
            return
        queue.finish(queued, result)


def _progress_of(queued: QueuedJob, listener: Listener) -> Progress:
    next_heartbeat_at = 0.0

    def progress(share: float | None = None) -> None:
        nonlocal next_heartbeat_at
        if share is not None and (now := time.monotonic()) >= next_heartbeat_at:
            next_heartbeat_at = now + _HEARTBEAT_S
            listener(Heartbeat(workers=1, shares=[(queued.job, share)]))

    return progress
