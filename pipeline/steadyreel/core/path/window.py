"""The warps that leave one window of a shot steadiest, given all of its motion.

Each frame's warp is a rigid pose (poses.py) plus a small bend (bends.py). The two depend on each other, since the
flow that matters is the flow where the view lies, so they are found in turns.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from steadyreel.core.crop import Framing, best_margins, confine
from steadyreel.core.mesh import LATTICE, Floats, half_sides, mode_fitter, motion_modes, sample
from steadyreel.core.motion import Motion
from steadyreel.core.path.bends import steadying_bends
from steadyreel.core.path.poses import PoseSolver, Steps
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.path.ticks import ticks_between
from steadyreel.core.units import HALF_DIAGONAL_PX, TICKS_PER_S

_GUESS_SPAN_FRAMES = 6
_TURNS, _TURNS_FROM_A_DRAFT = 3, 2
_STILL_PX, _KNOCK_TICKS, _STILL_ZOOM_PRICE = 0.1, 50, 1e6
_WHOLE_BEND_S, _LOCAL_BEND_S = 0.3, 0.15
_MOST_WHOLE_BEND, _MOST_LOCAL_BEND = 0.02, 0.008  # in half diagonals


class WindowPlanner:
    def __init__(self, framing: Framing, settings: PathSettings) -> None:
        self._framing, self._settings = framing, settings
        self._sides = half_sides(framing.aspect)
        self._modes = motion_modes(framing.aspect).reshape(-1, LATTICE.size)
        self._pose_fitter = mode_fitter(framing.aspect, 4)
        whole = MODES_OF_WARP[settings.warp]
        self._rigid = self._pose_fitter.T @ self._modes[:4]
        self._whole = mode_fitter(framing.aspect, whole).T @ self._modes[:whole]

    def plan(
        self, motion: Motion, times_s: Floats, options: Floats, given: Floats, draft: Floats, earlier_rolls: Floats
    ) -> Floats:
        """Warps (frames, 9, 9, 2) within the crop limit and one of their margins' options. The first are `given`.

        `draft` is what the window before planned for the frames after those. `earlier_rolls` are the scenery's, from
        frame to frame, in the seconds before the window.
        """
        flow, ticks = _believed_flow(motion[1:], ticks_between(times_s))
        carry = _carry(self._poses_of(flow))
        given_poses = self._poses_of(given - LATTICE)
        given_bends = given - self._views(given_poses)
        poses = np.tile([0, 0, 0, (self._framing.min_crop - 1) * 0.75], (len(motion), 1))
        bends: Floats = np.zeros((len(motion), *LATTICE.shape))
        if len(draft):
            drafted = np.concatenate([given, draft])[np.minimum(np.arange(len(motion)), len(given) + len(draft) - 1)]
            poses = self._poses_of(drafted - LATTICE)
            bends = drafted - self._views(poses)
        margins, zoom_price = options.max(axis=1), _zoom_prices(flow, ticks, self._sides)
        level_rolls = self._level_rolls(np.r_[earlier_rolls, self._poses_of(flow)[:, 2]], ticks)[-len(motion) :]
        solver = PoseSolver(
            Steps(carry, ticks, zoom_price, level_rolls), self._framing.aspect, self._settings, given_poses
        )
        for turn in range(_TURNS_FROM_A_DRAFT if len(draft) else _TURNS):
            if turn or len(draft):
                unbent_steps = _screen_steps(flow, self._views(poses) + bends, poses) + np.diff(bends, axis=0)
                bends = self._bends(unbent_steps, ticks, given_bends)
                margins = best_margins(options, self._views(poses) + bends, self._framing.min_crop)
            exact = self._poses_of(_screen_steps(flow, self._views(poses) + bends, poses))
            drift = exact - (np.einsum("tij,tj->ti", carry, poses[:-1]) - poses[1:])
            poses = solver.steadiest(drift, bends, margins)
        return confine(self._views(poses) + bends, self._framing.min_crop, margins)

    def rolls(self, motion: Motion) -> Floats:
        return self._poses_of(motion.flow)[:, 2] * motion.confidence

    def _level_rolls(self, rolls: Floats, ticks: Floats) -> Floats:
        angles = np.r_[0, np.cumsum(rolls)]
        span_frames = self._settings.smoothness / 2 * TICKS_PER_S / ticks.mean()
        return angles - gaussian_filter1d(angles, min(span_frames, len(angles)))

    def _bends(self, steps: Floats, ticks: Floats, given: Floats) -> Floats:
        parts = [(self._whole - self._rigid, _WHOLE_BEND_S, _MOST_WHOLE_BEND)]
        if self._settings.warp == "mesh":
            parts.append((np.eye(LATTICE.size) - self._whole, _LOCAL_BEND_S, _MOST_LOCAL_BEND))
        to_square = np.broadcast_to(self._sides, LATTICE.shape).ravel()
        # Bends must leave room for the view at any crop limit.
        margin = (1 - self._framing.min_crop) * float(self._sides.min())
        room = min(1, margin / (2.2 * (_MOST_WHOLE_BEND + _MOST_LOCAL_BEND)))
        bends = np.zeros((len(steps) + 1, LATTICE.size))
        for projection, span_s, limit in parts:
            part_steps, part_given = (
                each.reshape(-1, LATTICE.size) @ projection * to_square for each in (steps, given)
            )
            span_s = min(span_s, self._settings.smoothness)
            bends += steadying_bends(part_steps, ticks, span_s, limit * room, part_given) / to_square
        return bends.reshape(-1, *LATTICE.shape)

    def _poses_of(self, meshes: Floats) -> Floats:
        return meshes.reshape(-1, LATTICE.size) @ self._pose_fitter.T

    def _views(self, poses: Floats) -> Floats:
        return LATTICE + (poses @ self._modes[:4]).reshape(-1, *LATTICE.shape)


def _believed_flow(motion: Motion, ticks: Floats) -> tuple[Floats, Floats]:
    """Doubtful steps lean on the mean velocity around them, so that they are corrected little and never jerk."""
    confidence = np.where(motion.cut, 0, motion.confidence)[:, None, None, None]
    durations = ticks[:, None, None, None]
    travelled, elapsed = (
        gaussian_filter1d(confidence * each, _GUESS_SPAN_FRAMES, axis=0) for each in (motion.flow, durations)
    )
    return confidence * motion.flow + (1 - confidence) * durations * travelled / (elapsed + 1e-3), ticks


def _zoom_prices(flow: Floats, ticks: Floats, sides: Floats) -> Floats:
    """How much dearer than usual zooming is at each step. It shows while the camera is still, and across a knock."""
    still = np.linalg.norm(flow * sides, axis=3).mean(axis=(1, 2)) * HALF_DIAGONAL_PX / ticks < _STILL_PX
    span = max(1, round(_KNOCK_TICKS / ticks.mean()))
    shares = np.convolve(np.r_[np.ones(span), still, np.zeros(span)], np.ones(span) / span, "valid")
    is_knock = np.minimum(shares[: len(still)], shares[span + 1 :]) > 0.4
    return 1 + _STILL_ZOOM_PRICE * (is_knock | (uniform_filter1d(still * 1.0, 9, mode="nearest") > 0.6))


def _carry(rigid_flow: Floats) -> Floats:
    """The matrices (steps, 4, 4) by which the scenery's roll and zoom turn and grow a pose that it carries along."""
    roll, growth, zero = rigid_flow[:, 2], 1 + rigid_flow[:, 3], np.zeros(len(rigid_flow))
    rows = [
        [growth, -roll, zero, zero],
        [roll, growth, zero, zero],
        [zero, zero, growth, roll],
        [zero, zero, -roll, growth],
    ]
    return np.moveaxis(np.array(rows), -1, 0)


def _screen_steps(flow: Floats, warps: Floats, poses: Floats) -> Floats:
    """How far the scenery moves in the output (frames - 1, 9, 9, 2), in units of the source at its typical zoom."""
    slipped = warps[:-1] + sample(flow, warps[:-1]) - warps[1:]
    slopes = np.linalg.pinv(LATTICE.reshape(-1, 2)) @ warps[1:].reshape(len(flow), -1, 2)
    return slipped @ np.linalg.inv(slopes)[:, None] * (1 + poses[:, 3].mean())
