"""Spares a worker two costs of memory management that grow with its libraries and its frames."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What is made inside is hidden from the garbage collector, which would take a third of the time to import it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def reuse_freed_memory() -> None:
    """For a process of our own. glibc hands large blocks back at once, and each new frame is then faulted in anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 1 << 30)):
            ctypes.CDLL(None).mallopt(option, value)
