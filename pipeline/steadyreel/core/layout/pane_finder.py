"""Finds the picture inside bars, a decorated frame or a blurred copy of itself.

A *seam* is a straight step across the frame that stays on its pixel while the scenery moves. Seams cut the frame into
bands, and the picture is the band whose fine detail changes: bars and titles never change, and a blur has no detail.
Everything is read from a few dozen lines of the full-size luma, so that the edges are exact.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import median_filter

from steadyreel.core.layout.pane import WHOLE_FRAME, Pane
from steadyreel.core.mesh import Floats

_LINES, _STRETCHES, _SAMPLED_FRAMES = 48, 12, 6
_FINE_DIAGONAL = 900  # larger frames are soft at the scale of a pixel, so steps are taken over several
# In 8-bit levels.
_LEAST_STEP, _TALLEST_STEP, _FLAT = 4, 24, 2
_LEAST_ACTIVITY, _MOST_STILL_SHARE = 0.4, 0.15
_LEAST_SEAM_SHARE, _CLEAR_SEAM_SHARE = 0.6, 0.8  # of the lines, that step at the seam
_THINNEST_BAR_PX, _NARROWEST_PICTURE = 3, 0.15
_SAME_SHARE = 0.004


class PaneFinder:
    """Follows the pane along a video. It changes at the frame where the old seams go or the new ones come."""

    def __init__(self, bit_depth: int) -> None:
        self._level = 2 ** (bit_depth - 8)
        self._pane = self._coming = WHOLE_FRAME
        self._surveys = 0

    def survey(self, lumas: Sequence[np.ndarray]) -> bool:
        """Looks at some frames before or after the next one, and says whether they showed the pane."""
        if self._pane == self._coming == WHOLE_FRAME and not _may_have_seams(lumas[len(lumas) // 2 :], self._level):
            return True
        self._surveys += 1
        if self._pane == self._coming != WHOLE_FRAME and self._surveys % 4 and self._has_seams(lumas[-1], self._pane):
            return True
        picked = [lumas[index] for index in np.unique(np.linspace(0, len(lumas) - 1, _SAMPLED_FRAMES).astype(int))]
        found = _find_pane(picked, self._level, has_bars_only=self._pane == WHOLE_FRAME)
        if found is not None:
            is_same = np.abs(np.subtract(found, self._pane)).max() < _SAME_SHARE
            self._coming = self._pane if is_same else found
        return found is not None

    def pane_of(self, luma: np.ndarray) -> Pane:
        old, new = self._pane, self._coming
        if new != old:
            is_inside = min(new.left - old.left, new.top - old.top, old.right - new.right, old.bottom - new.bottom) >= 0
            if self._has_seams(luma, new) and (is_inside or not self._has_seams(luma, old)):
                self._pane = new
        return self._pane

    def _has_seams(self, luma: np.ndarray, pane: Pane) -> bool:
        """Whether this frame steps at the pane's inner edges, or has nothing beyond them that could be missed."""
        stride, (left, top, right, bottom, _) = _stride(luma), pane
        across, down = _lines([luma], (top, bottom), self._level)[0], _lines([luma.T], (left, right), self._level)[0]
        for outward, edge in ((across[:, ::-1], 1 - left), (across, right), (down[:, ::-1], 1 - top), (down, bottom)):
            beyond = outward[:, round(outward.shape[1] * edge) - 1 :: stride][:, :10]
            steps = np.minimum(np.abs(np.diff(beyond)), _TALLEST_STEP).mean(axis=0)
            if len(steps) > 2 and steps[:2].max() < 2 * np.median(steps[2:]):
                return False
        return True


def _may_have_seams(lumas: Sequence[np.ndarray], level: int) -> bool:
    """A quick look at two frames, which rules out most videos."""
    stride = _stride(lumas[0])
    for planes in ((lumas[0], lumas[-1]), (lumas[0].T, lumas[-1].T)):
        lines = _lines([plane[:, ::stride] for plane in planes], (0, 1), level)
        heights = np.minimum(np.abs(np.diff(lines)), _TALLEST_STEP).mean(axis=1)
        if heights.size:
            excess = [each - 1.5 * median_filter(each, 13, mode="mirror") for each in heights]
            if np.minimum(*excess).max() > _LEAST_STEP / 2:
                return True
    return False


def _find_pane(lumas: Sequence[np.ndarray], level: int, has_bars_only: bool) -> Pane | None:
    """None if nothing moves, which leaves the layout unknown. Plain bars are known even then."""
    stride, planes = _stride(lumas[0]), (lumas, [luma.T for luma in lumas])
    if min(lumas[0].shape) < 16 * stride:
        return WHOLE_FRAME
    bars = [_between_flat_bars(_lines(each, (0, 1), level)) for each in planes]
    spans, is_collage = list(bars), False
    for axis in (1, 0):
        lines = _lines(planes[axis], spans[1 - axis], level)
        if (found := _picture_span(lines, stride)) is None:
            return _paired_bars(lumas, bars, level) if has_bars_only else None
        spans[axis], is_collage = found[:2], is_collage or found[2]
    (left, right), (top, bottom) = spans
    return Pane(left, top, right, bottom, is_collage)


class _Band(NamedTuple):
    """The pixels between two seams. A seam is clear if nearly every line shows it."""

    start: int
    end: int
    starts_clear: bool
    ends_clear: bool


