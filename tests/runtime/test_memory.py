import gc
import platform
import subprocess
import sys

import pytest

from tests.scripted import Night

FAULTS_OF_NEW_FRAMES = """
import resource, threading
from steadyreel.runtime.memory import reuse_freed_memory

def decode():
    for _ in range(2):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        frames = [bytearray(b"x") * 3_000_000 for _ in range(40)]
        del frames
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

reuse_freed_memory()
threading.Thread(target=decode).start()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_second_video_reuses_the_memory_of_the_first():
    assert int(subprocess.check_output([sys.executable, "-c", FAULTS_OF_NEW_FRAMES])) < 1000


def test_a_run_leaves_its_callers_garbage_collector_as_it_was(tmp_path):
    night = Night(tmp_path, tmp_path / "diary")
    night.upload({"a.mp4": "plod 0"})
    night.run(in_process=True)
    assert gc.isenabled() and gc.get_freeze_count() == 0
