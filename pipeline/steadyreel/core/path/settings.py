"""Settings of the camera path."""

from dataclasses import dataclass
from typing import Literal

from steadyreel.core.units import TICKS_PER_S
from steadyreel.errors import UsageError, check_choices

MODES_OF_WARP = {"similarity": 4, "affine": 6, "perspective": 8, "mesh": 12}  # how many of `motion_modes` each has
_SHORTEST_WINDOW_FRAMES, LONGEST_WINDOW_FRAMES = 120, 1200


@dataclass(frozen=True)
class PathSettings:
    min_crop: float = 0.85
    """The least share of the source's width and height that any frame keeps."""
    smoothness: float = 2.0
    """Seconds over which the camera's path is smoothed. Less follows the camera more closely, and crops less."""
    lock: bool = False
    """Hold the view still, as on a tripod, for as long as the crop limit allows."""
    online: bool = False
    """Use no later frame for a frame's warp."""
    edges: Literal["fill", "crop"] = "fill"
    """`fill` takes what lies beyond a frame's edge from its neighbours, and zooms where they fail. `crop` zooms."""
    warp: Literal["mesh", "perspective", "affine", "similarity"] = "mesh"
    """How freely frames may be reshaped. Simpler models keep lines straighter, and leave more wobble."""

    def __post_init__(self) -> None:
        check_choices(self)
        if not 0.3 <= self.min_crop <= 1:
            raise UsageError(f"--min-crop must be between 0.3 and 1, not {self.min_crop}")
        if not 0.01 <= self.smoothness <= 1000:
            raise UsageError(f"--smoothness must be between 0.01 and 1000 seconds, not {self.smoothness}")

    def window_frames(self, fps: float) -> int:
        """How many frames the path is planned over at once. A longer window would gain next to nothing.

        Above 30 fps it spans as little as half the time, which leaves no more shake, and lets 1080p60 be decoded once.
        """
        if self.online:
            return 0
        wanted = round(2 * max(self.smoothness, PathSettings.smoothness) * max(min(fps, TICKS_PER_S), fps / 2))
        return LONGEST_WINDOW_FRAMES if self.lock else min(max(wanted, _SHORTEST_WINDOW_FRAMES), LONGEST_WINDOW_FRAMES)
