"""The commands that lead from videos to weights."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from tyro.conf import Positional, arg

from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import UsageError
from steadyreel.model.catalog import RecipeName
from steadyreel.model.compact.settings import CompactSettings, CompactTraining
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.stages.extract.settings import ExtractSettings
from steadyreel.stages.shard.settings import ShardSettings
from steadyreel.stages.synthesize.settings import SynthesizeSettings
from steadyreel.stages.train.settings import WorkerSettings


@dataclass(frozen=True)
class Synthesize:
    """Make training pairs: steady footage or procedural scenes, filmed again by a steady and a shaking camera."""

    places: Positional[Annotated[list[str], arg(metavar="[STEADY] PAIRS")]]
    """STEADY holds clips from a camera that does not move. PAIRS gets stable/, unstable/ and truth/."""
    settings: SynthesizeSettings = field(default_factory=SynthesizeSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.synthesize.run import synthesize

        if len(self.places) not in (1, 2):
            raise UsageError("give STEADY and PAIRS, or PAIRS alone for procedural scenes")
        steady = self.places[0] if len(self.places) == 2 else None
        return synthesize(steady, self.places[-1], self.settings, self.corpus).exit_status


@dataclass(frozen=True)
class Extract:
    """Turn pairs of stable and unstable videos into small frames, and hold some pairs out for validation."""

    pairs: Positional[str]
    """A folder with stable/ and unstable/, as DeepStab has and `synthesize` writes. truth/ is optional."""
    frames: Positional[str]
    """Where the frames go."""
    settings: ExtractSettings = field(default_factory=ExtractSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.extract.run import extract

        return extract(self.pairs, self.frames, self.settings, self.corpus).exit_status


@dataclass(frozen=True)
class Shard:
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


@dataclass(frozen=True)
class _Train:
    shards: Positional[str]
    """The output of `shard`."""
    folder: Annotated[Positional[str], arg(metavar="RUN")]
    """Where generator.safetensors, the checkpoint and TensorBoard's logs go."""
    recipe: RecipeName = "compact"
    """`compact` is small and needs true transforms. `paper` is Xu et al.'s; add --help to see its flags."""
    network: Any = None
    training: Any = None
    loop: LoopSettings = field(default_factory=LoopSettings)
    cluster: WorkerSettings = field(default_factory=WorkerSettings)

    def run(self) -> int:
        from steadyreel.stages.train.run import train

        plan = TrainingPlan(self.recipe, self.network, self.training, self.loop)
        print(train(self.shards, self.folder, plan, self.cluster))
        return 0


@dataclass(frozen=True)
class TrainPaper(_Train):
    """Train the network of Xu et al. from shards. The same command again carries on from the last checkpoint."""

    network: PaperSettings = field(default_factory=PaperSettings)
    training: PaperTraining = field(default_factory=PaperTraining)


@dataclass(frozen=True)
class Train(_Train):
    """Train a generator from shards. The same command again carries on from the last checkpoint."""

    variants: ClassVar = ("recipe", {"paper": TrainPaper})

    network: CompactSettings = field(default_factory=CompactSettings)
    training: CompactTraining = field(default_factory=CompactTraining)
