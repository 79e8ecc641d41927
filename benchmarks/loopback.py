"""Ray clusters and S3 servers that live on this machine and reach nothing else, for tests and benchmarks."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_REPOSITORY = Path(__file__).resolve().parents[1]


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


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
