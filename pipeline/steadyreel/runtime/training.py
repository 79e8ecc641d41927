"""Runs one function on a group of Ray Train workers that torch.distributed joins, and again if one of them dies."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

import ray
from ray import train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from steadyreel.errors import SteadyreelError

Job = Callable[[Any], Iterator[Any]]  # takes its torch.device; what it yields is sent to the driver


@dataclass(frozen=True)
class Group:
    workers: int
    threads: int  # for each
    on_gpus: bool


def run_on_group(job: Job, group: Group, attempts: int) -> Iterator[Any]:
    """Yields what the workers' jobs yield, and a line of text for each restart. A job must resume by itself.

    A SteadyreelError would only come again, so it is raised here at once.
    """
    messages = Queue(actor_options={"num_cpus": 0, "label_selector": {"ray.io/node-id": _this_node()}})
    for attempt in range(1, attempts + 1):
        # Off the main thread, Ray Train leaves Ctrl-C alone; on it, it would exit with status 0.
        ended: Future[Exception | None] = Future()
        Thread(target=_fit, args=(job, group, messages, ended), daemon=True).start()
        refusal = None
        while not (ended.done() and messages.empty()):
            with suppress(Empty):
                message = messages.get(timeout=0.2)
                if isinstance(message, SteadyreelError):
                    refusal = message
                else:
                    yield message
        if refusal is not None:
            raise refusal
        if (failure := ended.result()) is None:
            return
        if attempt == attempts:
            raise SteadyreelError(f"training failed {attempts} times; run it again to resume. {failure}") from failure
        yield f"Resuming from the last checkpoint after: {str(failure).strip().splitlines()[-1]}"


def _this_node() -> str:
    return ray.get_runtime_context().get_node_id()


class _Peers(Backend):
    share_cuda_visible_devices = True  # NCCL reaches a node's other GPUs directly only if it sees them


class _PeersConfig(BackendConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _Peers


def _fit(job: Job, group: Group, messages: Queue, ended: Future[Exception | None]) -> None:
    resources = {"CPU": float(group.threads)} | ({"GPU": 1.0} if group.on_gpus else {})
    try:
        # The job keeps its own checkpoints, so nothing of worth lies in Ray Train's storage.
        with tempfile.TemporaryDirectory(prefix="steadyreel-train-") as storage:
            DataParallelTrainer(
                lambda: _work_in_group(job, group, messages),
                backend_config=_PeersConfig(),
                scaling_config=train.ScalingConfig(
                    num_workers=group.workers, use_gpu=group.on_gpus, resources_per_worker=resources
                ),
                run_config=train.RunConfig(storage_path=storage),
            ).fit()
    except Exception as failure:
        ended.set_result(failure)
    else:
        ended.set_result(None)


def _work_in_group(job: Job, group: Group, messages: Queue) -> None:
    import torch  # Ray Train's controller imports this module too, and starts seconds sooner without torch

    torch.set_num_threads(group.threads)
    device = torch.device("cpu")
    if group.on_gpus:
        from ray.train.torch import get_device

        device = get_device()
        torch.cuda.set_device(device)
    with _process_group(group):
        try:
            for message in job(device):
                messages.put(message)
        except SteadyreelError as error:
            messages.put(error)


@contextmanager
def _process_group(group: Group) -> Iterator[None]:
    """Joins the workers on the address that Ray uses. Ray's TorchTrainer would listen on every interface."""
    from torch import distributed

    if group.workers == 1:
        yield
        return
    rank, host = train.get_context().get_world_rank(), ray.util.get_node_ip_address()
    if host.startswith("127."):
        os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    if rank == 0:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        host, port = broadcast_from_rank_zero(listener.getsockname()[:2])
        store = distributed.TCPStore(host, port, group.workers, is_master=True, master_listen_fd=listener.detach())
    else:
        host, port = broadcast_from_rank_zero(None)
        store = distributed.TCPStore(host, port, group.workers)
    backend = "nccl" if group.on_gpus else "gloo"
    distributed.init_process_group(backend, store=store, rank=rank, world_size=group.workers)
    try:
        yield
    finally:
        distributed.destroy_process_group()
