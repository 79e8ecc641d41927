"""How a cluster's cores, memory and GPUs are divided among workers."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from steadyreel.runtime.gpu import Device, DeviceChoice, local_device
from steadyreel.runtime.memory import NeedsMemory, free_memory_bytes

_MOST_USEFUL_THREADS = 16
_USABLE_SHARE = 0.9  # of reserved memory. KubeRay offers a pod's whole limit, and Ray kills workers at 95% of it.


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
    workers_per_gpu: int = 1
    memory_bytes: int = 0
    """The least that a worker is given, where a node has so much."""


@dataclass(frozen=True)
class Resources:
    """What one worker may use."""

    device: Device = "cpu"
    """`cuda`: a GPU that torch can use is set aside for this worker, and is the first that it sees."""
    threads: int = 1
    memory_bytes: float = math.inf

    def affordable_threads(self, peak_bytes: Callable[[int], int]) -> int:
        """The most threads with which a job fits in memory, given the worker's peak for each number of them."""
        for threads in range(self.threads, 0, -1):
            if peak_bytes(threads) <= self.memory_bytes:
                return threads
        raise NeedsMemory(peak_bytes(1))


@dataclass(frozen=True)
class Reservation:
    """What each worker reserves of Ray's resources."""

    cores: float
    gpus: float
    memory_bytes: int
    threads: int

    @property
    def resources(self) -> Resources:
        return Resources("cuda" if self.gpus else "cpu", self.threads, self.memory_bytes * _USABLE_SHARE)

    def fits_in(self, nodes: Sequence[Node]) -> int:
        """How many such workers the nodes hold."""
        needs = (self.cores, self.gpus, self.memory_bytes)
        return sum(int(min(has / need for has, need in zip(node, needs, strict=True) if need) + 1e-6) for node in nodes)


def choose_reservation(demand: Demand, nodes: Sequence[Node], jobs: int, may_grow: bool = False) -> Reservation:
    """One worker for each GPU, or else each core. Where jobs or memory allow fewer, each gets more cores.

    A node's memory is split evenly among its workers. More workers than cores are squeezed in if that was asked for
    and no more nodes may come, but never more than the memory holds.
    """
    on_gpu = demand.device == "cuda" or (demand.device == "auto" and any(node.gpus for node in nodes))
    gpus = _round_down(1 / demand.workers_per_gpu) if on_gpu else 0
    least_memory = math.ceil(demand.memory_bytes / _USABLE_SHARE) + 1
    usable = [node for node in nodes if node.cores and (node.gpus or not on_gpu)]
    if not usable:  # the autoscaler has yet to bring a node, so its size is unknown
        return Reservation(demand.threads or 1, gpus, least_memory, demand.threads or 1)

    least_memory = min(least_memory, int(max(node.memory_bytes for node in usable)))
    usable = [node for node in usable if node.memory_bytes >= least_memory]
    per_node = math.ceil(min(jobs, demand.workers or jobs) / len(usable))

    def cores_each(node: Node) -> float:
        limits = [per_node, node.memory_bytes // least_memory]
        if on_gpu:
            limits.append(node.gpus * demand.workers_per_gpu)
        elif may_grow or not demand.workers:
            limits.append(node.cores)
        return node.cores / max(1, min(limits))

    if demand.threads:
        share = min(demand.threads, max(node.cores for node in usable))
    else:
        share = min(_MOST_USEFUL_THREADS, *map(cores_each, usable))
    cores = int(share) or _round_down(share)  # Ray takes no fraction above 1
    memory = min(has / max(1, min(node_cores / share, has // least_memory)) for node_cores, _, has in usable)
    return Reservation(cores, gpus, int(memory), math.ceil(share))


def this_machine(demand: Demand) -> Resources:
    """What a worker may use that runs alone, without Ray."""
    threads = demand.threads or min(usable_cores(), _MOST_USEFUL_THREADS)
    return Resources(local_device(demand.device), threads, free_memory_bytes())


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no container, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores


def _round_down(fraction: float) -> float:
    return max(1, math.floor(fraction * 10_000)) / 10_000  # Ray counts in ten-thousandths
