"""Where training runs."""

from dataclasses import dataclass
from typing import Literal

from steadyreel.errors import UsageError, check_choices


@dataclass(frozen=True)
class WorkerSettings:
    """Where training runs."""

    workers: int | None = None
    """How many workers share the shards and average their gradients. By default one for each GPU, or else one."""
    threads: int | None = None
    """Cores for each worker. By default, an even share."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes the cluster's GPUs if it has any; `cuda` waits for the autoscaler to add some."""
    ray_address: str | None = None
    """The cluster to join. By default the one in RAY_ADDRESS, or else a private Ray on this machine."""
    in_process: bool = False
    """Train in this process, without Ray."""
    attempts: int = 3
    """How often the workers are started, each time from the last checkpoint, before the run gives up."""
    quiet: bool = False
    """Print no progress."""

    def __post_init__(self) -> None:
        check_choices(self)
        for name in ("workers", "threads", "attempts"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise UsageError(f"--{name} must be at least 1, not {getattr(self, name)}")
        if self.in_process and (self.workers or 1) > 1:
            raise UsageError("--in-process has one worker: leave it out to use more")
