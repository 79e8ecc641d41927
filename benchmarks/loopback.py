"""Ray clusters and S3 servers that live on this machine and reach nothing else, for tests and benchmarks."""

import logging
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import psutil

_REPOSITORY = Path(__file__).resolve().parents[1]
_RAY = Path(sys.executable).with_name("ray")
_PORTS = iter(random.Random().sample(range(20_000, 32_000), 12_000))  # above Ray's workers', and below the kernel's


def confine_to_this_machine(home: Path) -> None:
    """Set up this process and its children. Call it before Ray or botocore is imported."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
        del os.environ[name]
    # A head that finds this file takes itself for a launched cluster, and does not ask which cloud it is on.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.update(
        HOME=str(home),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="disabled:",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="loopback-key-id",
        AWS_SECRET_ACCESS_KEY="loopback-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
        # Chosen now, so that workers which start before the server know it, and no request can go to AWS.
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
        PYTHONPATH=os.pathsep.join(filter(None, [str(_REPOSITORY), os.environ.get("PYTHONPATH")])),
    )


@contextmanager
def s3_server() -> Iterator[str]:
    """moto's server, at the endpoint that `confine_to_this_machine` chose."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    server = ThreadedMotoServer("127.0.0.1", int(endpoint.rpartition(":")[2]), verbose=False)
    server.start()
    try:
        yield endpoint
    finally:
        server.stop()


@contextmanager
def seaweedfs_server(weed: Path, folder: Path) -> Iterator[str]:
    """SeaweedFS in moto's place. It takes its keys from the AWS variables, and checks signatures."""
    from steadyreel.store import s3

    endpoint = os.environ["AWS_ENDPOINT_URL"]
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    ports |= {"s3.port": int(endpoint.rpartition(":")[2]), "s3.port.iceberg": 0}
    options = ["-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", f"-dir={folder}"]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=64", *(f"-{name}={port}" for name, port in ports.items())]
    with subprocess.Popen([weed, "server", *options], cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_listening(ports["s3.port"]):
                time.sleep(0.2)
            s3.filesystem().ls("")
            yield endpoint
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def ray_nodes(head_cores: int) -> Iterator[Any]:
    """A ray.cluster_utils.Cluster: Ray's own way to have several nodes on one machine. It needs a process to itself."""
    from ray.cluster_utils import Cluster

    with ray_folder() as folder, mock.patch.dict(os.environ, RAY_TMPDIR=folder):
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": head_cores, "include_dashboard": False})
        try:
            yield cluster
        finally:
            cluster.shutdown()


@dataclass(frozen=True)
class RayHead:
    urls: dict[str, str]  # by the name of the port's flag
    token: str

    def job_command(self, stage: str, *arguments: str | Path) -> list[str | Path]:
        """As docs/cluster.md submits it."""
        submit = [_RAY, "job", "submit", "--address", self.urls["dashboard-port"], "--working-dir", _REPOSITORY]
        environment = ["--runtime-env", _REPOSITORY / "jobs/runtime-env.yaml"]
        return [*submit, *environment, "--", sys.executable, "-m", f"jobs.{stage}", *arguments]


@contextmanager
def ray_head(cores: int, **variables: str) -> Iterator[RayHead]:
    """`ray start --head` on ports of its own, and stopped without `ray stop`, which would end every Ray here."""
    names = ["port", "dashboard-port", "metrics-export-port", "dashboard-agent-listen-port", "ray-client-server-port"]
    ports = {name: free_port() for name in names} | {"min-worker-port": 0, "max-worker-port": 0}
    options = [f"--{name}={port}" for name, port in ports.items()]
    options += [f"--num-cpus={cores}", "--num-gpus=0", "--object-store-memory=100000000", "--disable-usage-stats"]
    token = subprocess.check_output([_RAY, "get-auth-token", "--generate"], text=True).strip()
    environment = os.environ | {"PYTHONUNBUFFERED": "1"} | variables
    with ray_folder() as folder, (log := Path(folder, "head.log")).open("w") as file:
        command = [_RAY, "start", "--head", "--block", f"--temp-dir={folder}", *options]
        start = psutil.Popen(command, stdout=file, stderr=file, env=environment)
        try:
            while "Ray runtime started" not in log.read_text():
                if start.poll() is not None:
                    raise RuntimeError(f"Ray's head did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield RayHead({name: f"http://127.0.0.1:{port}" for name, port in ports.items()}, token)
        finally:
            for process in [start, *start.children(recursive=True)] if start.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            start.wait()


def ray_folder() -> TemporaryDirectory:
    """Keeps a Ray apart from the others on this machine. Its sockets need a short path."""
    return TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)


def free_port() -> int:
    """One that stays free until it is used, which a port that the kernel chose need not: any connection can take it."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]
