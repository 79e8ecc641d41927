"""How a cluster's cores, memory and GPUs are divided among workers."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

_MOST_USEFUL_THREADS = 16


class Node(NamedTuple):
    cores: float
    gpus: float = 0
    memory_bytes: float = math.inf


@dataclass(frozen=True)
class Demand:
    """What a run asks for. None leaves a number to the pool."""

    workers: int | None = None
    threads: int | None = None
    device: Literal["auto", "cpu", "cuda"] = "cpu"
    workers_per_gpu: int = 1
    memory_bytes: int = 0
    """The most that one worker needs."""


@dataclass(frozen=True)
class Resources:
    """What one worker may use."""

    device: Literal["cpu", "cuda"] = "cpu"
    """`cuda`: a GPU is set aside for this worker, and is the first that it sees."""
    threads: int = 1


@dataclass(frozen=True)
class Reservation:
    """What each worker reserves of Ray's resources."""

    cores: float
    gpus: float
    memory_bytes: int

    @property
    def resources(self) -> Resources:
        return Resources("cuda" if self.gpus else "cpu", max(1, int(self.cores)))

    def fits_in(self, nodes: Sequence[Node]) -> int:
        """How many such workers the nodes hold."""
        needs = (self.cores, self.gpus, self.memory_bytes)
        return sum(int(min(has / need for has, need in zip(node, needs, strict=True) if need) + 1e-6) for node in nodes)


def choose_reservation(demand: Demand, nodes: Sequence[Node], jobs: int, may_grow: bool = False) -> Reservation:
    """One worker for each GPU, or else each core. Where jobs or memory allow fewer, each gets more cores.

    A number of workers that the nodes cannot hold is squeezed in, unless more nodes may come.
    """
    must_fit = demand.workers and not may_grow
    on_gpu = demand.device == "cuda" or (demand.device == "auto" and any(node.gpus for node in nodes))
    gpus = _round_down(1 / demand.workers_per_gpu) if on_gpu else 0
    usable = [node for node in nodes if node.cores and (node.gpus or not on_gpu)]
    if not usable:  # the autoscaler has yet to bring a node, so its size is unknown
        return Reservation(demand.threads or 1, gpus, demand.memory_bytes)

    wanted = min(jobs, demand.workers or jobs)
    per_node = math.ceil(wanted / len(usable))
    memory = min(demand.memory_bytes, max(node.memory_bytes for node in usable))
    if must_fit:
        memory = min(memory, min(node.memory_bytes for node in usable) / per_node)
    if demand.threads:
        return Reservation(min(demand.threads, max(node.cores for node in usable)), gpus, int(memory))

    def cores_each(node: Node) -> float:
        limits = [per_node, node.memory_bytes // memory if memory else per_node]
        if on_gpu:
            limits.append(node.gpus * demand.workers_per_gpu)
        elif not must_fit:
            limits.append(node.cores)
        return node.cores / max(1, min(limits))

    cores = min(_MOST_USEFUL_THREADS, *map(cores_each, usable))
    return Reservation(int(cores) or _round_down(cores), gpus, int(memory))


def this_machine(demand: Demand) -> Resources:
    """What a worker may use that runs alone, without Ray."""
    has_gpu = Path("/dev/nvidiactl").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    on_gpu = demand.device == "cuda" or (demand.device == "auto" and has_gpu)
    return Resources("cuda" if on_gpu else "cpu", demand.threads or min(usable_cores(), _MOST_USEFUL_THREADS))


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no container, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores


def _round_down(fraction: float) -> float:
    return max(1, math.floor(fraction * 10_000)) / 10_000  # Ray counts in ten-thousandths
