"""One worker of a training group: takes its device, joins its peers and runs the job."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import ray
import torch
from ray import train
from ray.train.collective import broadcast_from_rank_zero
from ray.util.queue import Queue
from torch import distributed

from steadyreel.errors import SteadyreelError
from steadyreel.runtime.training import Group, Job


def work_in_group(job: Job, group: Group, messages: Queue) -> None:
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
