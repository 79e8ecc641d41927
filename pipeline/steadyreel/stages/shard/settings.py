"""The settings of `shard`."""

from dataclasses import dataclass

from steadyreel.errors import UsageError


@dataclass(frozen=True)
class ShardSettings:
    """How the frames are packed."""

    shard_megabytes: float = 256.0
    """A shard takes whole pairs until it has this much."""

    def __post_init__(self) -> None:
        if not self.shard_megabytes > 0:
            raise UsageError(f"--shard-megabytes must be above 0, not {self.shard_megabytes}")
