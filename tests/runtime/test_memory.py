import platform
import subprocess
import sys

import pytest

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
