"""The private Ray."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import ray

from tests.scripted import Diary, Night

RUN_ON_TWO_GPUS = """
import sys
from steadyreel.runtime import gpu
from steadyreel.runtime.cluster import ray_cluster
from tests.scripted import Night

with ray_cluster(num_cpus=4, num_gpus=2, _memory=32e9):
    for name, torch_sees_them, workers in (("cpu-build", False, 1), ("cuda-build", True, 4)):
        gpu.has_gpu = lambda: torch_sees_them
        night = Night(f"{sys.argv[1]}/{name}", f"{sys.argv[1]}/{name}.diary")
        night.upload({f"{number}.mp4": f"meet {workers}" for number in range(2 * workers - 1)})
        night.run()
assert "torch" not in sys.modules
"""
RAISE_LOOPBACK_AND_RUN = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
os.execvp(sys.argv[1], sys.argv[1:])
"""
IMPORT_AND_COMPARE = """
import gc, logging, os, signal, sys, threading

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    collector = gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()
    return dict(os.environ), handlers, collector, logging.root.handlers[:], sys.path[:], threading.active_count()

before = state()
import steadyreel
steadyreel.stabilize
assert state() == before
"""
WITHOUT_A_NETWORK = ["unshare", "--net", "--map-root-user", sys.executable, "-c", RAISE_LOOPBACK_AND_RUN]


def test_actors_share_out_the_gpus_that_torch_can_use_and_see_no_others(tmp_path):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"}
    subprocess.run([sys.executable, "-c", RUN_ON_TWO_GPUS, tmp_path], check=True, env=environment)

    def loads(name):
        entries = Diary(tmp_path / f"{name}.diary").entries("load")
        return sorted((load["gpu"], load["device"], load["threads"]) for load in entries)

    assert loads("cpu-build") == [("", "cpu", 4)]
    assert loads("cuda-build") == [("0", "cuda", 1), ("0", "cuda", 1), ("1", "cuda", 1), ("1", "cuda", 1)]


def test_ray_still_has_the_private_names_that_keep_it_off_the_network():
    """The traced test below shows that they work, where it can run."""
    for module, use in {
        ray._private.node: "self.start_api_server(",
        ray._private.services: "ray_constants.ENABLE_RAY_CLUSTER",
        ray._private.worker: "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    }.items():
        assert use in inspect.getsource(module)


def test_no_other_user_can_enter_a_private_rays_folders(shared_ray):
    session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
    [ours] = [folder for folder in session.parents if folder.name.startswith("steadyreel-")]
    assert ours.stat().st_mode & 0o777 == 0o700


def test_importing_steadyreel_changes_nothing_in_the_process():
    subprocess.run([sys.executable, "-c", IMPORT_AND_COMPARE], check=True)


def test_a_private_ray_reaches_only_loopback_and_its_workers_keep_the_users_settings(tmp_path):
    traced = [*WITHOUT_A_NETWORK, "strace", "-f", "--seccomp-bpf", "-e", "connect,bind", "-o", tmp_path / "trace"]
    if not shutil.which("unshare") or subprocess.run([*traced, "true"], capture_output=True).returncode:
        pytest.skip("needs strace, and a network namespace in which the tests' own confinement can be dropped")
    night = Night(tmp_path, tmp_path / "diary")
    night.upload({"a.mp4": "plod 1"})
    users_own = {"PATH": os.environ["PATH"], "PYTHONPATH": os.environ["PYTHONPATH"], "HOME": str(tmp_path)}
    subprocess.run(
        [*traced, *night.command(ray_address="local")], check=True, env=users_own | {"AWS_PROFILE": "uploads"}
    )

    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', trace))
    assert "127.0.0.1" in addresses <= {"127.0.0.1", "::1"}
    assert "htons(53)" not in trace
    (load,) = night.diary.entries("load")
    assert (load["home"], load["aws"]) == (str(tmp_path), ["AWS_PROFILE"])


def test_an_address_of_the_wrong_kind_is_a_wrong_call(tmp_path):
    command = [sys.executable, "-m", "steadyreel", "evaluate", tmp_path, tmp_path / "out", "--ray-address", "head"]
    (tmp_path / "a.mp4").touch()
    call = subprocess.run(command, capture_output=True, text=True)
    assert call.returncode == 2
    assert "HOST:PORT" in call.stderr
