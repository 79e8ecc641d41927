"""The steadiest rigid path of the view inside the frame, as one convex program.

After Grundmann, Kwatra and Essa, "Auto-Directed Video Stabilization with Robust L1 Optimal Camera Paths": summing
the sizes of velocity and acceleration, not their squares, gives true holds and steady pans, and a squared term eases
between them. Zoom is a variable too, so a violent second costs view only around itself.

A pose (x, y, roll, zoom) is an amount of each of the first four `motion_modes`, added to the whole frame's warp.
"""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

from steadyreel.core.crop import CORNERS, Framing, crop_of
from steadyreel.core.mesh import LATTICE, Floats, motion_modes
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
    drift: Floats  # (frames - 1, 4)
    ticks: Floats  # (frames - 1,)
    zoom_prices: Floats  # (frames - 1,)
    level_rolls: Floats  # (frames,): the rolls that would show the horizon as the source has it, smoothed


def steadiest_poses(
    steps: Steps, bends: Floats, margins: Floats, aspect: float, settings: PathSettings, given: Floats
) -> Floats:
    """Poses (frames, 4) that keep the bent views (frames, 9, 9, 2) within their margins. The first are `given`."""
    frames, first, lock, fills = len(bends), len(given), settings.lock, settings.edges == "fill"
    ticks = np.r_[steps.ticks[0], steps.ticks]
    carried = sparse.bsr_array(
        (steps.carry, np.arange(frames - 1), np.arange(frames)), shape=(4 * frames - 4, 4 * frames)
    )
    levers = sparse.diags_array(np.tile(POSE_LEVERS, frames - 1))
    step = _Affine(levers @ (carried - sparse.eye_array(*carried.shape, k=4)), levers @ steps.drift.ravel() * _SCALE)
    step = step.given(given.ravel() * _SCALE)
    change = step.through(sparse.kron(velocity_changes(steps.ticks), np.eye(4)))
    poses = _Affine(sparse.eye_array(4 * frames), np.zeros(4 * frames)).given(given.ravel() * _SCALE)
    zoom_step = poses.through(sparse.kron(differences(frames), np.eye(4)[3:]))

    centring = 2e-4 if lock else _CENTRING[settings.edges] / (settings.smoothness * TICKS_PER_S) ** 2
    tilts = poses.through(sparse.kron(sparse.eye_array(frames), np.eye(4)[2:3]))
    tilts = _Affine(tilts.matrix, tilts.offset - steps.level_rolls * _SCALE)
    squares = [
        (change, np.repeat(_EASING / steps.ticks[1:], 4)),
        (poses, np.outer(ticks, [1, 1, 1, 0]).ravel() * centring / _TYPICAL_OFFSET_PX),
        (tilts, ticks * _LEVELLING * (not lock)),
        (zoom_step, _ZOOM_CALM[settings.edges] * steps.zoom_prices / steps.ticks),
    ]
    norms = [(change, 1.0), (step, _LOCKING if lock else _HOLDING)]
    # A rolled view that leaves the frame loses a corner too.
    least_zoom = settings.min_crop + fills * _CORNER_SPARE * (1 - settings.min_crop)
    reward = np.outer(ticks[first:], [0, 0, 0, _VIEW_WORTH[settings.edges]]).ravel()
    solved = _minimise(
        squares, norms, -reward, _clearances(bends[first:], margins[first:], Framing(aspect, least_zoom), fills)
    )
    return np.concatenate([given, solved.reshape(-1, 4) / _SCALE])


@dataclass(frozen=True)
class _Affine:
    """`matrix @ x + offset`."""

    matrix: sparse.sparray
    offset: Floats

    def through(self, matrix: sparse.sparray) -> "_Affine":
        return _Affine(matrix @ self.matrix, matrix @ self.offset)

    def given(self, known: Floats) -> "_Affine":
        columns = self.matrix.tocsc()
        return _Affine(columns[:, len(known) :], self.offset + columns[:, : len(known)] @ known)


def _clearances(bends: Floats, margins: Floats, framing: Framing, fills: bool) -> _Affine:
    """What must not be negative: the room beyond both ends of each side, and the view kept above the limit."""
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
    return _Affine(
        sparse.kron(sparse.eye_array(len(bends)), np.array(rows)), (np.array(room).T.ravel() - spare) * _SCALE
    )


def _minimise(
    squares: list[tuple[_Affine, Floats]], norms: list[tuple[_Affine, float]], linear: Floats, clearances: _Affine
) -> Floats:
    """Minimises weighted squares, plus the weighted lengths of each four rows of `norms`, plus `linear @ x`."""
    quadratic = sum(2 * term.matrix.T @ sparse.diags_array(weights) @ term.matrix for term, weights in squares)
    linear = linear + sum(2 * term.matrix.T @ (weights * term.offset) for term, weights in squares)
    # Each length gets a variable that bounds it: the first row of a cone whose other four rows are the vector.
    prices = np.concatenate([np.full(len(term.offset) // 4, price) for term, price in norms])
    bounds = sparse.kron(sparse.eye_array(len(prices)), np.eye(5)[:, :1])
    spread = sparse.kron(sparse.eye_array(len(prices)), np.eye(5)[:, 1:])
    vectors = _Affine(
        sparse.vstack([term.matrix for term, _ in norms]), np.concatenate([term.offset for term, _ in norms])
    )
    cones = vectors.through(spread)
    constraints = -sparse.block_array([[clearances.matrix, None], [cones.matrix, bounds]], format="csc")
    constraints.eliminate_zeros()

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.iterative_refinement_enable, settings.direct_solve_method = False, False, "qdldl"
    settings.tol_gap_abs = settings.tol_gap_rel = 1e-3
    settings.tol_feas = 1e-5
    solution = clarabel.DefaultSolver(
        sparse.triu(sparse.block_diag([quadratic, sparse.csc_array((len(prices),) * 2)]), format="csc"),
        np.r_[linear, prices],
        constraints,
        np.r_[clearances.offset, cones.offset],
        [clarabel.NonnegativeConeT(len(clearances.offset)), *[clarabel.SecondOrderConeT(5)] * len(prices)],
        settings,
    ).solve()
    if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
        raise ArithmeticError(f"the path solver stopped with {solution.status}")
    return np.array(solution.x[: len(linear)])
