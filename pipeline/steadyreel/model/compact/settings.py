"""Settings of the compact generator and of its training."""

from dataclasses import dataclass

from steadyreel.errors import UsageError
from steadyreel.model.catalog import shipped_weights

SHIPPED_WEIGHTS = shipped_weights("compact")


@dataclass(frozen=True)
class CompactSettings:
    hidden_channels: int = 24
    """Width of the small networks that decide which parts of the picture to believe."""
    steering_units: int = 24
    """Size of the recurrent state of the online path."""

    def __post_init__(self) -> None:
        if min(self.hidden_channels, self.steering_units) < 1:
            raise UsageError("--hidden-channels and --steering-units must be at least 1")


@dataclass(frozen=True)
class CompactTraining:
    steps: int = 9000
    """Training steps."""
    learning_rate: float = 4e-3
    """Adam's peak rate; it falls to nothing by the last step."""
    batch_size: int = 8
    """Runs of three consecutive frames in a batch."""

    def __post_init__(self) -> None:
        if self.steps < 1 or self.batch_size < 2 or not self.learning_rate > 0:
            raise UsageError("--steps and --learning-rate must be positive, and --batch-size at least 2")
