"""The settings that every corpus stage shares. None of them affects a result."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from steadyreel.errors import UsageError

_AGE_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


@dataclass(frozen=True)
class CorpusSettings:
    """What to work on, and with how much of the cluster."""

    redo: bool = False
    """Do everything again, done or not."""
    redo_stale: bool = False
    """After the new files, redo those that were done with other settings or weights."""
    dry_run: bool = False
    """Show the plan. Nothing is computed or written."""
    since: str | None = None
    """Only files modified since then: 2027-01-31, 2027-01-31T22:00+01:00 (UTC without an offset), 36h or 7d."""
    limit: int | None = None
    """Work on at most this many files, new ones first."""
    manifest: str | None = None
    """A text file that names the files to take from INPUT, one a line. INPUT is then not listed."""
    only: str | None = None
    """Do this one file of INPUT at once, in this process, into the place where a run over all of INPUT would put it."""
    follow_links: bool = False
    """Take links that lead out of INPUT, which are otherwise passed over."""
    prune: bool = False
    """Remove the results whose source is gone. With --dry-run, list them."""
    max_prune_share: float = 0.5
    """--prune is refused when more than this share of INPUT's files is gone, as after a disk was unmounted."""
    workers: int | None = None
    """How many files to work on at once. By default, as many as the cluster holds."""
    threads: int | None = None
    """Cores for each worker. By default, an even share."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where networks run. `auto` takes any GPUs that work; `cuda` waits for an autoscaler's, and fails with them."""
    workers_per_gpu: int | None = None
    """Have exactly this many workers on each GPU, and none beside them. By default it follows from cores and memory."""
    ray_address: str | None = None
    """The cluster to join. By default the one in RAY_ADDRESS, or else this machine alone. `local` is a private Ray."""
    in_process: bool = False
    """Work in this process, one file at a time. Nothing then guards against a crash or a hang."""
    attempts: int = 3
    """How often a run tries a file, each time on a fresh worker, before it is `failed`."""
    stall_seconds: float = 300.0
    """A worker that makes no progress for this long is replaced."""
    scratch: str | None = None
    """A local folder for downloads and unfinished outputs, on every node. By default the system's."""
    quiet: bool = False
    """Print neither progress nor the summary."""

    def __post_init__(self) -> None:
        for name in ("limit", "workers", "threads", "workers_per_gpu", "attempts", "stall_seconds"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0, not {value}")
        if not 0 < self.max_prune_share <= 1:
            raise UsageError(f"--max-prune-share must be above 0 and at most 1, not {self.max_prune_share}")
        self.earliest_time()

    def earliest_time(self) -> float | None:
        """`since`, in seconds since 1970."""
        if self.since is None:
            return None
        try:
            if age := re.fullmatch(r"(\d+(?:\.\d+)?)([mhd])", self.since):
                return (datetime.now(UTC) - timedelta(**{_AGE_UNITS[age[2]]: float(age[1])})).timestamp()
            moment = datetime.fromisoformat(self.since)
        except (ValueError, OverflowError):
            raise UsageError(
                f"--since takes a date (2027-01-31), a time (2027-01-31T22:00) or an age (36h, 7d), not {self.since!r}"
            ) from None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
