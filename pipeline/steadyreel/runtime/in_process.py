"""Works through a backlog in this process, one job at a time and without Ray."""

import gc
import time
from collections.abc import Callable
from contextlib import closing

from steadyreel.runtime.backlog import Backlog, Ticket
from steadyreel.runtime.events import Fault, Listener, Pulse
from steadyreel.runtime.memory import loading_for_good
from steadyreel.runtime.sizing import Demand, this_machine
from steadyreel.runtime.work import Handler, Progress, Resources

_PULSE_S = 0.2


def run_in_process(
    make_handler: Callable[[Resources], Handler], backlog: Backlog, demand: Demand, listener: Listener
) -> None:
    resources = this_machine(demand)
    while backlog.unfinished:
        try:
            with loading_for_good():
                handler = make_handler(resources)
            with closing(handler):
                _work_until_a_fault(handler, backlog, listener)
        finally:
            gc.unfreeze()  # the process may be somebody else's


def _work_until_a_fault(handler: Handler, backlog: Backlog, listener: Listener) -> None:
    while backlog.unfinished:
        if (ticket := backlog.take()) is None:
            time.sleep(0.02)
            continue
        progress = _pulsing(ticket, listener)
        try:
            result = handler.deliver(handler.work(handler.fetch(ticket.job, progress), progress), progress)
        except Exception as error:
            backlog.fail(ticket, Fault.of(error))
            return
        backlog.finish(ticket, result)


def _pulsing(ticket: Ticket, listener: Listener) -> Progress:
    next_pulse_at = 0.0

    def progress(share: float | None = None) -> None:
        nonlocal next_pulse_at
        if share is not None and (now := time.monotonic()) >= next_pulse_at:
            next_pulse_at = now + _PULSE_S
            listener(Pulse(workers=1, shares=[(ticket.job, share)]))

    return progress
