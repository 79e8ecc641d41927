"""Join a Ray cluster, or start a private one that talks to this machine only."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import ray

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime import gpu
from steadyreel.runtime.memory import free_memory_bytes
from steadyreel.runtime.scratch import Scratch
from steadyreel.runtime.signals import keeping_sigterm_handler
from steadyreel.runtime.sizing import Node, usable_cores

_PRIVATE_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
}
_LONGEST_PROBE_S = 60
_RAYS_OWN_BYTES = 500 << 20  # its servers, agents and idle processes
_OBJECT_STORE_BYTES = 256 << 20  # videos travel as files, so the store holds next to nothing
_LONGEST_SOCKET_FOLDER = 14  # Ray's socket paths add 92 bytes to it, and may have 107


@contextmanager
def ray_cluster(address: str | None = None, **resources: Any) -> Iterator[bool]:
    """Be connected to Ray. Yields whether the cluster is private: started here, and stopped on the way out.

    A connection that the caller already has is kept. Otherwise the cluster at `address` or RAY_ADDRESS is joined, and
    never one that merely runs on this machine. `resources`, such as `num_gpus`, override what a private cluster finds.
    """
    if ray.is_initialized():
        yield False
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if not re.fullmatch(r"local|auto|[^/\s]+:\d+", address):
        raise UsageError("--ray-address and RAY_ADDRESS take HOST:PORT, auto or local; use `ray job submit` for a URL")
    is_private = address == "local"
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as cleanup:
        if is_private:
            temporary = tempfile.gettempdir()
            scratch = Scratch(temporary if len(temporary) <= _LONGEST_SOCKET_FOLDER else "/tmp")
            # Ray lets everyone write to its folder, so that lies inside one that only this user can enter.
            options |= _private_options(cleanup.enter_context(closing(scratch)).path / "r") | resources
        cleanup.callback(ray.shutdown)
        try:
            with keeping_sigterm_handler(), _confined() if is_private else nullcontext():
                ray.init(address, **options)
        except Exception as error:  # Ray raises a bare Exception when a busy machine starts it too slowly
            what = "start Ray on this machine" if is_private else f"join the Ray cluster at {address}"
            raise SteadyreelError(f"cannot {what}: {error}") from error
        yield is_private


class ClusterView:
    """The nodes that are alive. Ray counts cards that a CPU build of torch cannot use, so each node is asked once."""

    def __init__(self, wants_gpus: bool) -> None:
        self._wants_gpus = wants_gpus
        self._has_gpu: dict[str, bool] = {}

    def nodes(self) -> list[Node]:
        totals = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        if self._wants_gpus:
            self._ask([node for node, has in totals.items() if has.get("GPU") and node not in self._has_gpu])
        return sorted(
            Node(has.get("CPU", 0), has["GPU"] if self._has_gpu.get(node) else 0, has.get("memory", 0))
            for node, has in totals.items()
        )

    def _ask(self, nodes: list[str]) -> None:
        probe = ray.remote(num_cpus=0, max_calls=1)(gpu.has_gpu)
        answers = {node: probe.options(label_selector={"ray.io/node-id": node}).remote() for node in nodes}
        for node, answer in answers.items():
            with suppress(ray.exceptions.RayError):  # the node is leaving; if it stays, it is asked again
                self._has_gpu[node] = ray.get(answer, timeout=_LONGEST_PROBE_S)


def _private_options(folder: Path) -> dict[str, Any]:
    cores = usable_cores()
    return {
        "_temp_dir": str(folder),
        "_system_config": {"enable_metrics_collection": False},
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_memory": max(free_memory_bytes() - _RAYS_OWN_BYTES, _RAYS_OWN_BYTES),
        "num_cpus": cores if cores != os.cpu_count() else None,
    }


@contextmanager
def _confined() -> Iterator[None]:
    """Keeps the Ray that starts inside off the network. `ray.init` has no options for this."""
    with (
        _environment(_PRIVATE_ENVIRONMENT),
        # The API server asks the cloud metadata addresses which cloud it is on, even with statistics and the dashboard
        # off. Leaving it out needs no change to HOME or to any AWS setting, so workers keep the user's credentials.
        mock.patch("ray._private.node.Node.start_api_server"),
        # This process read the variable that keeps Ray on loopback when it imported Ray.
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Under `uv run`, Ray would copy the working folder, videos and all, and download every package again.
        mock.patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """`mock.patch.dict` would also undo what Ray sets meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
