"""What one training run is: a recipe, its settings, and how the loop goes about it."""

from dataclasses import dataclass, field
from typing import Any, Self

from steadyreel.errors import UsageError
from steadyreel.model.catalog import class_of


@dataclass(frozen=True)
class LoopSettings:
    seed: int = 0
    """Decides the first weights, the order of the data and every other random choice."""
    log_every: int = 50
    """Steps between the losses written to TensorBoard."""
    validate_every: int | None = None
    """Steps between validations. By default a twentieth of the run, and at least 500."""
    validation_frames: int = 2000
    """Validation stops after the video that reaches this many frames, or as many as the run has steps."""
    checkpoint_every_s: float = 120.0
    """Seconds between checkpoints: the most work that a kill can lose."""
    time_limit_s: float | None = None
    """Write a checkpoint and stop after this long. The same command again carries on."""

    def __post_init__(self) -> None:
        for name in ("log_every", "validate_every", "validation_frames"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise UsageError(f"--{name.replace('_', '-')} must be at least 1")
        if self.seed < 0 or not self.checkpoint_every_s >= 0:
            raise UsageError("--seed and --checkpoint-every-s cannot be negative")
        if self.time_limit_s is not None and not self.time_limit_s > 0:
            raise UsageError(f"--time-limit-s must be above 0, not {self.time_limit_s}")


@dataclass(frozen=True)
class TrainingPlan:
    recipe: str
    network: Any  # the recipe's Settings, which travel in the weights file
    training: Any  # the recipe's Training
    loop: LoopSettings = field(default_factory=LoopSettings)

    def __post_init__(self) -> None:
        if self.recipe == "paper" and self.training.supervised and self.network.localiser != "aligning":
            raise UsageError("--supervised needs --localiser aligning")

    @classmethod
    def default(cls, recipe: str) -> Self:
        return cls(recipe, class_of(recipe, "Settings")(), class_of(recipe, "Training")())

    @property
    def steps(self) -> int:
        return self.training.steps

    @property
    def validate_every(self) -> int:
        return self.loop.validate_every or max(500, self.steps // 20)
