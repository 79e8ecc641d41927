"""What a pool asks of the work that it runs, whether in this process or on Ray."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Resources:
    """One worker's share of its machine."""

    device: Literal["cpu", "cuda"] = "cpu"
    """`cuda`: a GPU is set aside for this worker, and is the first that it sees."""
    threads: int = 1


class Progress(Protocol):
    def __call__(self, share: float | None = None) -> None:
        """Say that work goes on, and what share of it, from 0 to 1, is done."""


class Handler(Protocol):
    """Takes each job through three steps. One job's `work` runs beside another's `fetch` and a third's `deliver`."""

    def fetch(self, job: Any, progress: Progress, /) -> Any: ...

    def work(self, fetched: Any, progress: Progress, /) -> Any: ...

    def deliver(self, worked: Any, progress: Progress, /) -> Any: ...

    def close(self) -> None: ...
