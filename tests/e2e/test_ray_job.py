"""`ray job submit` against a real `ray start --head`."""

import subprocess
import urllib.request

import pytest

from benchmarks.loopback import ray_head
from tests.clips import frame_times, shaky_clip
from tests.scripted import wait_until


@pytest.fixture
def head():
    with ray_head(cores=1, RAY_metrics_report_interval_ms="500") as head:
        yield head


def test_a_submitted_job_stabilizes_a_folder_and_exports_its_counters(head, tmp_path):
    uploads, output = tmp_path / "uploads", tmp_path / "out"
    uploads.mkdir()
    shaky_clip(uploads / "a.mp4", count=30)
    (uploads / "empty.mov").touch()

    command = head.job_command("stabilize", uploads, output, "--render", "always")
    job = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(job.stdout)
    assert job.returncode == 0
    assert "1 stabilized, 1 rejected" in job.stdout
    assert frame_times(output / "videos/a.mp4.mp4") == frame_times(uploads / "a.mp4")

    def frames_exported():
        headers = {"Authorization": f"Bearer {head.token}"}
        with urllib.request.urlopen(urllib.request.Request(head.urls["metrics-export-port"], headers=headers)) as page:
            lines = page.read().decode().splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith("ray_steadyreel_frames_total")]

    wait_until(lambda: frames_exported() == [30], timeout_s=60)
