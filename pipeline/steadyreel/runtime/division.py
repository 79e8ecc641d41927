"""How the nodes' cores, memory and GPUs are divided among workers.

Encoding on the CPU is most of the work, so GPUs never lessen the number of workers: the cores are divided as if there
were none, and as many of those workers as memory allows get a share of a GPU too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from steadyreel.runtime.sizing import CUDA_BYTES, MOST_USEFUL_THREADS, USABLE_SHARE, Demand, Node, Reservation

_MOST_WORKERS_PER_GPU = 8  # each holds a CUDA context on the card, and consumer cards allow 8 NVENC sessions


@dataclass(frozen=True)
class Division:
    each: Reservation
    """What every worker reserves, GPUs apart."""
    workers_per_gpu: int = 0
    only_gpus: bool = False
    """No worker goes without a GPU."""

    def room(self, nodes: Sequence[Node]) -> int:
        """How many workers the nodes hold."""
        return sum(map(sum, map(self._room_on, nodes)))

    def room_on_gpus(self, nodes: Sequence[Node]) -> int:
        return sum(self._room_on(node)[0] for node in nodes)

    def next_reservation(self, nodes: Sequence[Node], wanted: int, on_gpus: int) -> Reservation:
        """For one more of `wanted` workers, of which `on_gpus` have a GPU. Those beyond the room keep its mix."""
        wanted_on_gpus = self.room_on_gpus(nodes) * max(1, wanted / (self.room(nodes) or 1))
        return self._on_gpu if self.only_gpus or on_gpus < int(wanted_on_gpus) else self.each

    def __str__(self) -> str:
        each = self._on_gpu if self.only_gpus else self.each
        return f"{each.cores:g} cores, {each.gpus:g} GPUs and {each.total_bytes / 1e9:.1f} GB"

    @property
    def _on_gpu(self) -> Reservation:
        return replace(self.each, gpus=_round_down(1 / self.workers_per_gpu))

    def _room_on(self, node: Node) -> tuple[int, int]:
        """With a GPU, and without."""
        if not self.workers_per_gpu:
            return 0, self.each.fits_in([node])
        count = self._on_gpu.fits_in([node])
        rest = Node(node.cores - count * self.each.cores, 0, node.memory_bytes - count * self._on_gpu.total_bytes)
        return count, 0 if self.only_gpus else self.each.fits_in([rest])


def divide(demand: Demand, nodes: Sequence[Node], jobs: int, may_grow: bool = False) -> Division:
    """One worker for each core. Where jobs or memory allow fewer, each gets more cores.

    A node's memory is split evenly among its workers. More workers than cores are squeezed in if that was asked for
    and no more nodes may come, but never more than the memory holds.
    """
    nodes = [node._replace(gpus=0) if demand.device == "cpu" else node for node in nodes if node.cores]
    with_gpus = [node for node in nodes if node.gpus]
    only_gpus = demand.device == "cuda" or bool(with_gpus and demand.workers_per_gpu)
    nodes = with_gpus if only_gpus else nodes
    least_bytes = math.ceil(demand.memory_bytes / USABLE_SHARE) + 1
    if not nodes:  # the autoscaler has yet to bring a node, so its size is unknown
        unknown = Reservation(demand.threads or 1, 0, least_bytes, demand.threads or 1)
        return Division(unknown, (demand.workers_per_gpu or _MOST_WORKERS_PER_GPU) if only_gpus else 0, only_gpus)

    least_bytes = max(1, min(least_bytes, int(max(node.memory_bytes for node in nodes)) - CUDA_BYTES * only_gpus))
    nodes = [node for node in nodes if node.memory_bytes >= least_bytes + CUDA_BYTES * only_gpus] or nodes
    per_node = math.ceil(min(jobs, demand.workers or jobs) / len(nodes))
    may_squeeze = (demand.workers and not may_grow) or (only_gpus and demand.workers_per_gpu)

    def most_workers(node: Node) -> float:
        return max(1, min(per_node, node.memory_bytes // least_bytes, math.inf if may_squeeze else node.cores))

    def most_on_gpus(node: Node) -> float:
        """Without displacing a worker, where the memory allows at least one for each GPU that way."""
        if_all = node.memory_bytes // (least_bytes + CUDA_BYTES)
        beside_others = max(node.gpus, (node.memory_bytes - most_workers(node) * least_bytes) // CUDA_BYTES)
        by_memory = max(1, if_all) if only_gpus else min(if_all, beside_others)
        return min(most_workers(node), node.gpus * (demand.workers_per_gpu or _MOST_WORKERS_PER_GPU), by_memory)

    shares = [max(1, int(most_on_gpus(node) // node.gpus)) for node in nodes if most_on_gpus(node)]
    workers_per_gpu = (demand.workers_per_gpu or min(shares)) if shares else 0
    counts, rest = [], []
    for node in nodes:
        on_gpus = min(most_on_gpus(node), node.gpus * workers_per_gpu)
        rest.append(node._replace(memory_bytes=max(least_bytes, node.memory_bytes - on_gpus * CUDA_BYTES)))
        counts.append(on_gpus if only_gpus else most_workers(rest[-1]))
    return Division(_even_share(demand, rest, counts, least_bytes), workers_per_gpu, only_gpus)


def _even_share(demand: Demand, nodes: Sequence[Node], counts: Sequence[float], least_bytes: int) -> Reservation:
    """What lets each node hold its count of workers."""
    if demand.threads:
        share = min(demand.threads, max(node.cores for node in nodes))
    else:
        share = min(MOST_USEFUL_THREADS, *(node.cores / count for node, count in zip(nodes, counts, strict=True)))
    cores = int(share) or _round_down(share)  # Ray takes no fraction above 1
    memory = min(has / max(1, min(node_cores / share, has // least_bytes)) for node_cores, _, has in nodes)
    return Reservation(cores, 0, int(memory), math.ceil(share))


def _round_down(fraction: float) -> float:
    return max(1, math.floor(fraction * 10_000)) / 10_000  # Ray counts in ten-thousandths
