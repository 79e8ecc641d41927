"""A video's motion so far, and the warps that follow from it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyreel.core.bars import NO_BARS, Bars
from steadyreel.core.mesh import Floats
from steadyreel.core.motion import Motion
from steadyreel.core.path.plan import PathPlanner
from steadyreel.core.path.settings import PathSettings
from steadyreel.stages.stabilize.following import Stretch


class Course:
    """Motion and warps are in the coordinates of the picture between the bars."""

    def __init__(self, frame_aspect: float, settings: PathSettings, window_frames: int) -> None:
        self._frame_aspect, self._settings, self._window_frames = frame_aspect, settings, window_frames
        self._stretches: list[Stretch] = []
        self.frames = 0
        self.warps: list[Floats] = []
        self.bars: list[Bars] = []
        self._planner = PathPlanner(frame_aspect, settings, window_frames)
        self._planned_bars, self._planned_stretches = NO_BARS, 0

    def add(self, stretch: Stretch) -> None:
        self._stretches.append(stretch)
        self.frames += len(stretch.times_s)

    @property
    def aspect(self) -> float:
        return self._stretches[-1].bars.aspect(self._frame_aspect)

    @property
    def times_s(self) -> Floats:
        return np.concatenate([stretch.times_s for stretch in self._stretches])

    @property
    def motion(self) -> Motion:
        return Motion.joined([self._motion_of(stretch) for stretch in self._stretches])

    @property
    def is_outdated(self) -> bool:
        """Whether the bars are not those that the warps were planned for. Only bars that never go are bars."""
        return not self._settings.online and self._stretches[-1].bars != self._planned_bars

    def settle(self, has_ended: bool, progress: Callable[[], None]) -> None:
        """Extend `warps` and `bars`, which have an entry for each frame, as far as the motion allows."""
        if self.is_outdated:
            self._planner = PathPlanner(self.aspect, self._settings, self._window_frames)
            self._planned_bars, self._planned_stretches, self.warps, self.bars = self._stretches[-1].bars, 0, [], []
        for stretch in self._stretches[self._planned_stretches :]:
            if stretch.online_warps is None:
                self._extend(self._planner.add(self._motion_of(stretch), stretch.times_s), self._planned_bars)
            else:
                self._extend(stretch.online_warps, stretch.bars)
            progress()
        self._planned_stretches = len(self._stretches)
        if has_ended:
            self._extend(self._planner.finish(), self._planned_bars)

    def _extend(self, warps: Floats, bars: Bars) -> None:
        self.warps.extend(warps)
        self.bars += [bars] * len(warps)

    def _motion_of(self, stretch: Stretch) -> Motion:
        bars, motion = self._stretches[-1].bars, stretch.motion
        if self._settings.online or bars == NO_BARS:
            return motion
        return replace(motion, flow=bars.flow(motion.flow).astype(np.float32))
