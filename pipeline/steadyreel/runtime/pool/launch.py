"""Chooses where a run's workers live: on the cluster that is named, on a private Ray, or in plain processes."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from steadyreel.runtime.pool.host import Host
from steadyreel.runtime.pool.local_host import LocalHost
from steadyreel.runtime.sizing import usable_cores

# For each core, some 20 minutes of work, beside which Ray's seconds do not count.
_LARGE_BYTES, _LARGE_JOBS = 1e9, 1000


class Launcher:
    """Make it before planning: with no cluster in sight, the workers' imports begin at once."""

    def __init__(self, ray_address: str | None, modules: Sequence[str]) -> None:
        self._ray_address = ray_address
        is_connected = (ray := sys.modules.get("ray")) and ray.is_initialized()
        names_ray = ray_address or os.environ.get("RAY_ADDRESS") or is_connected
        self._local = None if names_ray else LocalHost(modules)

    @contextmanager
    def host(self, jobs: int, size_bytes: int, wants_gpus: bool) -> Iterator[Host]:
        if self._local and max(jobs / _LARGE_JOBS, size_bytes / _LARGE_BYTES) < usable_cores():
            with closing(self._local):
                if wants_gpus:
                    self._local.find_gpus()
                yield self._local
            return
        self.close()
        from steadyreel.runtime.cluster import ray_cluster
        from steadyreel.runtime.pool.ray_host import RayHost

        with ray_cluster(self._ray_address) as is_private:
            yield RayHost(wants_gpus, may_grow=not is_private)

    def close(self) -> None:
        if self._local:
            self._local.close()
