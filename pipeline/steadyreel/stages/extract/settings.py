"""The settings of `extract`."""

from dataclasses import dataclass

from steadyreel.errors import UsageError


@dataclass(frozen=True)
class ExtractSettings:
    """How the pairs are split."""

    validation_share: float = 0.1
    """The share of the pairs to hold out. Pairs named SOURCE--N stay on one side with the rest of their SOURCE."""
    seed: int = 0
    """Decides which pairs are held out."""

    def __post_init__(self) -> None:
        if not 0 <= self.validation_share < 1:
            raise UsageError(f"--validation-share must be at least 0 and below 1, not {self.validation_share}")