def _picture_span(lines: Floats, stride: int) -> tuple[float, float, bool] | None:
    """Where the picture starts and ends along the lines (frames, lines, pixels), and whether it is a collage."""
    length = lines.shape[2]
    if len(lines) < 3:
        return None
    differences = lines[..., stride:] - lines[..., :-stride]
    fine = differences[..., stride:] - differences[..., :-stride]
    # The median passes over a title that changes once.
    activity = np.pad(np.median(np.minimum(np.abs(fine[2:] - fine[:-2]), 8).mean(axis=1), axis=0), stride, "edge")
    bounds = [(0, 0, 1.0), *_seams(lines, np.abs(differences), stride), (length, length, 1.0)]
    bands = [
        _Band(start, end, before > _CLEAR_SEAM_SHARE, after > _CLEAR_SEAM_SHARE)
        for (_, start, before), (end, _, after) in pairwise(bounds)
        if end > start
    ]
    wide = [band for band in bands if band.end - band.start > _NARROWEST_PICTURE * length]
    # A narrow band is picture only if all of it changes: a ticker has still margins.
    levels = {band: np.percentile(activity[band.start : band.end], 50 if band in wide else 15) for band in bands}
    liveliest = max((levels[band] for band in wide), default=0)
    if liveliest < _LEAST_ACTIVITY:
        return None
    # A seam that runs only part of the way may be a banner's edge, with dim scenery beyond it.
    pictures = [
        band for band in bands if levels[band] > (0.35 if band.starts_clear and band.ends_clear else 0.05) * liveliest
    ]
    start, end = pictures[0].start, pictures[-1].end
    # Before a still camera, a table's edge stays put too.
    if _still_share(lines[..., start:end:stride]) > _MOST_STILL_SHARE:
        return None
    is_collage = any(band.ends_clear for band in [band for band in pictures if band in wide][:-1])
    start, end = start * (start >= _THINNEST_BAR_PX), end if length - end >= _THINNEST_BAR_PX else length
    return start / length, end / length, is_collage


def _still_share(lines: Floats) -> float:
    """The share of the textured stretches of the lines that are the same in the first frame and the last."""
    first, last = (each - cv2.blur(each, (9, 1)) for each in (lines[0], lines[-1]))
    texture, change = (
        cv2.resize(np.abs(each), (_STRETCHES, _LINES), interpolation=cv2.INTER_AREA) for each in (first, last - first)
    )
    textured = texture > _LEAST_ACTIVITY
    return float(np.mean(change[textured] < 0.5 * texture[textured])) if textured.any() else 0.0


def _seams(lines: Floats, steps: Floats, stride: int) -> list[tuple[int, int, float]]:
    """For each seam: where the band before it ends, where the next starts, and the share of the lines that show it."""
    heights = np.median(np.minimum(steps, _TALLEST_STEP).mean(axis=1), axis=0)
    usual = median_filter(heights, 12 * stride + 1, mode="mirror")
    shares = np.median((steps >= _LEAST_STEP).mean(axis=1), axis=0)
    is_seam = (heights > 1.5 * usual + _LEAST_STEP) & (shares > _LEAST_SEAM_SHARE)
    seams = []
    for start, end in np.flatnonzero(np.diff(is_seam, prepend=False, append=False)).reshape(-1, 2):
        exact = np.median(np.abs(np.diff(lines[..., start : end + stride])).mean(axis=1), axis=0)
        sloped = start + np.flatnonzero(exact >= 0.4 * exact.max())
        seams.append((int(sloped[0]) + 1, int(sloped[-1]) + 1, float(shares[start:end].max())))
    return seams


def _between_flat_bars(lines: Floats) -> tuple[float, float]:
    low, high = np.percentile(lines[len(lines) // 2], [10, 90], axis=0)
    varied = np.flatnonzero(high - low > _FLAT)
    return (varied[0] / len(low), (varied[-1] + 1) / len(low)) if len(varied) > 8 else (0.0, 1.0)


def _paired_bars(lumas: Sequence[np.ndarray], spans: list[tuple[float, float]], level: int) -> Pane | None:
    """In a still picture a wall can look like one bar, but not like two that are alike and end at once."""
    edges = []
    for axis, plane in enumerate((lumas[-1], lumas[-1].T)):
        lines = _lines([plane], spans[1 - axis], level)
        length, stride = lines.shape[2], _stride(plane)
        seams = _seams(lines, np.abs(lines[..., stride:] - lines[..., :-stride]), stride)
        start, end = (seams[0][1], seams[-1][0]) if len(seams) > 1 else (0, length)
        outside = np.delete(lines[0], np.s_[max(0, start - 2 * stride) : end + 2 * stride], axis=1)
        is_flat = outside.size and np.ptp(np.percentile(outside, [15, 85])) <= _FLAT
        is_pair = is_flat and abs(start + end - length) <= 2 * stride and end - start > _NARROWEST_PICTURE * length
        edges.append((start / length, end / length) if is_pair else (0.0, 1.0))
    (left, right), (top, bottom) = edges
    return pane if (pane := Pane(left, top, right, bottom)) != WHOLE_FRAME else None


def _lines(planes: Sequence[np.ndarray], span: Sequence[float], level: int) -> Floats:
    """Some rows (frames, lines, pixels) of each plane, from a span of its height, in 8-bit levels."""
    rows = (np.linspace(span[0], span[1], 2 * _LINES + 1)[1::2] * len(planes[0])).astype(int)
    return np.array([plane[rows] for plane in planes], np.float32) / np.float32(level)


def _stride(luma: np.ndarray) -> int:
    return max(1, round(np.hypot(*luma.shape) / _FINE_DIAGONAL))
