"""The worker's side of the pool: a Ray actor that holds one handler, and the jobs that are between its steps."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from steadyreel.runtime.memory import reuse_freed_memory
from steadyreel.runtime.pool.contract import Fault, Handler
from steadyreel.runtime.sizing import Resources


@dataclass
class _JobState:
    """A job on this actor: the last step's result, and the progress that it has reported."""

    value: Any
    updates: int = 0
    share: float = 0.0

    def progress(self, share: float | None = None) -> None:
        self.updates += 1
        if share is not None:
            self.share = share


class PoolActor:
    """Its methods run on several threads. They return a Fault where they would raise."""

    def __init__(self) -> None:
        self._handler: Handler
        self._jobs: dict[int, _JobState] = {}

    def locate(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def load(self, pickled_factory: bytes, resources: Resources) -> Fault | None:
        reuse_freed_memory()
        if resources.device == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray shows every GPU to an actor that reserved none
        try:
            self._handler = ray.cloudpickle.loads(pickled_factory)(resources)
        except Exception as error:
            return Fault.of(error)
        return None

    def fetch(self, key: int, job: Any) -> Fault | None:
        self._jobs[key] = _JobState(job)
        return self._step(self._handler.fetch, key)

    def work(self, key: int) -> Fault | None:
        return self._step(self._handler.work, key)

    def deliver(self, key: int) -> Any:
        return self._step(self._handler.deliver, key) or self._jobs.pop(key).value

    def poll(self) -> dict[int, tuple[int, float]]:
        """For each job here, how often it has reported progress and the share of it that is done."""
        return {key: (state.updates, state.share) for key, state in self._jobs.copy().items()}

    def close(self) -> None:
        self._handler.close()

    def _step(self, step: Callable[..., Any], key: int) -> Fault | None:
        state = self._jobs[key]
        try:
            state.value = step(state.value, state.progress)
        except Exception as error:
            del self._jobs[key]
            return Fault.of(error)
        return None
