"""Settings of the `evaluate` stage."""

from dataclasses import dataclass, field

from steadyreel.errors import UsageError
from steadyreel.media.settings import Limits
from steadyreel.scores.settings import ScoreSettings


@dataclass(frozen=True)
class EvaluateSettings:
    originals: str | None = None
    """The folder or prefix of the videos before they were stabilized, paired by relative name. Or one file."""
    label: str | None = None
    """Tells this stabilizer's rows from the others' in OUTPUT. By default, the name of the folder of VIDEOS."""
    scores: ScoreSettings = field(default_factory=ScoreSettings)
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if self.label is not None and not self.label.strip():
            raise UsageError("--label must not be empty")
