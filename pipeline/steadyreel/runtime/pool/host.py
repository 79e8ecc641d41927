"""What a pool needs of the place where its workers run."""

from collections.abc import Collection
from typing import Any, Protocol

from steadyreel.errors import ReasonCode, SteadyreelError
from steadyreel.runtime.pool.contract import HandlerFactory
from steadyreel.runtime.sizing import Node, Reservation

Call = Any  # stands for an answer that is yet to come
CALLS_AT_ONCE = 4  # one for each step, and one for `poll`


class WorkerLost(SteadyreelError):
    code = ReasonCode.WORKER_DIED


class RemoteActor(Protocol):
    """A PoolActor in a process of its own."""

    def call(self, method: str, *arguments: Any) -> Call:
        """Never waits."""

    def answer(self, call: Call) -> Any:
        """Of a call that has ended. Raises WorkerLost."""

    def kill(self) -> None: ...


class Host(Protocol):
    may_grow: bool
    """It is a cluster, to which nodes may be added. Otherwise it is this machine, and the run has it to itself."""

    def nodes(self) -> list[Node]: ...

    def pickled(self, make_handler: HandlerFactory) -> bytes: ...

    def start(self, reservation: Reservation) -> RemoteActor: ...

    def wait(self, calls: Collection[Call], timeout_s: float) -> list[Call]:
        """The calls that have ended, as soon as one has."""
