"""What the machine is, and the tests that need its GPU."""

import platform
import subprocess
import sys
from importlib.util import find_spec

from benchmarks.contenders import print_table


def machine(device: str, is_tiny: bool) -> None:
    import torch

    from steadyreel.runtime.gpu import local_device
    from steadyreel.runtime.sizing import usable_cores

    gpu = torch.cuda.get_device_name() if local_device(device) == "cuda" else "none used"
    row = [gpu, usable_cores(), platform.python_version(), torch.__version__, "yes" if find_spec("av") else "no"]
    print_table(["GPU", "cores", "Python", "torch", "PyAV"], [row])


def tests(device: str, is_tiny: bool) -> None:
    files = ["tests/model/test_devices.py", "tests/model/training/test_loop.py"]
    files += ["tests/media/test_hardware.py"] if find_spec("av") else []
    chosen = "cuda or nvenc or nvdec" if device == "cuda" else "cpu"
    options = ["-q", "-rsf", "--tb=short", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    subprocess.run([sys.executable, "-m", "pytest", *options, "-k", chosen, *files], check=True)
