"""The one answer to "is there a GPU": a card that this machine's build of torch can use."""

from pathlib import Path
from typing import Literal

from steadyreel.errors import UsageError

Device = Literal["cpu", "cuda"]
DeviceChoice = Literal["auto", "cpu", "cuda"]

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")  # the second under WSL


def has_gpu() -> bool:
    if not any(Path(file).exists() for file in _DRIVER_FILES):
        return False  # without the seconds that importing torch takes
    import torch

    return torch.cuda.is_available()


def local_device(choice: DeviceChoice) -> Device:
    """The device for work in this process."""
    if choice != "cpu" and has_gpu():
        return "cuda"
    if choice == "cuda":
        raise no_gpu_error()
    return "cpu"


def no_gpu_error() -> UsageError:
    return UsageError("--device cuda: this machine has no GPU that its build of torch can use")
