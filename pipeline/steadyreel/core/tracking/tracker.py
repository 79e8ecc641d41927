"""The tracker: about one corner in each cell of a grid, followed from frame to frame by pyramidal Lucas-Kanade.

It has no weights and shares nothing with the generators. One point to a cell makes every part of the picture count
by its area, however much detail it has. A point keeps its slot while it lasts, so three frames give its acceleration.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels, half_sides
from steadyreel.core.thumbnail import THUMBNAIL_DIAGONAL

_CELL = 28
_WINDOW = 16  # OpenCV's vector code takes eight pixels at a time, so this is as quick as 11
_BESIDE = np.ones((_WINDOW // 2 + 1,) * 2, np.uint8)
_SURROUNDINGS = 61  # brightness that varies more slowly than this is lighting, not detail
_CONTRAST = 24.0
_BLANK_CONTRAST = 0.4
_BLACK = 24
_WEAKEST_CORNER = 2e-5
_WORST_MISMATCH = 0.8  # of a window's own contrast
_LUCKY_SHARE = 0.33  # between unrelated pictures, this many of the points can find some match
_RESEED_EVERY = 8
_LEVELS = 3
_CALM_PX = (0.4, 1.0)  # 0 and 1 pyramid levels suffice while points land this near where they were expected
_COARSE_SIDE = 40
_REACH = 8  # how far a jolt may have moved the picture, in pixels at that size
_LEAST_LIKENESS = 0.6


@dataclass(frozen=True)
class Tracks:
    """How the points moved into one frame from the frame before, in unit coordinates."""

    start: Floats  # (slots, 2); NaN where the slot is empty
    end: Floats  # (slots, 2); NaN where the point was lost, too
    cut: bool
    still: bool = False  # the camera is known to have stood still, so points that moved are on a subject
    layer_doubt: float | None = None  # from the latest check (layers.py); None unless points show the camera moving

    def then(self, later: "Tracks") -> "Tracks":
        """These tracks and the next frame's, as one step."""
        end = np.where(later.start[:, :1] == self.end[:, :1], later.end, np.nan)
        return Tracks(self.start, end, self.cut or later.cut, self.still and later.still, later.layer_doubt)


