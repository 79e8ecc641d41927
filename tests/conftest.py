"""Confines Ray and botocore to this machine before anything imports them, and holds the shared fixtures."""

import atexit
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from benchmarks.loopback import confine_to_this_machine, s3_server

_FILES_THAT_START_RAY = ("test_cluster.py", "test_fault_drill.py", "test_faults.py", "test_ray_job.py")

_home = tempfile.mkdtemp(prefix="steadyreel-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
confine_to_this_machine(Path(_home))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start Ray take turns in one process, so that no two Rays start at once on two cores."""
    for item in items:
        shares_ray = "shared_ray" in item.fixturenames or "shared_ray" in item.name
        if shares_ray or item.path.name in _FILES_THAT_START_RAY:
            item.add_marker(pytest.mark.xdist_group("ray"))


@pytest.fixture(scope="session")
def shared_ray():
    """One private Ray for the whole run, which declares two cores and no GPU."""
    from steadyreel.runtime.cluster import ray_cluster

    with ray_cluster(num_cpus=2, num_gpus=0):
        yield


@pytest.fixture
def local_host(monkeypatch):
    """Runs use plain processes on two cores and 8 GB, although `shared_ray` may be connected."""
    if "ray" in sys.modules:
        monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("steadyreel.runtime.pool.local_host.usable_cores", lambda: 2)
    monkeypatch.setattr("steadyreel.runtime.pool.local_host.free_memory_bytes", lambda: 8e9)


@pytest.fixture(params=["local_host", "shared_ray"])
def any_host(request):
    request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint):
    """The URL of a new, empty bucket."""
    from steadyreel.store import s3

    name = f"test-{uuid.uuid4().hex}"
    s3.filesystem().mkdir(name)
    return f"s3://{name}"


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    """An empty Place. The test runs once on disk and once on S3."""
    from steadyreel.store.places import Place

    return Place.of(tmp_path if request.param == "local" else request.getfixturevalue("bucket"))
