"""The crop limit: how much of the source a warp keeps, and how to hold a warp to it.

With filled edges the view may go beyond the frame, as far as a neighbour shows the scenery. *Margins* (4, 2) say how
far, for x and y at each corner: top left, top right, bottom left, bottom right. A frame has several such options, one
for each neighbour and a first of zeros for itself, and each corner may take a different one.
"""

from dataclasses import dataclass

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats

_HALVINGS = 16


@dataclass(frozen=True)
class Framing:
    aspect: float  # width over height, as displayed
    min_crop: float = 0.85


def corners_of(meshes: Floats) -> Floats:
    return meshes[..., [0, 0, -1, -1], [0, -1, 0, -1], :]


CORNERS = corners_of(LATTICE)


def crop_of(warps: Floats) -> Floats:
    """The linear share of the source's view that each of the warps (n, 9, 9, 2) keeps."""
    outline = np.concatenate([warps[:, 0, :-1], warps[:, :-1, -1], warps[:, -1, :0:-1], warps[:, :0:-1, 0]], axis=1)
    following = np.roll(outline, -1, axis=1)
    area = (outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]).sum(axis=1) / 2
    return np.sqrt(np.maximum(area, 0)) / 2


def share_outside(warp: Floats) -> float:
    """The share of a warp's view that lies beyond the frame."""
    return 0.0 if np.abs(warp).max() <= 1 else 1 - float(np.divide(*crop_of(np.array([warp.clip(-1, 1), warp]))) ** 2)


def best_margins(options: Floats, warps: Floats, min_crop: float) -> Floats:
    """Of each corner's options (n, options, 4, 2), the one (n, 4, 2) that leaves it most room where the warp has it."""
    beyond = corners_of(warps) * CORNERS - 1
    slack = options - beyond[:, None]
    # An option that cuts into the frame could leave no room for the narrowest view.
    merit = np.where(options.min(axis=3) < (min_crop - 1) / 3, -np.inf, slack.min(axis=3) + 0.05 * slack.max(axis=3))
    return np.take_along_axis(options, merit.argmax(axis=1)[:, None, :, None], axis=1)[:, 0]


def confine(warps: Floats, min_crop: float, margins: Floats | None = None) -> Floats:
    """Warps (n, 9, 9, 2) changed as little as it takes to keep at least `min_crop`, and to stay within the frame.

    With `margins` (n, 4, 2), each side may go out by the larger of its two corners'.
    """
    outward = np.zeros((len(warps), 4, 2)) if margins is None else np.maximum(margins, 0)
    limits = np.stack([sign * (1 + (outward * (sign == CORNERS)).max(axis=1)) for sign in (-1, 1)], axis=1)
    confined, fits = _slid_inside(warps, min_crop, limits)
    if fits.all():
        return confined
    # Too turned or bent to fit anywhere: give up part of that, towards the plain crop, which always fits.
    plain = min_crop * LATTICE + warps[~fits].mean(axis=(1, 2), keepdims=True)
    bend = warps[~fits] - plain
    share = np.zeros((len(bend), 1, 1, 1))
    for halving in range(1, _HALVINGS + 1):
        trial = share + 0.5**halving
        share = np.where(
            _slid_inside(plain + trial * bend, min_crop, limits[~fits])[1][:, None, None, None], trial, share
        )
    confined[~fits] = _slid_inside(plain + share * bend, min_crop, limits[~fits])[0]
    return confined


def _slid_inside(warps: Floats, min_crop: float, limits: Floats) -> tuple[Floats, np.ndarray]:
    """Warps widened to the crop limit and shifted between their limits (n, 2, xy), and whether each then fits."""
    centre = warps.mean(axis=(1, 2), keepdims=True)
    widening = np.maximum(1, min_crop / np.maximum(crop_of(warps), 1e-6))
    wide = centre + (warps - centre) * widening[:, None, None, None]
    low, high = wide.min(axis=(1, 2), keepdims=True), wide.max(axis=(1, 2), keepdims=True)
    least, most = np.moveaxis(limits, 1, 0)[:, :, None, None]
    fits = (high - low <= most - least + 1e-9).all(axis=(1, 2, 3))
    return wide + np.maximum(least - low, 0) - np.maximum(high - most, 0), fits
