"""What a pool asks of the work that it runs, and the events that it reports."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from steadyreel.errors import ReasonCode, SteadyreelError, UsageError
from steadyreel.runtime.memory import NeedsMemory
from steadyreel.runtime.sizing import Resources


class Progress(Protocol):
    def __call__(self, share: float | None = None) -> None:
        """Say that work goes on, and what share of it, from 0 to 1, is done."""


class Handler(Protocol):
    """Takes each job through three steps. One job's `work` runs beside another's `fetch` and a third's `deliver`."""

    def fetch(self, job: Any, progress: Progress, /) -> Any: ...

    def work(self, fetched: Any, progress: Progress, spare_threads: int, /) -> Any: ...

    def deliver(self, worked: Any, progress: Progress, /) -> Any: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Fault:
    """An exception as text, so that the driver need not import the worker's libraries to read it."""

    cause: str
    trace: str | None = None
    """The traceback, for an exception that looks like a bug."""
    is_usage: bool = False
    code: ReasonCode = ReasonCode.ERROR
    needed_bytes: int | None = None
    """The memory of a worker that could do the job, where this one has too little."""

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        if isinstance(error, NeedsMemory):
            return cls(str(error), code=error.code, needed_bytes=error.needed_bytes)
        if isinstance(error, MemoryError):
            return cls("the worker ran out of memory", code=ReasonCode.OUT_OF_MEMORY)
        if isinstance(error, SteadyreelError | OSError):
            code = error.code if isinstance(error, SteadyreelError) else ReasonCode.STORAGE
            return cls(str(error) or type(error).__name__, is_usage=isinstance(error, UsageError), code=code)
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
class Heartbeat:
    """Comes about once a second."""

    workers: int
    shares: list[tuple[Any, float]]
    """The jobs being worked on, each with the share of it that is done."""


@dataclass(frozen=True)
class Warned:
    warning: str


Event = Finished | Retrying | Failed | Heartbeat | Warned
Listener = Callable[[Event], None]
HandlerFactory = Callable[[Resources], Handler]
