"""`steadyreel stabilize`, with a worker that sets off a fault in the middle of chosen videos.

    python -m benchmarks.fault_drill.saboteur BOARD INPUT OUTPUT [FLAGS]

BOARD is a folder. orders/VIDEO names the fault for that video, and moves to fired/ when it is set off. A fault that
must come from outside the worker is left to the drill, which answers in done/.
"""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

from steadyreel.cli.main import main
from steadyreel.corpus.contract import Outcome, Resources, Stage, Task, Worker
from steadyreel.corpus.engine import run_corpus

POISON = "poison.mp4"
_ANYONE = "anyone-on-the-second-node"


class Saboteur:
    def __init__(self, board: Path, make_worker: Callable[[Resources], Worker], resources: Resources) -> None:
        self._board = board
        self._worker = make_worker(resources)

    def __call__(self, task: Task) -> Outcome:
        is_armed = True

        def progress(share: float | None = None) -> None:
            nonlocal is_armed
            task.progress(share)
            if is_armed and share is not None and share > 0.5:  # the output is half written
                is_armed = False
                self._set_off(task)

        return self._worker(replace(task, progress=progress))

    def _set_off(self, task: Task) -> None:
        match "killed actor" if task.name == POISON else self._claim(task.name):
            case None:
                pass
            case "killed actor":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(3600)
            case "frozen process":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "GPU error":
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            case "full disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case _:
                while not (self._board / "done" / task.name).exists():
                    task.progress()
                    time.sleep(0.05)

    def _claim(self, video: str) -> str | None:
        import ray  # not before the drill has confined it

        orders = self._board / "orders"
        is_on_second_node = ray.get_runtime_context().get_node_id() == (self._board / "second-node").read_text()
        for order in (orders / video, *([orders / _ANYONE] if is_on_second_node else [])):
            if order.exists():
                kind = order.read_text()
                if kind == "lost node" and not is_on_second_node:
                    order.rename(orders / _ANYONE)
                    return None
                order.rename(self._board / "fired" / video)
                return kind
        return None


if __name__ == "__main__":

    def run_sabotaged(stage: Stage, *others: object) -> object:
        return run_corpus(replace(stage, make_worker=partial(Saboteur, Path(sys.argv[1]), stage.make_worker)), *others)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore Ctrl-C
    with mock.patch("steadyreel.stages.stabilize.run.run_corpus", run_sabotaged):
        sys.exit(main(["stabilize", *sys.argv[2:]]))
