import platform
import subprocess
import sys
import time

import pytest

from steadyreel.errors import ReasonCode
from steadyreel.runtime.memory import NeedsMemory, free_memory_bytes
from steadyreel.runtime.pool.contract import Failed, Finished
from steadyreel.runtime.pool.launch import Launcher
from steadyreel.runtime.pool.pool import Pool
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.sizing import Demand, Resources

FAULTS_OF_NEW_FRAMES = """
import resource, threading
from steadyreel.runtime.process import own_this_process

def decode():
    for _ in range(2):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        frames = [bytearray(b"x") * 3_000_000 for _ in range(40)]
        del frames
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

own_this_process()
threading.Thread(target=decode).start()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_second_video_reuses_the_memory_of_the_first():
    assert int(subprocess.check_output([sys.executable, "-c", FAULTS_OF_NEW_FRAMES])) < 1000


class Handler:
    """A job is the bytes that it needs. Its result is when it held them, and with how many threads."""

    def __init__(self, resources):
        self.resources = resources

    def work(self, needed_bytes, progress, spare_threads):
        threads, began = self.resources.affordable_threads(lambda _: needed_bytes), time.monotonic()
        time.sleep(0.3)
        return began, time.monotonic(), threads

    def fetch(self, job, progress):
        return job

    deliver = fetch

    def close(self):
        pass


def test_large_jobs_run_on_fewer_workers_and_never_overcommit_the_node(any_host):
    events = []
    with Launcher(None, []).host(jobs=1, size_bytes=0, wants_gpus=False) as host:
        host.may_grow, node_bytes = False, host.nodes()[0].memory_bytes
        small, large, impossible = (int(share * node_bytes) for share in (0.4, 0.7, 1.1))
        jobs = [QueuedJob(job) for job in (large, small, impossible, small, large, small, small)]
        queue = RetryQueue(jobs, 2, events.append)
        Pool(host, Handler, queue, Demand(), events.append, stall_seconds=60, prefetch=True).run()

    done = [event for event in events if isinstance(event, Finished)]
    assert sorted((event.job, event.attempts) for event in done) == [(small, 1)] * 4 + [(large, 1)] * 2
    assert [event.result[2] for event in done if event.job == large] == [2, 2]
    for moment in (event.result[0] for event in done):
        assert sum(event.job for event in done if event.result[0] <= moment < event.result[1]) <= node_bytes
    [failed] = [event for event in events if isinstance(event, Failed)]
    assert (failed.job, failed.fault.code) == (impossible, ReasonCode.OUT_OF_MEMORY)
    assert f"{impossible / 1e9:.1f} GB" in failed.fault.cause


def test_a_job_gives_up_threads_before_it_gives_up():
    resources = Resources(threads=8, memory_bytes=135)
    assert resources.affordable_threads(lambda threads: 100 + 10 * threads) == 3
    with pytest.raises(NeedsMemory) as refusal:
        resources.affordable_threads(lambda threads: 200 + 10 * threads)
    assert refusal.value.needed_bytes == 210


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        pytest.param("0::/", {"memory.max": 9000, "memory.stat": "anon 2000\nfile 6000"}, id="a container"),
        pytest.param(
            "0::/night.slice/run",
            {
                "night.slice/memory.max": 9000,
                "night.slice/memory.stat": "anon 2000",
                "night.slice/run/memory.max": "max",
                "night.slice/run/memory.stat": "anon 1000",
            },
            id="a systemd slice",
        ),
        pytest.param(
            "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
            {"memory/memory.limit_in_bytes": 9000, "memory/memory.stat": "total_cache 6000\ntotal_rss 2000"},
            id="a container on cgroup v1",
        ),
    ],
)
def test_a_cgroups_limit_bounds_the_free_memory(tmp_path, memberships, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": memberships}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert free_memory_bytes(tmp_path) == 7000
