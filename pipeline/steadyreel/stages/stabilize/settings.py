"""The settings of `stabilize`."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from steadyreel.core.path.settings import PathSettings
from steadyreel.errors import UsageError, check_choices
from steadyreel.media.settings import EncodeSettings, Limits
from steadyreel.scores.settings import ScoreSettings


@dataclass(frozen=True)
class ProcessingSettings:
    """How frames are measured and warped."""

    method: Literal["generator", "tracker"] = "generator"
    """What measures the motion. The tracker needs no weights, and is less sure on bad footage."""
    weights: str | None = None
    """`compact` (the default), `paper` for Xu et al.'s network, or a generator.safetensors that `train` wrote."""
    ignore: tuple[tuple[float, float, float, float], ...] = ()
    """A region that counts for neither motion nor scores: left, top, right and bottom, from 0 to 1, as the video is
    shown. Give it again for each further region."""
    graphics: Literal["keep", "move"] = "keep"
    """`keep` leaves captions, clocks and logos where they are on the screen. `move` warps them with the scenery."""
    interpolation: Literal["linear", "cubic"] = "linear"
    """Both keep the fine detail. Cubic is a little more exact, and slower."""

    def __post_init__(self) -> None:
        check_choices(self)
        if self.method == "tracker" and self.weights:
            raise UsageError("--method tracker takes no --weights")
        object.__setattr__(self, "ignore", as_regions(self.ignore))


def as_regions(given: Any) -> tuple[tuple[float, float, float, float], ...]:
    """One region's four numbers will do for a list of regions, and None for an empty one."""
    regions = [] if given is None else [given] if len(given) and isinstance(given[0], Real) else given
    for region in regions:
        is_region = hasattr(region, "__len__") and len(region) == 4 and all(isinstance(each, Real) for each in region)
        if not (is_region and 0 <= region[0] < region[2] <= 1 and 0 <= region[1] < region[3] <= 1):
            raise UsageError(f"--ignore takes left < right and top < bottom, from 0 to 1, not {region}")
    return tuple(map(tuple, regions))


@dataclass(frozen=True)
class StabilizeSettings:
    """What comes out."""

    render: Literal["auto", "always", "never"] = "auto"
    """`auto` copies a video that is steady already, or that would come out no steadier. `never` copies and scores."""
    save_motion: bool = False
    """Also write each frame's warp, to OUTPUT/motion/."""
    processing: ProcessingSettings = field(default_factory=ProcessingSettings)
    path: PathSettings = field(default_factory=PathSettings)
    encoding: EncodeSettings = field(default_factory=EncodeSettings)
    limits: Limits = field(default_factory=Limits)
    scoring: ScoreSettings = field(default_factory=ScoreSettings)

    def __post_init__(self) -> None:
        check_choices(self)
