"""steadyreel train"""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from tyro.conf import Positional, arg

from steadyreel.model.catalog import RecipeName
from steadyreel.model.compact.settings import CompactSettings, CompactTraining
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.stages.train.settings import WorkerSettings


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
class PaperCommand(_Train):
    """Train the network of Xu et al. from shards. The same command again carries on from the last checkpoint."""

    network: PaperSettings = field(default_factory=PaperSettings)
    training: PaperTraining = field(default_factory=PaperTraining)


@dataclass(frozen=True)
class Command(_Train):
    """Train a generator from shards. The same command again carries on from the last checkpoint."""

    variants: ClassVar = ("recipe", {"paper": PaperCommand})

    network: CompactSettings = field(default_factory=CompactSettings)
    training: CompactTraining = field(default_factory=CompactTraining)
