"""Workers as plain processes. test_pool.py has all that they share with Ray's."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from steadyreel.runtime.pool import launch
from steadyreel.runtime.pool.local_host import LocalHost
from steadyreel.runtime.sizing import Node
from tests.scripted import Night, ScriptedWorker

SCRIPT_WITHOUT_A_GUARD = """
import gc, os, sys, threading, psutil
from tests.scripted import Night, wait_until

print("ran")
night = Night(sys.argv[1], f"{sys.argv[1]}/diary", quiet=True)
night.upload({"a.mp4": "x", "b.mp4": "x"})
os.chdir(sys.argv[1])
before = dict(os.environ), gc.get_freeze_count()
assert night.run().counts == {"stabilized": 2}
assert (dict(os.environ), gc.get_freeze_count()) == before and "ray" not in sys.modules
assert psutil.Process().children() == []
wait_until(lambda: threading.active_count() == 1, timeout_s=10)
"""


@pytest.fixture
def night(local_host, tmp_path):
    return Night(tmp_path, tmp_path / "diary")


def test_a_callers_script_runs_once_and_is_left_as_it_was(tmp_path):
    script = tmp_path / "scripts/night.py"
    script.parent.mkdir()
    script.write_text(SCRIPT_WITHOUT_A_GUARD)
    (tmp_path / "psutil.py").write_text("raise SystemExit('imported from the working folder')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    ran = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True, env=environment)
    assert (ran.stdout, ran.stderr, ran.returncode) == ("ran\n", "", 0)


def test_a_frozen_worker_is_killed_and_replaced(night):
    night.upload({"a.mp4": "freeze-once"})
    assert night.run(stall_seconds=1).counts == {"stabilized": 1}
    assert [psutil.pid_exists(entry["pid"]) for entry in night.diary.entries("work")] == [False, False]


def test_the_run_outlives_its_fork_server(night, monkeypatch):
    start = LocalHost.start

    def start_without_a_server(host, reservation):
        if night.diary.names():
            host._server.kill()
            host._server.wait()
        return start(host, reservation)

    monkeypatch.setattr(LocalHost, "start", start_without_a_server)
    night.upload({"a.mp4": "crash-once"})
    assert night.run().counts == {"stabilized": 1}


def test_a_worker_is_ended_before_the_machine_runs_out_of_memory(night, monkeypatch):
    night.upload({"a.mp4": "hang"})
    monkeypatch.setattr(
        "steadyreel.runtime.pool.local_host.free_memory_bytes", lambda: 0 if night.diary.names() else 8e9
    )
    assert night.run(attempts=1).reason_codes == {"out_of_memory": 1}


@pytest.mark.parametrize(("sizes", "spare"), [([9] * 5, [0, 0, 0, 1, 1]), ([90, 9, 9, 9], [1, 0, 1, 1])])
def test_the_files_that_end_a_run_take_up_the_idle_cores(night, sizes, spare):
    night.upload({f"{number}.mp4": "x" * size for number, size in enumerate(sizes)})
    night.run()
    work = sorted(night.diary.entries("work"), key=lambda entry: entry["name"])
    assert [entry["spare_threads"] for entry in work] == spare


def pretend_gpus(monkeypatch, names):
    def nodes(host):
        host._gpus = names
        return [Node(3, len(names), 10e9)]

    monkeypatch.setattr(LocalHost, "nodes", nodes)


def test_workers_share_out_the_gpus_and_the_rest_see_none(night, monkeypatch):
    pretend_gpus(monkeypatch, ["GPU-a", "GPU-b"])
    night.upload({f"{number}.mp4": "meet 3" for number in range(3)})
    night.run()
    loads = sorted((load["gpu"], load["device"]) for load in night.diary.entries("load"))
    assert loads == [("", "cpu"), ("GPU-a", "cuda"), ("GPU-b", "cuda")]


class CrashesOnAGpu(ScriptedWorker):
    def __init__(self, *arguments):
        if arguments[-1].device == "cuda":
            os.kill(os.getpid(), signal.SIGKILL)
        super().__init__(*arguments)


def test_a_gpu_that_crashes_every_worker_is_given_up(night, monkeypatch):
    monkeypatch.setattr("tests.scripted.ScriptedWorker", CrashesOnAGpu)
    pretend_gpus(monkeypatch, ["0"])
    night.upload({"a.mp4": "x"})
    assert night.run(device="cuda").status == "stopped"
    summary = night.run()
    assert summary.counts == {"stabilized": 1}
    assert [warning.partition(",")[0] for warning in summary.warnings] == ["new workers take no GPU"]


def test_a_driver_without_a_usable_gpu_leaves_the_work_to_the_cpu(night, monkeypatch):
    monkeypatch.setattr("steadyreel.runtime.gpu.has_driver", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    night.upload({"a.mp4": "x"})
    night.run()
    assert [load["device"] for load in night.diary.entries("load")] == ["cpu"]


def test_a_large_corpus_goes_to_ray(shared_ray, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ray.is_initialized", lambda: False)
        launchers = [launch.Launcher(None, []) for _ in range(2)]
    for launcher, size_bytes, kind in zip(launchers, (1e8, 1e12), ("LocalHost", "RayHost"), strict=True):
        with launcher.host(jobs=10, size_bytes=size_bytes, wants_gpus=False) as host:
            assert type(host).__name__ == kind
