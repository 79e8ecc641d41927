"""Stabilizes whole corpora of video on Ray and writes Parquet metrics."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from steadyreel.errors import SteadyreelError, UsageError

if TYPE_CHECKING:
    from steadyreel.stages.stabilize.api import stabilize
    from steadyreel.stages.stabilize.live import Stabilizer

__all__ = ["Stabilizer", "SteadyreelError", "UsageError", "stabilize"]

# Imported on first use, so that `steadyreel --help` and `query` stay quick.
_MODULE_OF = {"stabilize": "api", "Stabilizer": "live"}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"steadyreel.stages.stabilize.{_MODULE_OF[name]}:{name}")