class Tracker:
    """Takes one video's grey thumbnails in order. `aspect` is their width over height, with pixels made square."""

    def __init__(self, aspect: float) -> None:
        self._size = working_size(aspect)
        self._columns, self._rows = self._size // _CELL
        self._points = np.full((self._rows * self._columns, 2), np.nan, np.float32)  # in pixels
        self._contrasts = np.ones(len(self._points), np.float32)
        self._moves = np.zeros_like(self._points)  # each slot's latest
        self._levels = _LEVELS
        self.frame: Pixels | None = None
        """The latest, at the working size."""
        self.detail: Pixels | None = None
        self._hidden: np.ndarray | None = None  # and what is beside it
        self._seeded = self._frames_since_seeding = 0

    def step(self, thumbnail: Pixels, hidden: Pixels | None = None) -> Tracks:
        """No point is kept in or beside what is `hidden`, which the thumbnail should have painted over."""
        frame = resized(thumbnail, *self._size)
        self._hidden = None if hidden is None else cv2.dilate(resized(hidden, *self._size), _BESIDE)
        detail = detail_of(frame)
        start, end, cut = self._points, np.full_like(self._points, np.nan), self.frame is None
        if self.frame is not None and self.detail is not None and detail is not None:
            if self._frames_since_seeding >= _RESEED_EVERY or _count(start) <= 0.8 * self._seeded:
                start = self._reseeded(self.frame, self.detail)
            end = self._searched(start, self.detail, detail)
            if _count(end) < _LUCKY_SHARE * _count(start):
                cut = is_cut(self.frame, frame)
                end[:] = np.nan
        if self._hidden is not None:
            x, y = np.nan_to_num(end).astype(int).T
            end[self._hidden[y, x] > 0] = np.nan
        start_units, end_units = (np.array([start, end]) + 0.5) * (2 / self._size).astype(np.float32) - 1
        self.frame, self.detail, self._points = frame, detail, end
        self._frames_since_seeding += 1
        return Tracks(start_units, end_units, cut)

    def _searched(self, start: Floats, before: Pixels, after: Pixels) -> Floats:
        """Looks no further than it must: where a calm camera leads, then all around, then where a jolt threw it."""
        points, is_calm = _count(start), self._levels < _LEVELS
        if is_calm:
            end = self._followed(start, before, after, self._moves, self._levels)
        if not is_calm or _count_near(end - start, self._moves, 2 * _CALM_PX[self._levels]) < 0.7 * points:
            end = self._followed(start, before, after)
        if _count(end) < 0.5 * points:
            end = max(end, self._followed(start, before, after, _shift_between(before, after)), key=_count)
        moves = end - start
        enough = (levels for levels, px in enumerate(_CALM_PX) if _count_near(moves, self._moves, px) > 0.7 * points)
        self._levels = next(enough, _LEVELS)
        np.copyto(self._moves, moves, where=np.isfinite(moves))
        return end

    def _followed(
        self, start: Floats, before: Pixels, after: Pixels, shifts: Floats | float = 0.0, levels: int = _LEVELS
    ) -> Floats:
        end = np.full_like(start, np.nan)
        slots = np.flatnonzero(np.isfinite(start[:, 0]))
        if len(slots):
            found, mismatch = follow(before, after, start[slots], (start + shifts)[slots], levels)
            inside = ((found > _WINDOW / 4) & (found < self._size - 1 - _WINDOW / 4)).all(axis=1)
            kept = inside & (mismatch < _WORST_MISMATCH * self._contrasts[slots])
            end[slots[kept]] = found[kept]
        return end

    def _reseeded(self, frame: Pixels, detail: Pixels) -> Floats:
        """The points, thinned to one in each cell, and with the best corner of every empty cell added."""
        half = cv2.pyrDown(detail)
        strength, interior = np.zeros(half.shape, np.float32), half_interior(frame)
        strength[interior] = cv2.cornerMinEigenVal(half, 5)[interior]
        if self._hidden is not None:
            strength[self._hidden[::2, ::2] > 0] = 0
        points = self._points.copy()
        slots = np.flatnonzero(np.isfinite(points[:, 0]))
        x, y = (points[slots] / 2).astype(int).T
        side = _CELL // 2
        left, top = (self._size // 2 - side * np.array([self._columns, self._rows])) // 2
        cells = strength[top : top + side * self._rows, left : left + side * self._columns]
        cells = cells.reshape(self._rows, side, self._columns, side).swapaxes(1, 2).reshape(len(points), -1)
        best = cells.max(axis=1)

        homes = np.clip((y - top) // side, 0, self._rows - 1) * self._columns
        homes += np.clip((x - left) // side, 0, self._columns - 1)
        sound = strength[y, x] > np.maximum(_WEAKEST_CORNER, 0.15 * best[homes])
        taken, first = np.unique(homes[sound], return_index=True)
        free = np.delete(np.arange(len(points)), slots[sound][first])
        best[taken] = 0
        empty = np.flatnonzero(best > _WEAKEST_CORNER)
        (row, column), (down, across) = divmod(empty, self._columns), divmod(cells[empty].argmax(axis=1), side)
        points[free], self._moves[free] = np.nan, np.median(self._moves, axis=0)
        points[free[: len(empty)]] = 2 * np.stack([left + column * side + across, top + row * side + down], axis=1)

        x, y = np.nan_to_num(points / 2).astype(int).T
        self._contrasts = _local_contrast(half)[y, x]
        self._seeded, self._frames_since_seeding = _count(points), 0
        return points


def working_size(aspect: float) -> np.ndarray:
    """The width and height at which every video of one shape is tracked, so that its size does not sway the result."""
    return np.maximum(np.round(half_sides(aspect) * THUMBNAIL_DIAGONAL), 2 * _CELL).astype(int)


def resized(picture: Pixels, width: int, height: int) -> Pixels:
    return picture if picture.shape == (height, width) else np.asarray(cv2.resize(picture, (width, height)), np.uint8)


def detail_of(frame: Pixels) -> Pixels | None:
    """A frame without its lighting and at a standard contrast, so that flicker is not motion. None if it is blank."""
    lighting = cv2.blur(frame, (_SURROUNDINGS, _SURROUNDINGS))
    contrast = cv2.norm(frame, lighting, cv2.NORM_L2) / frame.size**0.5
    if contrast < _BLANK_CONTRAST:
        return None
    gain = _CONTRAST / contrast
    return np.asarray(cv2.addWeighted(frame, gain, lighting, -gain, 128), np.uint8)


def follow(
    before: Pixels, after: Pixels, points: Floats, guesses: Floats, levels: int = _LEVELS
) -> tuple[Floats, Floats]:
    """Where points (n, 2) of one picture lie in another, in pixels, and by how many grey levels the windows differ."""
    found, status, mismatch = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(_WINDOW, _WINDOW),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-6,
    )
    return np.asarray(found, np.float32), np.where(status.ravel(), mismatch.ravel(), np.inf)


def half_interior(frame: Pixels) -> tuple[slice, ...]:
    """The rows and columns of a halved frame that are clear of its edges and its black bars."""
    lit = frame[::2, ::2] > _BLACK
    margin = _WINDOW // 4 + 1
    spans = []
    for axis in (1, 0):
        lines = np.asarray(lit.any(axis=axis))
        first, last = int(lines.argmax()), int(lines[::-1].argmax())
        if abs(first - last) > margin or len(lines) - first - last < 4 * margin:  # a dark scene: bars come in pairs
            first = last = 0
        spans.append(slice(first + margin, len(lines) - last - margin))
    return tuple(spans)


def _local_contrast(half: np.ndarray) -> Floats:
    window = _WINDOW // 2, _WINDOW // 2
    mean = cv2.boxFilter(half, cv2.CV_32F, window)
    variance = cv2.sqrBoxFilter(half, cv2.CV_32F, window) - mean**2
    return np.sqrt(variance.clip(min=1))


def _shift_between(before: Pixels, after: Pixels) -> Floats:
    first, second = (cv2.pyrDown(cv2.pyrDown(picture)).astype(np.float32) - 128 for picture in (before, after))
    return 4 * np.array(cv2.phaseCorrelate(first, second)[0])


def _count(points: Floats) -> int:
    return int(np.count_nonzero(np.isfinite(points[:, 0])))


def _count_near(moves: Floats, expected: Floats, within_px: float) -> int:
    return int(np.count_nonzero(np.hypot(*(moves - expected).T) < within_px))


def is_cut(before: Pixels, after: Pixels) -> bool:
    """Whether two grey frames, between which little could be tracked, belong to different shots."""
    first, second = _coarse(before), _coarse(after)
    middle = second[_REACH:-_REACH, _REACH:-_REACH]
    return float(cv2.matchTemplate(first, middle, cv2.TM_CCOEFF_NORMED).max()) < _LEAST_LIKENESS


def _coarse(frame: Pixels) -> np.ndarray:
    """The frame's shapes, without the broad light and shade that many shots share, such as a sky over the ground."""
    small = cv2.resize(frame, (_COARSE_SIDE, _COARSE_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return small - cv2.blur(small, (7, 7))
