"""The private Ray. Each test starts one in a process of its own."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.scripted import Diary, Night

RUN_ON_TWO_GPUS = """
import sys
from steadyreel.runtime.cluster import ray_cluster
from tests.scripted import Night

with ray_cluster(num_cpus=4, num_gpus=2):
    for per_gpu in (1, 2):
        night = Night(sys.argv[1], f"{sys.argv[1]}/diary-{per_gpu}")
        night.upload({f"{number}.mp4": f"meet {2 * per_gpu}" for number in range(8)})
        night.run(workers_per_gpu=per_gpu)
assert "torch" not in sys.modules
"""
RAISE_LOOPBACK_AND_RUN = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
os.execvp(sys.argv[1], sys.argv[1:])
"""
WITHOUT_A_NETWORK = ["unshare", "--net", "--map-root-user", sys.executable, "-c", RAISE_LOOPBACK_AND_RUN]


def test_each_actor_gets_its_own_gpu_and_loads_once(tmp_path):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"}
    subprocess.run([sys.executable, "-c", RUN_ON_TWO_GPUS, tmp_path], check=True, env=environment)

    def loads(per_gpu):
        entries = Diary(tmp_path / f"diary-{per_gpu}").entries("load")
        return sorted((load["gpu"], load["device"], load["threads"]) for load in entries)

    assert loads(per_gpu=1) == [("0", "cuda", 2), ("1", "cuda", 2)]
    assert loads(per_gpu=2) == [("0", "cuda", 1), ("0", "cuda", 1), ("1", "cuda", 1), ("1", "cuda", 1)]


def test_a_private_ray_reaches_only_loopback_and_its_workers_keep_the_users_settings(tmp_path):
    traced = [*WITHOUT_A_NETWORK, "strace", "-f", "--seccomp-bpf", "-e", "connect,bind", "-o", tmp_path / "trace"]
    if not shutil.which("unshare") or subprocess.run([*traced, "true"], capture_output=True).returncode:
        pytest.skip("needs strace, and a network namespace in which the tests' own confinement can be dropped")
    night = Night(tmp_path, tmp_path / "diary")
    night.upload({"a.mp4": "plod 1"})
    users_own = {"PATH": os.environ["PATH"], "PYTHONPATH": os.environ["PYTHONPATH"], "HOME": str(tmp_path)}
    subprocess.run([*traced, *night.command()], check=True, env=users_own | {"AWS_PROFILE": "uploads"})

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
