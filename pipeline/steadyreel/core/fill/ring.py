"""Compares a frame with its neighbours on a *ring* of samples just inside its edges.

What holds there is the best guess at what holds just outside. Everything is pooled at the 32 vertices of the frame's
outline, and spread from them over the mesh.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, bilinear_weights, pixel_centres

_LENGTH, _INSETS = 96, np.array([0.018, 0.035, 0.055, 0.08])  # samples along a side; unit coordinates
_MOST_SHIFT_PX, _MOST_LOCAL_GAIN = 1.5, 0.04
_UNKNOWN_DOUBT = 60.0


def _matrices() -> tuple[Floats, Floats, Floats]:
    """From a mesh to the ring's samples, from an inset of those to the outline's vertices, and from these to a mesh."""
    along, inward = np.meshgrid(pixel_centres(_LENGTH), _INSETS)
    sides = [(inward - 1, along), (1 - inward, along), (along, inward - 1), (along, 1 - inward)]
    x, y = np.moveaxis(np.array(sides), 0, 2).reshape(2, -1)  # by inset, side and place along it
    to_ring = (bilinear_weights(y)[:, :, None] * bilinear_weights(x)[:, None]).reshape(len(x), -1)
    vertices = LATTICE.reshape(-1, 2)
    on_outline = np.abs(vertices).max(axis=1) == 1
    pool = to_ring[: 4 * _LENGTH, on_outline]
    nearness = 1 / (np.square(vertices[on_outline, None] - vertices).sum(axis=2) + 1e-3) ** 3
    return (
        to_ring.T.copy(),
        pool / pool.sum(axis=0) / len(_INSETS),
        (nearness / nearness.sum(axis=0)).astype(np.float32),
    )


_TO_RING, _POOL, _SPREAD = _matrices()


def aligned(picture: Floats, others: Sequence[Floats], places: Floats) -> tuple[Floats, Floats, Floats]:
    """Refines where (n, 9, 9, 2) the others show the picture's vertices, and gives their gains and doubts (n, 9, 9).

    Pictures are float32 with black at 0, and NaN where they do not count. A doubt is the root mean square of what
    still differs, in grey levels.
    """
    slopes = [cv2.Sobel(picture, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))]
    own, across, down = _on_ring([picture, *slopes], np.broadcast_to(LATTICE, (3, *LATTICE.shape)))
    own[np.isnan(across + down)] = np.nan
    seen, wanted, known = _where_known(_on_ring(others, places), own)
    gain = (wanted.sum(axis=1, keepdims=True) + 1) / (seen.sum(axis=1, keepdims=True) + 1)
    shifts_px = _shifts_px(wanted - gain * seen, known, np.nan_to_num(across), np.nan_to_num(down))
    shifts = (shifts_px @ _SPREAD).transpose(1, 2, 0) * 2 / picture.shape[::-1]
    places = (places + shifts.reshape(places.shape)).astype(np.float32)
    gains, doubts = _gains_and_doubts(*_where_known(_on_ring(others, places), own), gain)
    return places, (gains @ _SPREAD).reshape(places.shape[:3]), (doubts @ _SPREAD).reshape(places.shape[:3])


def _shifts_px(miss: Floats, known: Floats, across: Floats, down: Floats) -> Floats:
    """One damped step of Lucas-Kanade (xy, n, 32) at each vertex."""
    terms = known * across**2, known * (across * down), known * down**2, miss * across, miss * down
    xx, xy, yy, pull_x, pull_y = _pooled(terms)
    damping = 0.05 * (xx + yy) + 0.5
    xx, yy = xx + damping, yy + damping
    shifts_px = np.stack([yy * pull_x - xy * pull_y, xx * pull_y - xy * pull_x]) / (xx * yy - xy * xy)
    return shifts_px.clip(-_MOST_SHIFT_PX, _MOST_SHIFT_PX)


def _gains_and_doubts(seen: Floats, wanted: Floats, known: Floats, gain: Floats) -> tuple[Floats, Floats]:
    terms = known, seen, wanted, seen**2, seen * wanted, wanted**2
    share, seen_mean, wanted_mean, seen_square, product, wanted_square = _pooled(terms)
    # A local gain evens out vignetting. A large one would hide a subject.
    gains = np.clip((wanted_mean + 1) / (seen_mean + 1), gain * (1 - _MOST_LOCAL_GAIN), gain * (1 + _MOST_LOCAL_GAIN))
    errors = np.maximum(wanted_square - 2 * gains * product + gains**2 * seen_square, 0)
    # A vertex that the neighbour does not show takes the neighbour's mean.
    typical = (errors.sum(axis=1, keepdims=True) + 0.003 * _UNKNOWN_DOUBT**2) / (share.sum(1, keepdims=True) + 0.003)
    return gains, np.sqrt((errors + 0.1 * typical) / (share + 0.1))


def _on_ring(pictures: Sequence[np.ndarray], places: Floats) -> Floats:
    """Each picture (n, samples) at the ring's places in it. NaN where it does not show them."""
    places_px = ((places + 1) * np.divide(pictures[0].shape[::-1], 2) - 0.5).astype(np.float32)
    maps = (np.moveaxis(places_px, 3, 1).reshape(-1, len(_TO_RING)) @ _TO_RING).reshape(len(places), 2, 1, -1)
    pairs = zip(pictures, maps, strict=True)
    return np.concatenate([cv2.remap(each, xs, ys, cv2.INTER_LINEAR, borderValue=np.nan) for each, (xs, ys) in pairs])


def _where_known(seen: Floats, own: Floats) -> tuple[Floats, Floats, Floats]:
    known = np.isfinite(seen + own)
    return np.where(known, seen, 0), np.where(known, own, 0), known.astype(np.float32)


def _pooled(terms: Sequence[Floats]) -> Floats:
    """Means (terms, n, 32) of values on the ring, around each vertex of the outline."""
    return np.array([term.reshape(len(term), len(_INSETS), -1).sum(axis=1) for term in terms]) @ _POOL
