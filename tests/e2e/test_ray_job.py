"""`ray job submit` against a real `ray start --head`."""

import os
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.loopback import free_port, ray_folder
from tests.clips import frame_times, shaky_clip
from tests.scripted import wait_until

REPOSITORY = Path(__file__).parents[2]
RAY = Path(sys.executable).with_name("ray")


@pytest.fixture
def head(tmp_path):
    """On ports of its own, and stopped without `ray stop`, which would end every Ray on the machine."""
    names = ["port", "dashboard-port", "metrics-export-port", "dashboard-agent-listen-port", "ray-client-server-port"]
    ports = {name: free_port() for name in names} | {"min-worker-port": 0, "max-worker-port": 0}
    options = [f"--{name}={port}" for name, port in ports.items()]
    options += ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000", "--disable-usage-stats", "--block"]
    token = subprocess.check_output([RAY, "get-auth-token", "--generate"], text=True).strip()
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "RAY_metrics_report_interval_ms": "500"}
    log = tmp_path / "head.log"
    with ray_folder() as folder, log.open("w") as file:
        start = psutil.Popen([RAY, "start", "--head", f"--temp-dir={folder}", *options], stdout=file, env=environment)
        try:
            wait_until(lambda: start.poll() is not None or "Ray runtime started" in log.read_text())
            urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
            metrics = urllib.request.Request(urls["metrics-export-port"], headers={"Authorization": f"Bearer {token}"})
            yield SimpleNamespace(dashboard=urls["dashboard-port"], metrics=metrics)
        finally:
            for process in [start, *start.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            start.wait()


def test_a_submitted_job_stabilizes_a_folder_and_exports_its_counters(head, tmp_path):
    uploads, output = tmp_path / "uploads", tmp_path / "out"
    uploads.mkdir()
    shaky_clip(uploads / "a.mp4", count=30)
    (uploads / "empty.mov").touch()

    submit = [RAY, "job", "submit", "--address", head.dashboard, "--working-dir", "."]
    submit += ["--runtime-env", "jobs/runtime-env.yaml", "--", sys.executable, "-m", "jobs.stabilize", uploads, output]
    job = subprocess.run([*submit, "--render", "always"], cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
    print(job.stdout)
    assert job.returncode == 0
    assert "1 stabilized, 1 rejected" in job.stdout
    assert frame_times(output / "videos/a.mp4.mp4") == frame_times(uploads / "a.mp4")

    def frames_exported():
        with urllib.request.urlopen(head.metrics) as page:
            lines = page.read().decode().splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith("ray_steadyreel_frames_total")]

    wait_until(lambda: frames_exported() == [30], timeout_s=60)
