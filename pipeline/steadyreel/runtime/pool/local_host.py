"""Workers as plain processes on this machine. They start in the time that their imports take, seconds before Ray's."""

import itertools
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from steadyreel.errors import ReasonCode
from steadyreel.runtime import gpu
from steadyreel.runtime.memory import free_memory_bytes
from steadyreel.runtime.pool.contract import HandlerFactory
from steadyreel.runtime.pool.host import WorkerLost
from steadyreel.runtime.sizing import Node, Reservation, usable_cores

_SERVE = "import sys; from steadyreel.runtime.pool.fork_server import serve; serve(int(sys.argv[1]), sys.argv[2:])"
_LONGEST_PROBE_S = 120
_LONGEST_EXIT_S = 5
_MEMORY_CHECK_S = 0.25
_LEAST_FREE_BYTES = 100 << 20


class LocalHost:
    may_grow = False

    def __init__(self, modules: Sequence[str]) -> None:
        """Begins at once to import the modules that the workers need."""
        self._modules = modules
        self._actors: list[_LocalActor] = []
        self._gpus: list[str] = []
        self._next_memory_check_at = 0.0
        self._start_server()

    def find_gpus(self) -> None:
        if gpu.has_driver():
            probe = self._fork()  # so that neither the driver nor the fork server opens CUDA
            with suppress(WorkerLost, TimeoutError):
                self._gpus = probe.call("usable_gpus").result(_LONGEST_PROBE_S)
            probe.kill()

    def nodes(self) -> list[Node]:
        return [Node(usable_cores(), len(self._gpus), free_memory_bytes())]

    def pickled(self, make_handler: HandlerFactory) -> bytes:
        return pickle.dumps(make_handler)

    def start(self, reservation: Reservation) -> "_LocalActor":
        actor = self._fork()
        if reservation.gpus:
            actor.gpu = min(self._gpus, key=[each.gpu for each in self._actors].count)
            actor.call("see_only", actor.gpu)
        return actor

    def wait(self, calls: Collection[Future[Any]], timeout_s: float) -> list[Future[Any]]:
        self._guard_memory()
        ended = futures.wait(calls, timeout_s, futures.FIRST_COMPLETED).done
        return [call for call in calls if call in ended]

    def close(self) -> None:
        self._server.terminate()
        try:
            self._server.wait(_LONGEST_EXIT_S)
        except subprocess.TimeoutExpired:
            self._server.kill()
        self._requests.close()

    def _start_server(self) -> None:
        self._requests, theirs = socket.socketpair()
        # Workers import what the driver would, and nothing from the working folder. Each stage sets its own threads.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno()), *self._modules],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
            )

    def _fork(self) -> "_LocalActor":
        if self._server.poll() is not None:
            self._requests.close()
            self._start_server()
        ours, theirs = socket.socketpair()
        with theirs, suppress(ConnectionError):  # the server has just died, which shows as this worker's death
            socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
        self._actors = [*(each for each in self._actors if not each.loss), _LocalActor(ours)]
        return self._actors[-1]

    def _guard_memory(self) -> None:
        """Ends the largest worker before the system runs out, so that the fault is known for what it is."""
        if time.monotonic() >= self._next_memory_check_at:
            self._next_memory_check_at = time.monotonic() + _MEMORY_CHECK_S
            if self._actors and free_memory_bytes() < _LEAST_FREE_BYTES:
                largest = max(self._actors, key=_LocalActor.resident_bytes)
                largest.kill(WorkerLost("the machine ran out of memory", ReasonCode.OUT_OF_MEMORY))


class _LocalActor:
    """One thread sends and one receives, so that a frozen worker never holds up the driver."""

    def __init__(self, link: socket.socket) -> None:
        self.gpu: str | None = None
        self.loss: WorkerLost | None = None
        link.setblocking(True)  # whatever default timeout the caller has set
        self._socket, self._connection = link, Connection(os.dup(link.fileno()))
        self._process: psutil.Process | None = None
        self._calls: dict[int, Future[Any]] = {}
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._sender = ThreadPoolExecutor(1)
        threading.Thread(target=self._receive, daemon=True).start()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        number, call = next(self._numbers), Future[Any]()
        message = pickle.dumps((number, method, arguments))
        with self._lock:
            if self.loss:
                call.set_exception(self.loss)
            else:
                self._calls[number] = call
                self._sender.submit(self._connection.send_bytes, message)
        return call

    def answer(self, call: Future[Any]) -> Any:
        return call.result()

    def kill(self, why: WorkerLost | None = None) -> None:
        with self._lock:
            self.loss = self.loss or why or WorkerLost("the worker died: it crashed or ran out of memory")
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if self._process:
            with suppress(psutil.Error):
                self._process.kill()

    def resident_bytes(self) -> int:
        with suppress(psutil.Error):
            return self._process.memory_info().rss if self._process and not self.loss else 0
        return 0

    def _receive(self) -> None:
        try:
            with suppress(EOFError, OSError, psutil.Error):
                self._process = psutil.Process(self._connection.recv())
                while True:
                    number, answer = self._connection.recv()
                    self._calls.pop(number).set_result(answer)
        finally:
            self.kill()
            for call in self._calls.values():
                call.set_exception(self.loss)
            self._sender.shutdown()
            self._connection.close()
            self._socket.close()
