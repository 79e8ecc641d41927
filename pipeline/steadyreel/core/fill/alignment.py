"""Refines where a frame's neighbours show its scenery, matches their exposure, and finds what still differs.

They are compared at fixed samples: on a ring just inside the edges, which is the best guess at what holds just outside,
or all over the frame. Everything is pooled at vertices of the mesh.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, bilinear_weights, pixel_centres

_MOST_SHIFT_PX, _MOST_LOCAL_GAIN = 1.5, 0.04
_UNKNOWN_DOUBT = 60.0


class Samples(NamedTuple):
    """Three matrices."""

    from_mesh: Floats  # (81, samples)
    to_vertices: Floats  # (samples, vertices): means around those that are measured
    to_mesh: Floats  # (vertices, 81): each of the others follows the nearest

    @classmethod
    def at(cls, points: Floats, measured: np.ndarray) -> "Samples":
        x, y = points.reshape(2, -1)
        weights = (bilinear_weights(y)[:, :, None] * bilinear_weights(x)[:, None]).reshape(len(x), -1)
        vertices, pool = LATTICE.reshape(-1, 2), weights[:, measured.ravel()]
        nearness = 1 / (np.square(vertices[measured.ravel(), None] - vertices).sum(axis=2) + 1e-3) ** 3
        return cls(weights.T.copy(), pool / pool.sum(axis=0), (nearness / nearness.sum(axis=0)).astype(np.float32))

    def pooled(self, terms: Sequence[Floats]) -> Floats:
        """(terms, n, vertices) from values (n, samples)."""
        return (np.concatenate(terms) @ self.to_vertices).reshape(len(terms), len(terms[0]), -1)

    def read(self, pictures: Sequence[np.ndarray], places: Floats) -> Floats:
        """Each picture (n, samples) where its mesh of places says. NaN where it does not show them."""
        places_px = ((places + 1) * np.divide(pictures[0].shape[::-1], 2) - 0.5).astype(np.float32)
        meshes = np.moveaxis(places_px, 3, 1).reshape(-1, len(self.from_mesh))
        pairs = zip(pictures, (meshes @ self.from_mesh).reshape(len(places), 2, 1, -1), strict=True)
        return np.concatenate([cv2.remap(each, x, y, cv2.INTER_LINEAR, borderValue=np.nan) for each, (x, y) in pairs])


_ALONG, _INWARD = np.meshgrid(pixel_centres(96), 1 - np.array([0.018, 0.035, 0.055, 0.08]))
ON_OUTLINE = np.abs(LATTICE).max(axis=2) == 1
RING = Samples.at(np.stack([[-_INWARD, _INWARD, _ALONG, _ALONG], [_ALONG, _ALONG, -_INWARD, _INWARD]]), ON_OUTLINE)
ALL_OVER = Samples.at(np.array(np.meshgrid(pixel_centres(56), pixel_centres(56))), np.ones_like(ON_OUTLINE))


def aligned(
    picture: Floats, others: Sequence[Floats], places: Floats, samples: Samples
) -> tuple[Floats, Floats, Floats]:
    """Refines where (n, 9, 9, 2) the others show the picture's vertices, and gives their gains and doubts (n, 9, 9).

    Pictures are float32 with black at 0, and NaN where they do not count. A doubt is the root mean square of what
    still differs, in grey levels.
    """
    slopes = [cv2.Sobel(picture, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))]
    own, across, down = samples.read([picture, *slopes], np.broadcast_to(LATTICE, (3, *LATTICE.shape)))
    own[np.isnan(across + down)] = np.nan
    seen, wanted, known = _where_known(samples.read(others, places), own)
    gain = (wanted.sum(axis=1, keepdims=True) + 1) / (seen.sum(axis=1, keepdims=True) + 1)
    shifts_px = _shifts_px(samples, wanted - gain * seen, known, np.nan_to_num(across), np.nan_to_num(down))
    shifts = (shifts_px @ samples.to_mesh).transpose(1, 2, 0) * 2 / picture.shape[::-1]
    places = (places + shifts.reshape(places.shape)).astype(np.float32)
    gains, doubts = _gains_and_doubts(samples, *_where_known(samples.read(others, places), own), gain)
    return (
        places,
        (gains @ samples.to_mesh).reshape(places.shape[:3]),
        (doubts @ samples.to_mesh).reshape(places.shape[:3]),
    )


def _shifts_px(samples: Samples, miss: Floats, known: Floats, across: Floats, down: Floats) -> Floats:
    """One damped step of Lucas-Kanade (xy, n, vertices) at each vertex."""
    terms = known * across**2, known * (across * down), known * down**2, miss * across, miss * down
    xx, xy, yy, pull_x, pull_y = samples.pooled(terms)
    damping = 0.05 * (xx + yy) + 0.5
    xx, yy = xx + damping, yy + damping
    shifts_px = np.stack([yy * pull_x - xy * pull_y, xx * pull_y - xy * pull_x]) / (xx * yy - xy * xy)
    return shifts_px.clip(-_MOST_SHIFT_PX, _MOST_SHIFT_PX)


def _gains_and_doubts(
    samples: Samples, seen: Floats, wanted: Floats, known: Floats, gain: Floats
) -> tuple[Floats, Floats]:
    terms = known, seen, wanted, seen**2, seen * wanted, wanted**2
    share, seen_mean, wanted_mean, seen_square, product, wanted_square = samples.pooled(terms)
    # A local gain evens out vignetting. A large one would hide a subject.
    gains = np.clip((wanted_mean + 1) / (seen_mean + 1), gain * (1 - _MOST_LOCAL_GAIN), gain * (1 + _MOST_LOCAL_GAIN))
    errors = np.maximum(wanted_square - 2 * gains * product + gains**2 * seen_square, 0)
    # A vertex that the neighbour does not show takes the neighbour's mean.
    typical = (errors.sum(axis=1, keepdims=True) + 0.003 * _UNKNOWN_DOUBT**2) / (share.sum(1, keepdims=True) + 0.003)
    return gains, np.sqrt((errors + 0.1 * typical) / (share + 0.1))


def _where_known(seen: Floats, own: Floats) -> tuple[Floats, Floats, Floats]:
    known = np.isfinite(seen + own)
    return np.where(known, seen, 0), np.where(known, own, 0), known.astype(np.float32)
