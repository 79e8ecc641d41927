"""steadyreel shard"""

from dataclasses import dataclass, field

from tyro.conf import Positional

from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.shard.settings import ShardSettings


@dataclass(frozen=True)
class Command:
    """Pack extracted frames into the shards that the trainer streams."""

    frames: Positional[str]
    """The output of `extract`."""
    shards: Positional[str]
    """Where the shards go."""
    settings: ShardSettings = field(default_factory=ShardSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.shard.run import shard

        return shard(self.frames, self.shards, self.settings, self.corpus).exit_status
