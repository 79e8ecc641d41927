"""The one place that decides the device. A GPU counts only if this machine's build of torch can use it."""

import os
from pathlib import Path
from typing import Literal, get_args

from steadyreel.errors import UsageError

Device = Literal["cpu", "cuda"]
DeviceChoice = Literal["auto", "cpu", "cuda"]

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")  # the second under WSL
_VISIBLE = "CUDA_VISIBLE_DEVICES"


def has_driver() -> bool:
    """Rules a GPU out without the seconds that importing torch takes."""
    return any(Path(file).exists() for file in _DRIVER_FILES)


def has_gpu() -> bool:
    return bool(usable_gpus())


def usable_gpus() -> list[str]:
    """By the names that `see_only` takes."""
    if not has_driver():
        return []
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return os.environ[_VISIBLE].split(",")[:count] if _VISIBLE in os.environ else list(map(str, range(count)))


def see_only(gpu: str) -> None:
    """Hides all other GPUs from torch and FFmpeg in this process, before either has used one. "" hides them all."""
    os.environ[_VISIBLE] = gpu


def local_device(choice: DeviceChoice) -> Device:
    """The device for work in this process."""
    if choice not in get_args(DeviceChoice):
        raise UsageError(f"device must be one of {', '.join(get_args(DeviceChoice))}, not {choice!r}")
    if choice != "cpu" and has_gpu():
        return "cuda"
    if choice == "cuda":
        raise no_gpu_error()
    return "cpu"


def no_gpu_error() -> UsageError:
    return UsageError("--device cuda: this machine has no GPU that its build of torch can use")
