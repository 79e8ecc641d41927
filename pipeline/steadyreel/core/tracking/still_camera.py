"""Tells when the camera stands still, whatever moves in front of it.

Fits of motion follow the most detailed part of the picture, and that may be a subject. But only a still camera leaves
texture dead still all over the picture. A dashboard lies along one side, and a watermark also covers what moves.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels

_CELLS, _SIZE = (12, 12), (144, 144)
_LAG_FRAMES, _HISTORY_FRAMES = 6, 20
_LEAST_TEXTURE, _LEAST_MOVEMENT = 0.6, 1.0  # a cell's mean fine detail, and its change, in grey levels
_MOST_CHANGE = 0.45  # over the detail; unrelated pictures have about 1.4
_LEAST_SHARE, _LEAST_SPAN = 0.12, 0.6  # of the cells; of the width and of the height
_OVERLAY_LIKENESS, _LIKENESS_RATE = 0.14, 0.35
_OVERLAY_EVERY, _OVERLAY_EVERY_WHEN_CLEAR, _CLEAR_TESTS = 3, 15, 3


@dataclass
class _Seen:
    thumbnail: Pixels

    @cached_property
    def detail(self) -> Floats:
        half = cv2.resize(cv2.pyrDown(self.thumbnail), _SIZE).astype(np.float32)
        return half - cv2.blur(half, (7, 7))


class StillCameraDetector:
    """Takes one video's thumbnails in order."""

    def __init__(self) -> None:
        self._history = deque[_Seen](maxlen=_HISTORY_FRAMES)
        self._likeness: float | None = None
        self._frames_to_wait = self._frames_to_next_test = self._clear_tests = 0
        self._is_overlaid = False

    def is_still(self, thumbnail: Pixels, hidden: Pixels | None, is_ruled_out: bool) -> bool:
        """Whether the camera stood still from the frame before to this one. One that is ruled out is only kept."""
        seen = _Seen(thumbnail)
        # An older frame too, since a moving camera can halt for a moment.
        earlier = [
            self._history[-min(lag, len(self._history))] for lag in (1, _LAG_FRAMES, _HISTORY_FRAMES) if self._history
        ]
        self._history.append(seen)
        self._frames_to_next_test -= 1
        if not earlier or is_ruled_out:
            self._frames_to_wait = _LAG_FRAMES // 2 if earlier else 0
            return False
        visible = np.ones(_CELLS, bool) if hidden is None else _cells(hidden) < 16
        texture = _cells(np.abs(seen.detail))
        change = np.maximum(*(_cells(cv2.absdiff(seen.detail, each.detail)) for each in earlier[:2]))
        still = visible & (texture > _LEAST_TEXTURE) & (change < _MOST_CHANGE * texture)
        if not _is_widespread(still, visible):
            self._frames_to_wait = _LAG_FRAMES // 2
            return False
        self._frames_to_wait = max(0, self._frames_to_wait - 1)
        if self._frames_to_next_test <= 0:
            self._frames_to_next_test = _OVERLAY_EVERY
            self._is_overlaid = self._has_overlay(seen, earlier, change * visible)
        return not self._is_overlaid and not self._frames_to_wait

    def _has_overlay(self, seen: _Seen, earlier: list[_Seen], change: Floats) -> bool:
        """Whether the cells that change most keep some of their finest detail in its place."""
        moving = change > np.maximum(_LEAST_MOVEMENT, np.percentile(change, 80))
        if moving.mean() < _LEAST_SHARE / 2:
            return False
        now, *before = (cv2.resize(cv2.Laplacian(each.thumbnail, cv2.CV_32F), _SIZE) for each in (seen, *earlier))
        by_cell = (_cells(now * then) / np.sqrt(_cells(now * now) * _cells(then * then) + 1e-6) for then in before)
        likeness = min(float(np.median(each[moving])) for each in by_cell)
        known = likeness if self._likeness is None else self._likeness
        self._likeness = known + _LIKENESS_RATE * (likeness - known)
        self._clear_tests = self._clear_tests + 1 if likeness < _OVERLAY_LIKENESS else 0
        if self._clear_tests >= _CLEAR_TESTS:  # the test is dear, and overlays seldom come and go
            self._frames_to_next_test = _OVERLAY_EVERY_WHEN_CLEAR
        return self._likeness > _OVERLAY_LIKENESS


def _is_widespread(still: np.ndarray, visible: np.ndarray) -> bool:
    if still.sum() <= _LEAST_SHARE * visible.sum():
        return False
    places = np.sort(np.argwhere(still), axis=0)
    (top, left), (bottom, right) = places[len(places) // 20], places[-1 - len(places) // 20]
    rows, columns = visible.any(axis=1).sum(), visible.any(axis=0).sum()
    return bool(min((bottom - top + 1) / rows, (right - left + 1) / columns) > _LEAST_SPAN)


def _cells(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, _CELLS, interpolation=cv2.INTER_AREA)
