"""Settings of the scores. The defaults are those of Ma and Reibman, read as docs/scores.md explains."""

from dataclasses import dataclass, fields

from steadyreel.errors import UsageError


@dataclass(frozen=True)
class ScoreSettings:
    viewing_distance: float = 1.47
    """2D-VE: how far away the viewer sits, in picture diagonals. 1.47 is three heights of a 16:9 picture."""
    window_frames: int = 30
    """2D-VE: how long each point is followed, in frames at 30 fps."""
    saccade_frames: int = 5
    """2D-VE: how long a viewer sees nothing after losing a point, in frames at 30 fps."""
    grid_rows: int = 10
    """2D-VE: rows of points followed."""
    grid_columns: int = 20
    """2D-VE: columns of points followed."""
    bias_degrees: float = 0.038
    """2D-VE: the eye's bias in judging how far it is off its target."""
    acuity_degrees: float = 1 / 60
    """2D-VE: the smallest angle that the eye resolves."""
    earliest_crossing_s: float = 0.04
    """2D-VE: pursuit goes on while the eye would reach its target no sooner than this."""
    latest_crossing_s: float = 0.18
    """2D-VE: pursuit goes on while the eye would reach its target no later than this."""
    framing_every: int = 15
    """Cropping and distortion are measured on one frame in this many."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            if not 0 < getattr(self, setting.name) < float("inf"):
                raise UsageError(f"{setting.name} must be above zero, not {getattr(self, setting.name)}")
        if self.window_frames < 3:
            raise UsageError(f"window_frames must be at least 3 to show an acceleration, not {self.window_frames}")
        if self.earliest_crossing_s >= self.latest_crossing_s:
            raise UsageError("earliest_crossing_s must be less than latest_crossing_s")
