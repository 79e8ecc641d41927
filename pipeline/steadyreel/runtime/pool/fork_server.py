"""A process that imports a stage's libraries once, and forks a worker for each socket that the driver sends it.

It does nothing else, so it holds no S3 client, CUDA context or thread pool that a fork would break. The fork server of
`multiprocessing` would run the caller's script again in each worker, and would outlive the run.
"""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from steadyreel.runtime.pool.host import CALLS_AT_ONCE
from steadyreel.runtime.process import import_ahead, own_this_process


def serve(requests_fd: int, modules: Sequence[str]) -> NoReturn:
    """Ends with all its workers on SIGTERM, and when the driver's socket closes, as it does however the driver dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to all, and it is for the driver
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    own_this_process()
    if sys.platform == "linux":  # macOS's frameworks do not survive a fork
        import_ahead([*modules, "steadyreel.runtime.pool.actor"])
    requests, workers = socket.socket(fileno=requests_fd), set[int]()
    signal.signal(signal.SIGTERM, lambda *_: requests.shutdown(socket.SHUT_RD))
    try:
        while sockets := socket.recv_fds(requests, 1, 1)[1]:
            workers = {pid for pid in workers if not os.waitpid(pid, os.WNOHANG)[0]}
            if not (pid := os.fork()):
                requests.close()
                _be_a_worker(Connection(sockets[0]))
            workers.add(pid)
            os.close(sockets[0])
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        for pid in workers:
            os.waitpid(pid, 0)
    os._exit(0)


def _be_a_worker(driver: Connection) -> NoReturn:
    """Sends its process id, then answers each (number, method, arguments) with (number, answer)."""
    sending = threading.Lock()

    def answer(number: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = getattr(actor, method)(*arguments)
            with sending:
                driver.send((number, result))
        except BaseException as error:
            _end(error)

    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        driver.send(os.getpid())
        with suppress(OSError):  # when memory runs out, Linux is to kill a worker and not the driver
            Path("/proc/self/oom_score_adj").write_text("1000")
        from steadyreel.runtime.pool.actor import PoolActor

        actor, threads = PoolActor(), ThreadPoolExecutor(CALLS_AT_ONCE)
        while True:
            threads.submit(answer, *driver.recv())
    except BaseException as error:
        _end(error)


def _end(error: BaseException) -> NoReturn:
    if not isinstance(error, EOFError | ConnectionError):  # those only mean that the driver has hung up
        traceback.print_exception(error)
    os._exit(1)
