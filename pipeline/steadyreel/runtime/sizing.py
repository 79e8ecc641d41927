"""What nodes have, what a run asks for, and what one worker gets."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from steadyreel.runtime.gpu import Device, DeviceChoice, local_device
from steadyreel.runtime.memory import NeedsMemory, free_memory_bytes

MOST_USEFUL_THREADS = 16
CUDA_BYTES = 2_000_000_000  # of the host's memory, for each worker on a GPU: an allowance, not a measurement
USABLE_SHARE = 0.9  # of reserved memory. KubeRay offers a pod's whole limit, and Ray kills workers at 95% of it.


class Node(NamedTuple):
    cores: float
    gpus: float
    memory_bytes: float


@dataclass(frozen=True)
class Demand:
    """What a run asks for. None leaves a number to the pool."""

    workers: int | None = None
    threads: int | None = None
    device: DeviceChoice = "cpu"
    workers_per_gpu: int | None = None
    memory_bytes: int = 0
    """The least that a worker is given, where a node has so much."""


@dataclass(frozen=True)
class Resources:
    """What one worker may use."""

    device: Device = "cpu"
    """`cuda`: a GPU that torch can use is set aside for this worker, and is the first that it sees."""
    threads: int = 1
    memory_bytes: float = math.inf

    def affordable_threads(self, peak_bytes: Callable[[int], int], spare_threads: int = 0) -> int:
        """The most threads with which a job fits in memory, given the worker's peak for each number of them."""
        for threads in range(self.threads + spare_threads, 0, -1):
            if peak_bytes(threads) <= self.memory_bytes:
                return threads
        raise NeedsMemory(peak_bytes(1))


@dataclass(frozen=True)
class Reservation:
    """What a worker reserves."""

    cores: float
    gpus: float
    memory_bytes: int
    """For its jobs."""
    threads: int

    @property
    def total_bytes(self) -> int:
        return self.memory_bytes + (CUDA_BYTES if self.gpus else 0)

    @property
    def resources(self) -> Resources:
        return Resources("cuda" if self.gpus else "cpu", self.threads, self.memory_bytes * USABLE_SHARE)

    def fits_in(self, nodes: Sequence[Node]) -> int:
        """How many such workers the nodes hold."""
        needs = (self.cores, self.gpus, self.total_bytes)
        return sum(int(min(has / need for has, need in zip(node, needs, strict=True) if need) + 1e-6) for node in nodes)


def this_machine(demand: Demand) -> Resources:
    """What a worker may use that runs alone, in this process."""
    threads = demand.threads or min(usable_cores(), MOST_USEFUL_THREADS)
    device = local_device(demand.device)
    return Resources(device, threads, free_memory_bytes() - (CUDA_BYTES if device == "cuda" else 0))


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no container, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores
