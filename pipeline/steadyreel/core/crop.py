"""The crop limit: how much of the source a warp keeps, and how to hold a warp to it."""

from dataclasses import dataclass

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats

_HALVINGS = 16


@dataclass(frozen=True)
class Framing:
    aspect: float  # width over height, as displayed
    min_crop: float = 0.85


def crop_of(warps: Floats) -> Floats:
    """The linear share of the source's view that each of the warps (n, 9, 9, 2) keeps."""
    outline = np.concatenate([warps[:, 0, :-1], warps[:, :-1, -1], warps[:, -1, :0:-1], warps[:, :0:-1, 0]], axis=1)
    following = np.roll(outline, -1, axis=1)
    area = (outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]).sum(axis=1) / 2
    return np.sqrt(np.maximum(area, 0)) / 2


def confine(warps: Floats, min_crop: float) -> Floats:
    """Warps (n, 9, 9, 2) changed as little as it takes to show no border and to keep at least `min_crop`."""
    confined, fits = _slid_inside(warps, min_crop)
    if fits.all():
        return confined
    # Too turned or bent to fit anywhere: give up part of that, towards the plain crop, which always fits.
    plain = min_crop * LATTICE + warps[~fits].mean(axis=(1, 2), keepdims=True)
    bend = warps[~fits] - plain
    share = np.zeros((len(bend), 1, 1, 1))
    for halving in range(1, _HALVINGS + 1):
        trial = share + 0.5**halving
        share = np.where(_slid_inside(plain + trial * bend, min_crop)[1][:, None, None, None], trial, share)
    confined[~fits] = _slid_inside(plain + share * bend, min_crop)[0]
    return confined


def _slid_inside(warps: Floats, min_crop: float) -> tuple[Floats, np.ndarray]:
    """Warps widened to the limit and shifted into the frame, and whether each then fits."""
    centre = warps.mean(axis=(1, 2), keepdims=True)
    widening = np.maximum(1, min_crop / np.maximum(crop_of(warps), 1e-6))
    wide = centre + (warps - centre) * widening[:, None, None, None]
    low, high = wide.min(axis=(1, 2), keepdims=True), wide.max(axis=(1, 2), keepdims=True)
    return wide + np.maximum(-1 - low, 0) - np.maximum(high - 1, 0), (high - low <= 2 + 1e-9).all(axis=(1, 2, 3))
