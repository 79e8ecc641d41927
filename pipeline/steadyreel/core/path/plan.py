"""The path step: the warps that leave a video steadiest, given its motion for some seconds ahead.

Shots are planned apart, and long ones in overlapping windows, which keeps time and memory linear.
"""

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.core.motion import Motion
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.path.window import WindowPlanner

_LONGEST_LOOK_AHEAD_FRAMES = 240
_CARRIED_FRAMES = 2
_NO_WARPS: Floats = np.empty((0, *LATTICE.shape), np.float32)


class PathPlanner:
    """Takes a video's motion in order. A frame's warp is settled once `window_frames` later frames have been added."""

    def __init__(self, aspect: float, settings: PathSettings, window_frames: int) -> None:
        self._window_planner = WindowPlanner(Framing(aspect, settings.min_crop), settings)
        self._has_room = settings.min_crop <= 0.9999
        self._window_frames = window_frames
        self._look_ahead_frames = min(window_frames // 2, _LONGEST_LOOK_AHEAD_FRAMES)
        # What is not settled yet, after the frames whose warps the next window must carry on from.
        self._motion, self._times_s = Motion(_NO_WARPS, np.empty(0), np.empty(0, bool)), np.empty(0)
        self._margins: list[Floats] = []
        self._carried: Floats = _NO_WARPS
        self._draft: Floats = _NO_WARPS  # the warps of the last window's look-ahead
        self._earlier_rolls: Floats = np.empty(0)

    def add(self, motion: Motion, times_s: Floats, margins: Floats | None = None) -> Floats:
        """The next warps (n, 9, 9, 2) that are now settled, which is often none. `margins` are as in core.crop."""
        self._margins.extend(np.zeros((len(motion), 1, 4, 2)) if margins is None else margins)
        self._motion, self._times_s = Motion.joined([self._motion, motion]), np.concatenate([self._times_s, times_s])
        return self._settle(leaving_frames=self._window_frames)

    def finish(self) -> Floats:
        """The warps that are left, at the video's end."""
        return self._settle(leaving_frames=0)

    def _settle(self, leaving_frames: int) -> Floats:
        settled = [_NO_WARPS]
        while len(self._motion) > leaving_frames:
            first, shot_frames = len(self._carried), self._shot_frames()
            warps = self._plan(min(shot_frames, self._window_frames))
            self._carried = self._draft = _NO_WARPS
            if shot_frames > self._window_frames:
                warps, self._draft = np.split(warps, [-self._look_ahead_frames])
                self._carried = warps[-_CARRIED_FRAMES:]
            spent = len(warps) - len(self._carried)
            rolls = np.r_[self._earlier_rolls, self._window_planner.rolls(self._motion[1 : spent + 1])]
            self._earlier_rolls = rolls[-self._window_frames :] if len(self._carried) else rolls[:0]
            self._motion, self._times_s = self._motion[spent:], self._times_s[spent:]
            del self._margins[:spent]
            settled.append(warps[first:])
        return np.concatenate(settled, dtype=np.float32)

    def _shot_frames(self) -> int:
        """Up to the window's first cut. Several in a row are a flash or a blur, across which the view must not jump."""
        cut = np.pad(self._motion.cut[1 : self._window_frames + 1], 1)
        lone = np.flatnonzero(cut[1:-1] & ~cut[:-2] & ~cut[2:]) + 1
        return int(min(lone[(lone > len(self._carried)) & (lone < self._window_frames)], default=len(self._motion)))

    def _plan(self, frames: int) -> Floats:
        if frames <= _CARRIED_FRAMES or not self._has_room:
            return np.tile(LATTICE, (frames, 1, 1, 1))
        motion, times_s, margins = self._motion[:frames], self._times_s[:frames], np.array(self._margins[:frames])
        return self._window_planner.plan(motion, times_s, margins, self._carried, self._draft, self._earlier_rolls)
