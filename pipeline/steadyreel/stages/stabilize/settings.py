"""The settings of `stabilize`."""

from dataclasses import dataclass, field
from typing import Literal

from steadyreel.core.path.settings import PathSettings
from steadyreel.errors import UsageError, check_choices
from steadyreel.media.settings import EncodeSettings, Limits
from steadyreel.scores.settings import ScoreSettings


@dataclass(frozen=True)
class MethodSettings:
    """How frames are followed and warped."""

    method: Literal["generator", "tracker"] = "generator"
    """What measures the motion. The tracker needs no weights, and is less sure on bad footage."""
    weights: str | None = None
    """A generator.safetensors that `train` wrote. By default, the weights that ship."""
    ignore: tuple[float, float, float, float] | None = None
    """A region whose motion does not count: left, top, right and bottom, from 0 to 1, as the video is shown."""
    interpolation: Literal["linear", "cubic"] = "linear"
    """Cubic is sharper, and slower."""

    def __post_init__(self) -> None:
        check_choices(self)
        if self.method == "tracker" and self.weights:
            raise UsageError("--method tracker takes no --weights")
        if self.ignore is not None:
            left, top, right, bottom = self.ignore
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise UsageError(f"--ignore takes left < right and top < bottom, from 0 to 1, not {self.ignore}")


@dataclass(frozen=True)
class StabilizeSettings:
    """What comes out."""

    render: Literal["auto", "always", "never"] = "auto"
    """`auto` copies a video that is steady already, or that would come out no steadier. `never` copies and scores."""
    save_motion: bool = False
    """Also write each frame's warp, to OUTPUT/motion/."""
    following: MethodSettings = field(default_factory=MethodSettings)
    path: PathSettings = field(default_factory=PathSettings)
    encoding: EncodeSettings = field(default_factory=EncodeSettings)
    limits: Limits = field(default_factory=Limits)
    scoring: ScoreSettings = field(default_factory=ScoreSettings)

    def __post_init__(self) -> None:
        check_choices(self)
