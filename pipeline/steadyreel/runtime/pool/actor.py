"""The worker's side of the pool: it holds one handler, and the jobs that are between its steps."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from steadyreel.runtime import gpu
from steadyreel.runtime.pool.contract import Fault, Handler
from steadyreel.runtime.process import loading_for_good, own_this_process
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
        """The node that it runs on."""
        return "local"

    def usable_gpus(self) -> list[str]:
        return gpu.usable_gpus()

    def see_only(self, name: str) -> None:
        gpu.see_only(name)

    def load(self, pickled_factory: bytes, resources: Resources) -> Fault | None:
        own_this_process()
        if resources.device == "cpu":
            gpu.see_only("")  # Ray shows every GPU to an actor that reserved none
        try:
            with loading_for_good():
                self._handler = pickle.loads(pickled_factory)(resources)
        except Exception as error:
            return Fault.of(error)
        return None

    def fetch(self, key: int, job: Any) -> Fault | None:
        self._jobs[key] = _JobState(job)
        return self._step(self._handler.fetch, key)

    def work(self, key: int, spare_threads: int) -> Fault | None:
        return self._step(self._handler.work, key, spare_threads)

    def deliver(self, key: int) -> Any:
        return self._step(self._handler.deliver, key) or self._jobs.pop(key).value

    def poll(self) -> dict[int, tuple[int, float]]:
        """For each job here, how often it has reported progress and the share of it that is done."""
        return {key: (state.updates, state.share) for key, state in self._jobs.copy().items()}

    def close(self) -> None:
        self._handler.close()

    def _step(self, step: Callable[..., Any], key: int, *arguments: Any) -> Fault | None:
        state = self._jobs[key]
        try:
            state.value = step(state.value, state.progress, *arguments)
        except Exception as error:
            del self._jobs[key]
            return Fault.of(error)
        return None
