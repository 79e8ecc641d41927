"""SIGTERM, which is how schedulers and preemptions end a run."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """SIGTERM unwinds the stack as Ctrl-C does, so that finished work is recorded."""
    with keeping_sigterm_handler():
        if _is_main_thread():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            yield
        except SystemExit:  # Ray swaps it for one of its own, which has no status
            sys.exit(128 + signal.SIGTERM)


@contextmanager
def keeping_sigterm_handler() -> Iterator[None]:
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if before is not None and _is_main_thread():
            signal.signal(signal.SIGTERM, before)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
