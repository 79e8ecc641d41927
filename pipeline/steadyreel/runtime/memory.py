"""A worker's memory: how much there is, and keeping each job within it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from steadyreel.errors import ReasonCode, SteadyreelError

# By a cgroup's controller: its folder, the file with its limit, and the statistic of what cannot be reclaimed.
_CGROUP_FILES = {"": ("", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}


class NeedsMemory(SteadyreelError):
    """The job does not fit this worker. A pool gives it to a larger one, if a node can hold that."""

    code = ReasonCode.OUT_OF_MEMORY

    def __init__(self, needed_bytes: int) -> None:
        super().__init__(f"it needs about {needed_bytes / 1e9:.1f} GB of memory, more than any machine here has free")
        self.needed_bytes = needed_bytes


def free_memory_bytes(root: Path = Path("/")) -> int:
    """What is free for this process and its children, on the machine and under every cgroup's limit."""
    return min([psutil.virtual_memory().available, *_free_in_cgroups(root)])


def _free_in_cgroups(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_FILES:
            mount, limit_name, used_name = _CGROUP_FILES[controller]
            group = Path(path.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / mount / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):  # a group that is hidden, or whose limit is "max"
                    used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))[used_name]
                    yield int((folder / limit_name).read_text()) - int(used)
