"""What tracked points agree on, for many frames at once.

Places and vectors are complex, x + iy, in pixels of a 1000-pixel diagonal from the frame's centre, so that a shift,
turn and zoom is `shift + twist * place`. Arrays are (frames, slots), with NaN vectors where a slot has no point.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadyreel.core.mesh import Floats, half_sides
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.core.units import HALF_DIAGONAL_PX

Complexes = NDArray[np.complexfloating]
Flags = NDArray[np.bool_]

_FEWEST_POINTS = 6
_AMPLE_POINTS = 24
_STILL_PX = 0.7
_PRECISION = 0.03  # no track is better than this
_DRAWS = np.random.default_rng(0).random((2, 16))  # the same pairs of points for every frame, so results repeat


@dataclass(frozen=True)
class Consensus:
    shift: Complexes  # (frames, 1)
    twist: Complexes  # (frames, 1)
    misses: Floats  # (frames, slots): each vector's distance from the consensus
    scatter: Floats  # (frames, 1): the typical miss among those that agree

    def at(self, places: Complexes) -> Complexes:
        return self.shift + self.twist * places


def to_pixels(points: Floats, aspect: float) -> Complexes:
    """Points (..., 2) in unit coordinates as complex pixels."""
    return (points * (half_sides(aspect) * HALF_DIAGONAL_PX)).astype(np.float32).view(np.complex64)[..., 0]


def to_units(places: Complexes, aspect: float) -> Floats:
    return np.stack([places.real, places.imag], axis=-1) / (half_sides(aspect) * HALF_DIAGONAL_PX)


def moves_of(steps: Sequence[Tracks], aspect: float) -> tuple[Complexes, Complexes]:
    """Where each step's points started (0 in an empty slot), and how far they went."""
    starts, ends = np.array([step.start for step in steps]), np.array([step.end for step in steps])
    return to_pixels(np.nan_to_num(starts), aspect), to_pixels(ends - starts, aspect)


def of_scenery(vectors: Complexes, moves: Complexes, still: Flags) -> Complexes:
    """The vectors, without those of points that moved in a frame in which the camera stood `still`."""
    return np.where(still[:, None] & (np.abs(moves) > _STILL_PX), np.nan, vectors)


def agree(places: Complexes, vectors: Complexes, rounds: int = 4) -> Consensus:
    """The shift, turn and zoom that most points share. Where two groups disagree, the outer one is the scene."""
    present = np.isfinite(vectors)
    known = np.where(present, vectors, 0)
    shift, twist = _best_pair(places, known, present)
    for remaining in range(rounds, -1, -1):
        misses = np.abs(vectors - shift - twist * places)
        scatter = scatter_of(misses)
        if not remaining:
            break
        weights = trust(misses, 2 * scatter)
        weights /= weights.sum(axis=1, keepdims=True) + 1e-12
        centre, mean = ((weights * values).sum(axis=1, keepdims=True) for values in (places, known))
        arms = places - centre
        # The 100 damps the turn where the points lie too close together to show one.
        inertia = (weights * np.abs(arms) ** 2).sum(axis=1, keepdims=True) + 100
        twist = (weights * known * arms.conj()).sum(axis=1, keepdims=True) / inertia
        shift = mean - twist * centre
    return Consensus(shift, twist, misses, scatter)


def support(vectors: Complexes | Floats) -> Floats:
    """From 0 for a frame with too few points to measure, to 1 for one with ample."""
    return np.interp(np.isfinite(vectors).sum(axis=1), [_FEWEST_POINTS - 1, _AMPLE_POINTS], [0, 1])


def smoothed(
    places: Complexes, vectors: Complexes, weights: Floats, mesh: Complexes, reach: float, prior: float
) -> Complexes:
    """Gaussian averages of the vectors at a mesh's vertices (rows, columns), drawn to zero by the weight `prior`."""
    across = np.exp(-0.5 * np.minimum(((places.real[..., None] - mesh[0].real) / reach) ** 2, 60))
    down = np.exp(-0.5 * np.minimum(((places.imag[:, None] - mesh[:, :1].imag) / reach) ** 2, 60)) * weights[:, None]
    known = np.nan_to_num(vectors)[:, None]
    return ((down * known.real) @ across + 1j * ((down * known.imag) @ across)) / (down @ across + prior)


def trust(misses: Floats, tolerance: Floats | float) -> Floats:
    """Geman-McClure weights: 1 for no miss, a quarter at the tolerance, 0 for a missing point."""
    return np.fmax(1 / (1 + (misses / tolerance) ** 2) ** 2, 0)


def scatter_of(misses: Floats) -> Floats:
    """(frames, 1): the typical miss among the points that agree, even if most do not."""
    return 1.6 * quantile(misses, 0.25) + _PRECISION


def quantile(sizes: Floats, share: float) -> Floats:
    """(frames, 1), over each frame's finite sizes; 0 if it has none. Many times quicker than np.nanquantile."""
    rank = (np.isfinite(sizes).sum(axis=1) * share).astype(np.intp)
    return np.fmax(np.sort(sizes, axis=1)[np.arange(len(sizes)), rank, None], 0)


def _best_pair(places: Complexes, vectors: Complexes, present: Flags) -> tuple[Complexes, Complexes]:
    """The shift and twist, of those that a few pairs of points propose, that leave the least mean log miss."""
    order, frames = np.argsort(~present, axis=1, kind="stable"), np.arange(len(places))[:, None]
    slots = order[frames, (_DRAWS[:, None] * present.sum(axis=1)[:, None]).astype(np.intp)]
    (here, there), (first, second) = places[frames, slots], vectors[frames, slots]
    twists = (second - first) * (there - here).conj() / (np.abs(there - here) ** 2 + 100)
    shifts = first - twists * here
    misses = np.abs(vectors[:, None] - shifts[..., None] - twists[..., None] * places[:, None])
    votes = present * (np.abs(places) ** 2 + 100**2)  # subjects are framed in the middle
    best = (np.log(misses + 15 * _PRECISION) @ votes[..., None]).argmin(axis=1)
    return shifts[frames, best], twists[frames, best]
