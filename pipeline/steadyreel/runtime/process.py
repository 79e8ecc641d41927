"""Tuning of a whole process. It lasts for the process's life, so it is never done to a Python caller's."""

import atexit
import ctypes
import gc
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_is_ours = False


def own_this_process() -> None:
    global _is_ours
    _is_ours = True
    atexit.register(gc.freeze)  # or Python would take half a second at exit to look for garbage among torch's objects
    if platform.libc_ver()[0] == "glibc":
        # Keeps glibc from returning each freed frame to the system, only to fault the next one in: 5% of a 1080p run.
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 1 << 30)):
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Keeps the garbage collector off what is made inside. Over imports it adds a quarter, and finds nothing."""
    if not _is_ours:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def spare_pyarrow_pandas() -> None:
    """pyarrow imports pandas, a fifth of a second, to ask whether its first list is a Series. It asks only once."""
    if _is_ours and "pandas" not in sys.modules:
        import pyarrow

        sys.meta_path.insert(0, finder := _NoPandas())
        try:
            pyarrow.array([])
        finally:
            sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def import_ahead(modules: Iterable[str]) -> None:
    with loading_for_good():
        for module in modules:
            with suppress(Exception):  # it fails again where it is needed, and is reported there
                import_module(module)
