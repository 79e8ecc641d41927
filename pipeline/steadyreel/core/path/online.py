"""The online path: each frame's warp from the frames so far, at a fixed zoom.

The view is first carried along with the scenery, which would hold the picture perfectly still. A pilot then lets
it move a little, so that it follows pans and stays off the frame's edge, and any bending fades away.
"""

from collections.abc import Callable

import numpy as np

from steadyreel.core.crop import CORNERS, Framing, best_margins, confine, crop_of
from steadyreel.core.mesh import LATTICE, Floats, half_sides, mode_fitter, motion_modes, sample
from steadyreel.core.motion import Motion
from steadyreel.core.path.ticks import next_ticks

Pilot = Callable[[Floats, Floats, Floats, float], Floats]
"""(held offset, measured velocity, the view's last velocity, ticks since the last frame) -> the view's velocity.

Each is (x, y, roll, zoom). An offset of 1 uses up that axis's room, a tick is 1/30 s, and velocities are per tick.
"""

_ZOOM_SHARE, _ROLL_SHARE = 0.08, 0.6  # of the margin; what they use is taken from the shifts
_BEND_FADE_TICKS = 5.0
_WIDEST_VIEW = 0.93  # earlier frames seldom show the side that the camera turns to
_ZOOM_IN_TICKS, _ZOOM_OUT_PER_TICK, _PUSH_FADE_TICKS = 10.0, 1e-4, 15.0
_MOST_BEND = 0.008  # in half diagonals


def room_of(framing: Framing) -> Floats:
    """How far the view may stray from home along each axis alone."""
    sides = half_sides(framing.aspect)
    shares = [*((1 - _ZOOM_SHARE) * sides), _ROLL_SHARE * sides.min() / sides.max(), _ZOOM_SHARE]
    return max(1 - framing.min_crop, 1e-6) * np.array(shares)


def spring_pilot(held_offset: Floats, measured: Floats, velocity: Floats, ticks: float) -> Floats:
    """A damped spring that stiffens towards the edge: the pilot that needs no weights."""
    offset = held_offset - velocity * ticks
    rate = np.minimum((0.03 + 0.2 * offset**2) * ticks, 0.5)
    return velocity + 1.6 * rate * (measured - velocity) + rate**2 * offset / ticks


def locked_pilot(held_offset: Floats, measured: Floats, velocity: Floats, ticks: float) -> Floats:
    """Holds still, so that the view moves only when the frame's edge pushes it."""
    return np.zeros_like(velocity)


class OnlinePath:
    def __init__(self, framing: Framing, pilot: Pilot = spring_pilot) -> None:
        self._framing, self._pilot = framing, pilot
        self._room = room_of(framing)
        self._home = (framing.min_crop + self._room[3]) * LATTICE
        self._modes = motion_modes(framing.aspect)[:4].reshape(4, -1)
        self._fitter = mode_fitter(framing.aspect, 4)
        self._sides = half_sides(framing.aspect)
        self._warp, self._time_s, self._ticks = self._home, 0.0, 0.0
        self._velocity: Floats = np.zeros(4)

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        """The warps (n, 9, 9, 2) of the next frames."""
        warps = np.empty((len(motion), *LATTICE.shape), np.float32)
        for index, time_s in enumerate(times_s):
            self._ticks = next_ticks(self._ticks, float(time_s - self._time_s))
            if motion.cut[index]:
                self._warp, self._velocity = self._home, np.zeros(4)
            else:
                self._advance(motion.flow[index], float(motion.confidence[index]), self._ticks)
            warps[index], self._time_s = self._warp, time_s
        return warps

    def _advance(self, flow: Floats, confidence: float, ticks: float) -> None:
        coasting = (self._velocity * self._room * ticks @ self._modes).reshape(LATTICE.shape)
        moved = confidence * sample(flow[None], self._warp[None])[0] + (1 - confidence) * coasting
        held = self._warp + moved
        offset = self._pose(held - self._home)
        velocity = self._pilot(offset, self._pose(moved) / ticks, self._velocity, ticks)
        bend = held - self._home - (offset * self._room @ self._modes).reshape(LATTICE.shape)
        bend *= np.exp(-ticks / _BEND_FADE_TICKS)
        bend /= np.hypot(1, np.abs(bend * self._sides).max() / (2 * _MOST_BEND))
        pose = offset - velocity * ticks
        pose[2:] = np.clip(pose[2:], -1, 1)
        wanted = self._home + (pose * self._room @ self._modes).reshape(LATTICE.shape) + bend
        self._warp = confine(wanted[None], self._framing.min_crop)[0]
        self._velocity = self._pose(held - self._warp) / ticks

    def _pose(self, mesh: Floats) -> Floats:
        return self._fitter @ mesh.ravel() / self._room


class ViewWidener:
    """Widens the online path's views for filled edges. Where earlier frames fail, it gives way and slowly zooms in."""

    def __init__(self, min_crop: float) -> None:
        self._min_crop, self._widest = min_crop, max(1.0, _WIDEST_VIEW / min_crop)
        self._scale, self._push, self._time_s = self._widest, np.zeros(2), 0.0

    def widened(self, warp: Floats, options: Floats, time_s: float, cut: bool) -> Floats:
        ticks, self._time_s = next_ticks(0, time_s - self._time_s), time_s
        if cut:
            self._scale, self._push = self._widest, np.zeros(2)
        centre = warp.mean(axis=(0, 1))
        self._push *= np.exp(-ticks / _PUSH_FADE_TICKS)
        wanted = centre + self._push + self._scale * (warp - centre)
        margins = best_margins(options[None], wanted[None], self._min_crop)
        # Each side gets the lesser of its corners' margins.
        margins = np.where((CORNERS[:, None] == CORNERS)[None], margins[:, None], np.inf).min(axis=2)
        allowed = confine(wanted[None], self._min_crop, margins)[0]
        self._push += (allowed - wanted).mean(axis=(0, 1))
        shortfall = np.abs(self._push).max() + float(crop_of(wanted[None])[0] - crop_of(allowed[None])[0])
        self._scale += _ZOOM_OUT_PER_TICK * ticks - shortfall * min(1, ticks / _ZOOM_IN_TICKS)
        self._scale = min(max(self._scale, 1.0), self._widest)
        return allowed
