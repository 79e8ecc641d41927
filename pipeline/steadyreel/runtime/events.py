"""What a pool reports while it runs."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from steadyreel.errors import SteadyreelError, UsageError


@dataclass(frozen=True)
class Fault:
    """An exception as text, so that the driver need not import the worker's libraries to read it."""

    cause: str
    trace: str | None = None
    """The traceback, for an exception that looks like a bug."""
    is_usage: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        if isinstance(error, SteadyreelError | OSError):
            return cls(str(error) or type(error).__name__, is_usage=isinstance(error, UsageError))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Finished:
    job: Any
    result: Any
    attempts: int


@dataclass(frozen=True)
class Retrying:
    job: Any
    fault: Fault


@dataclass(frozen=True)
class Failed:
    job: Any
    fault: Fault
    attempts: int
    is_to_blame: bool
    """False when the run stopped because everything fails."""


@dataclass(frozen=True)
class Pulse:
    """Comes about once a second."""

    workers: int
    shares: list[tuple[Any, float]]
    """The jobs being worked on, each with the share of it that is done."""


Event = Finished | Retrying | Failed | Pulse
Listener = Callable[[Event], None]
