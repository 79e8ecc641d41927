"""Workers as Ray actors."""

from collections.abc import Collection
from typing import Any

import ray

from steadyreel.errors import ReasonCode
from steadyreel.runtime.cluster import ClusterView
from steadyreel.runtime.pool.actor import PoolActor
from steadyreel.runtime.pool.contract import HandlerFactory
from steadyreel.runtime.pool.host import CALLS_AT_ONCE, WorkerLost
from steadyreel.runtime.sizing import Reservation


class PoolActorOnRay(PoolActor):
    def locate(self) -> str:
        return ray.get_runtime_context().get_node_id()


_actor_class: Any = ray.remote(PoolActorOnRay)


class RayHost(ClusterView):
    def __init__(self, wants_gpus: bool, may_grow: bool) -> None:
        super().__init__(wants_gpus)
        self.may_grow = may_grow

    def pickled(self, make_handler: HandlerFactory) -> bytes:
        return ray.cloudpickle.dumps(make_handler)

    def start(self, reservation: Reservation) -> "_RayActor":
        return _RayActor(reservation)

    def wait(self, calls: Collection[ray.ObjectRef], timeout_s: float) -> list[ray.ObjectRef]:
        if not ray.wait(list(calls), timeout=timeout_s)[0]:
            return []
        return ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]


class _RayActor:
    def __init__(self, reservation: Reservation) -> None:
        self._actor = _actor_class.options(
            num_cpus=reservation.cores,
            num_gpus=reservation.gpus,
            memory=reservation.total_bytes or None,
            max_concurrency=CALLS_AT_ONCE,
        ).remote()

    def call(self, method: str, *arguments: Any) -> ray.ObjectRef:
        return getattr(self._actor, method).remote(*arguments)

    def answer(self, call: ray.ObjectRef) -> Any:
        try:
            return ray.get(call)
        except ray.exceptions.OutOfMemoryError as error:
            raise WorkerLost("the worker's node ran out of memory", ReasonCode.OUT_OF_MEMORY) from error
        except ray.exceptions.RayActorError as error:
            raise WorkerLost("the worker died: it crashed, ran out of memory, or lost its node") from error
        except ray.exceptions.RayError as error:
            raise WorkerLost(f"the worker failed: {error}") from error

    def kill(self) -> None:
        ray.kill(self._actor)
