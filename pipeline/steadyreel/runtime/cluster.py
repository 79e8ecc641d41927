"""Join a Ray cluster, or start a private one that talks to this machine only."""

import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private import services
from ray._private.node import Node

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime.scratch import Scratch
from steadyreel.runtime.signals import keeping_sigterm_handler
from steadyreel.runtime.sizing import usable_cores

_PRIVATE_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
}
# The raylet insists on two agents and dies with them. Programs that wait for it to hang up start in no time.
_IDLE_AGENTS = [
    *(f'--{agent}_agent_command=sh -c "read line"' for agent in ("dashboard", "runtime_env")),
    *(f"--{agent}_agent_port=-1" for agent in ("metrics", "runtime_env")),
    *("--metrics_export_port=-1", "--dashboard_agent_listen_port=-1"),
]
_LONGEST_START_S = 30
_OBJECT_STORE_BYTES = 256 << 20  # videos travel as files, so the store holds next to nothing
_LONGEST_SOCKET_FOLDER = 16  # Ray's socket paths add 90 bytes to it, and may have 107


@contextmanager
def ray_cluster(address: str | None = None, *, runtime_envs: bool = True, **resources: Any) -> Iterator[bool]:
    """Be connected to Ray. Yields whether the cluster is private: started here, and stopped on the way out.

    A connection that the caller already has is kept. Otherwise the cluster at `address` or RAY_ADDRESS is joined, and
    never one that merely runs on this machine. A private cluster starts a second sooner without `runtime_envs`, and
    `resources`, such as `num_gpus`, override what it finds on the machine.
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
            options |= _private_options(cleanup.enter_context(closing(scratch)).path) | resources
        cleanup.callback(ray.shutdown)
        try:
            with keeping_sigterm_handler(), _lean_and_confined(runtime_envs) if is_private else nullcontext():
                ray.init(address, **options)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise SteadyreelError(f"cannot join the Ray cluster at {address}: {error}") from error
        yield is_private


def _private_options(folder: Path) -> dict[str, Any]:
    cores = usable_cores()
    return {
        "_temp_dir": str(folder),
        "_system_config": {"enable_metrics_collection": False},
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "num_cpus": cores if cores != os.cpu_count() else None,
    }


@contextmanager
def _lean_and_confined(runtime_envs: bool) -> Iterator[None]:
    """Changes what `ray.init` starts, where it has no option for that."""
    start_ray_processes, start_ray_process = Node.start_ray_processes, services.start_ray_process

    def start_and_await(node: Node) -> None:
        start_ray_processes(node)
        deadline = time.monotonic() + _LONGEST_START_S
        while not node.get_gcs_client().get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)  # Ray itself looks once a second

    def start_without_agents(command: list[str], process_type: str, **options: Any) -> Any:
        return start_ray_process(command + _IDLE_AGENTS * (process_type == "raylet"), process_type, **options)

    with ExitStack() as changes:
        # The API server asks the cloud metadata addresses which cloud it is on, even with statistics and the dashboard
        # off. Leaving it out needs no change to HOME or to any AWS setting, so workers keep the user's credentials.
        changes.enter_context(mock.patch.object(Node, "start_api_server"))
        changes.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        changes.enter_context(_environment(_PRIVATE_ENVIRONMENT))
        # The rest saves time: no autoscaler, and a node agent without its web server and its polling.
        changes.enter_context(mock.patch.object(Node, "start_monitor"))
        changes.enter_context(mock.patch.object(Node, "start_ray_processes", start_and_await))
        changes.enter_context(mock.patch("ray._private.utils.get_dashboard_dependency_error", ImportError))
        changes.enter_context(mock.patch.object(Node, "start_log_monitor"))
        changes.enter_context(mock.patch("ray._private.worker.listen_error_messages"))
        # Under `uv run`, Ray would copy the working folder, videos and all, and install everything again.
        changes.enter_context(mock.patch("ray._private.worker._maybe_modify_runtime_env", lambda asked, _: asked))
        if not runtime_envs:
            changes.enter_context(mock.patch.object(services, "start_ray_process", start_without_agents))
        yield


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
