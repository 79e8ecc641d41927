"""The steadiest rigid path of the view inside the frame, as one convex program.

After Grundmann, Kwatra and Essa, "Auto-Directed Video Stabilization with Robust L1 Optimal Camera Paths": summing
the sizes of velocity and acceleration, not their squares, gives true holds and steady pans, and a squared term eases
between them. Zoom is a variable too, so a violent second costs view only around itself.

A pose (x, y, roll, zoom) is an amount of each of the first four `motion_modes`, added to the whole frame's warp.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from steadyreel.core.crop import CORNERS, Framing, crop_of
from steadyreel.core.mesh import LATTICE, Floats, motion_modes
from steadyreel.core.path.cone_program import ConeProgram
from steadyreel.core.path.residual_shake import POSE_LEVERS
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.path.ticks import differences, velocity_changes
from steadyreel.core.units import HALF_DIAGONAL_PX, TICKS_PER_S

_SCALE = HALF_DIAGONAL_PX  # the pixels in which shake is measured also suit the solver's tolerances
_EASING = 0.3  # for acceleration squared, beside 1 for its size
_HOLDING, _LOCKING = 0.002, 1.0  # for velocity
_LEVELLING = 5e-4  # for the horizon's tilt, squared
# By how the edges are treated. Filling is there to keep the view, so with it the view is worth more.
_CENTRING = {"crop": 1, "fill": 2}
_VIEW_WORTH = {"crop": 0.0003, "fill": 0.005}  # for each pixel of half diagonal that is cropped away
_ZOOM_CALM = {"crop": 0.02, "fill": 0.05}  # for the zoom's own speed, squared
_TYPICAL_OFFSET_PX = 30
_CORNER_SPARE = 0.03  # of what may be cropped
_SPARE = 2e-4  # of the frame, kept clear of the limits for the solver's tolerance


@dataclass(frozen=True)
class Steps:
    """The scenery's step on screen into each frame but the first: `carry @ pose before - pose + drift`."""

    carry: Floats  # (frames - 1, 4, 4)
    ticks: Floats  # (frames - 1,)
    zoom_prices: Floats  # (frames - 1,)
    level_rolls: Floats  # (frames,): the rolls that would show the horizon as the source has it, smoothed


class PoseSolver:
    """One window's program, whose first poses are `given`. Its matrices are set up once, for several solves."""

    def __init__(self, steps: Steps, aspect: float, settings: PathSettings, given: Floats) -> None:
        frames, lock, self._fills = len(steps.ticks) + 1, settings.lock, settings.edges == "fill"
        ticks, self._given = np.r_[steps.ticks[0], steps.ticks], given
        shape = 4 * frames - 4, 4 * frames
        carried = sparse.bsr_array((steps.carry, np.arange(frames - 1), np.arange(frames)), shape=shape)
        step = sparse.diags_array(np.tile(POSE_LEVERS, frames - 1)) @ (carried - sparse.eye_array(*shape, k=4))
        self._changes = _each_frame(velocity_changes(steps.ticks), np.eye(4))
        change = self._changes @ step

        centring = 2e-4 if lock else _CENTRING[settings.edges] / (settings.smoothness * TICKS_PER_S) ** 2
        squares = [
            (change, np.repeat(_EASING / steps.ticks[1:], 4)),
            (_each_frame(sparse.eye_array(frames), np.eye(4)[2:3]), ticks * _LEVELLING * (not lock)),
            (sparse.eye_array(4 * frames), np.outer(ticks, [1, 1, 1, 0]).ravel() * centring / _TYPICAL_OFFSET_PX),
            (
                _each_frame(differences(frames), np.eye(4)[3:]),
                _ZOOM_CALM[settings.edges] * steps.zoom_prices / steps.ticks,
            ),
        ]
        self._later_offsets = np.r_[
            -steps.level_rolls * _SCALE, np.zeros(5 * frames - 1)
        ]  # of all squares but the first
        # A rolled view that leaves the frame loses a corner too.
        self._framing = Framing(aspect, settings.min_crop + self._fills * _CORNER_SPARE * (1 - settings.min_crop))
        slopes, _ = _clearances(np.zeros((1, *LATTICE.shape)), np.zeros((1, 4, 2)), self._framing, self._fills)
        self._program = ConeProgram(
            squares,
            norms=[(change, 1.0), (step, _LOCKING if lock else _HOLDING)],
            linear=-np.outer(ticks, [0, 0, 0, _VIEW_WORTH[settings.edges]]).ravel(),
            clearances=_each_frame(sparse.eye_array(frames - len(given), frames, k=len(given)), slopes),
            given=given.ravel() * _SCALE,
        )

    def steadiest(self, drift: Floats, bends: Floats, margins: Floats) -> Floats:
        """Poses (frames, 4) that keep the bent views (frames, 9, 9, 2) within their margins."""
        first, step = len(self._given), (drift * POSE_LEVERS * _SCALE).ravel()
        change = self._changes @ step
        _, room = _clearances(bends[first:], margins[first:], self._framing, self._fills)
        solved = self._program.solve(np.r_[change, self._later_offsets], np.r_[change, step], room.ravel() * _SCALE)
        return np.concatenate([self._given, solved.reshape(-1, 4) / _SCALE])


def _each_frame(over_time: sparse.sparray, of_pose: Floats) -> sparse.sparray:
    return sparse.kron(over_time, of_pose, format="csr")


def _clearances(bends: Floats, margins: Floats, framing: Framing, fills: bool) -> tuple[Floats, Floats]:
    """What must not be negative: the room beyond both ends of each side, and the view kept above the limit.

    Gives how much each grows with a pose (clearances, 4), and each frame's at a pose of 0 (frames, clearances).
    """
    modes = motion_modes(framing.aspect)[:4]
    rows, room = [], []
    for axis, side, outward in ((0, np.s_[:, 0], -1), (0, np.s_[:, -1], 1), (1, np.s_[0, :], -1), (1, np.s_[-1, :], 1)):
        reach = outward * bends[:, *side, axis]
        bulge = (reach - np.linspace(reach[:, 0], reach[:, -1], reach.shape[1], axis=1)).max(axis=1)
        for end, corner in zip((0, -1), np.flatnonzero(CORNERS[:, axis] == outward), strict=True):
            rows.append(-outward * modes[:, *side, axis][:, end])
            room.append(margins[:, corner, axis] - reach[:, end] - bulge)
            if fills:  # what goes out on one side must not cost the other more than the limit
                rows.append(-rows[-1])
                room.append(reach[:, end] + 2 * (1 - framing.min_crop))
    if fills:  # never wider than the camera saw
        rows.append(-np.eye(4)[3])
        room.append(np.full(len(bends), _SPARE))
    rows.append(np.eye(4)[3])
    room.append(crop_of(framing.min_crop * LATTICE + bends) + 1 - 2 * framing.min_crop)
    spare = min(_SPARE, (1 - framing.min_crop) / 8)
    return np.array(rows), np.array(room).T - spare
