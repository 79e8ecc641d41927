"""Join a Ray cluster, or start a private one that talks to this machine only."""

import logging
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from unittest import mock

import ray

from steadyreel.errors import SteadyreelError
from steadyreel.runtime.scratch import Scratch

_PRIVATE_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
}
_OBJECT_STORE_BYTES = 256 << 20  # videos travel as files, so the store holds next to nothing
_LONGEST_SOCKET_FOLDER = 16  # Ray's socket paths add 90 bytes to it, and may have 107


@contextmanager
def ray_cluster(address: str | None = None, *, worker_logs: bool = False, **resources: Any) -> Iterator[bool]:
    """Be connected to Ray. Yields whether the cluster is private: started here, and stopped on the way out.

    A connection that the caller already has is kept. Otherwise the cluster at `address` or RAY_ADDRESS is joined, and
    never one that merely runs on this machine. `worker_logs` shows what workers print. `resources`, such as `num_gpus`,
    override what a private cluster finds on the machine.
    """
    if ray.is_initialized():
        yield False
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as cleanup:
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": worker_logs}
        if address == "local":
            temporary = tempfile.gettempdir()
            scratch = Scratch(temporary if len(temporary) <= _LONGEST_SOCKET_FOLDER else "/tmp")
            options |= {"_temp_dir": str(cleanup.enter_context(closing(scratch)).path)}
            options |= {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES, **resources}
            cleanup.enter_context(_confined(worker_logs))
        cleanup.callback(ray.shutdown)
        try:
            with _keeping_sigterm_handler():
                ray.init(address, **options)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise SteadyreelError(f"cannot join the Ray cluster at {address}: {error}") from error
        yield address == "local"


@contextmanager
def _confined(worker_logs: bool) -> Iterator[None]:
    # Ray's API server asks the cloud metadata addresses which cloud it is on, even with statistics and the dashboard
    # off. ray.init has no switch for it, nor for two more processes that one machine has no use for. Leaving them out
    # needs no change to HOME or to any AWS setting, so workers keep the user's credentials.
    unwanted = ["start_api_server", "start_monitor", *([] if worker_logs else ["start_log_monitor"])]
    with (
        mock.patch.multiple("ray._private.node.Node", **dict.fromkeys(unwanted, mock.DEFAULT)),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        _environment(_PRIVATE_ENVIRONMENT),
    ):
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


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
