"""What the trainer asks of a recipe."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from torch import Tensor, nn

from steadyreel.model.contract import Generator
from steadyreel.model.data.batch import Batch, Needs
from steadyreel.model.training.optimizer import ScheduledOptimizer


@dataclass(frozen=True)
class StepOutput:
    """What one training step has to show."""

    losses: Mapping[str, Tensor]  # scalars, left on the device: reading one makes a GPU wait
    strip: Callable[[], Tensor] | None = None  # pictures (n, 1 or 3, height, width) in 0..1, drawn only when logged


class Recipe(nn.Module, ABC):
    """A generator and all that trains it, built as `Recipe(network_settings, training_settings)`.

    Both are frozen dataclasses, and the second has a field `steps`. The trainer seeds torch before it builds the
    recipe and before each batch, and moves the recipe to its device. A checkpoint holds `state_dict()` and the
    optimizers and is taken between batches, so nothing else may be carried from one batch to the next.
    """

    generator: Generator
    needs: Needs
    optimizers: Mapping[str, ScheduledOptimizer]

    @abstractmethod
    def learn(self, batch: Batch, step: int) -> Iterator[StepOutput]:
        """Takes one training step on the batch, or several, and yields after each. `step` counts those before."""
