"""The worker's side of the pool: a Ray actor that holds one handler, and the jobs that are between its steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from steadyreel.runtime.memory import loading_for_good, reuse_freed_memory
from steadyreel.runtime.pool.contract import Fault, Handler, Resources


@dataclass
class _Passage:
    """One job's way through this actor."""

    value: Any
    beats: int = 0
    share: float = 0.0

    def progress(self, share: float | None = None) -> None:
        self.beats += 1
        if share is not None:
            self.share = share


class Worker:
    """Its methods run on several threads. They return a Fault where they would raise."""

    def __init__(self) -> None:
        self._handler: Handler
        self._passages: dict[int, _Passage] = {}

    def locate(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def load(self, pickled_factory: bytes, resources: Resources) -> Fault | None:
        reuse_freed_memory()
        try:
            with loading_for_good():
                make_handler: Callable[[Resources], Handler] = ray.cloudpickle.loads(pickled_factory)
                self._handler = make_handler(resources)
        except Exception as error:
            return Fault.of(error)
        return None

    def fetch(self, key: int, job: Any) -> Fault | None:
        self._passages[key] = _Passage(job)
        return self._step(self._handler.fetch, key)

    def work(self, key: int) -> Fault | None:
        return self._step(self._handler.work, key)

    def deliver(self, key: int) -> Any:
        return self._step(self._handler.deliver, key) or self._passages.pop(key).value

    def pulse(self) -> dict[int, tuple[int, float]]:
        """For each job here, how often it has reported progress and the share of it that is done."""
        return {key: (passage.beats, passage.share) for key, passage in self._passages.copy().items()}

    def close(self) -> None:
        self._handler.close()

    def _step(self, step: Callable[..., Any], key: int) -> Fault | None:
        passage = self._passages[key]
        try:
            passage.value = step(passage.value, passage.progress)
        except Exception as error:
            return Fault.of(error)
        return None
