"""Tracks the scenery alone: not what is masked, and not a subject before a still camera."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyreel.core.layout.masks import painted_over
from steadyreel.core.mesh import Pixels
from steadyreel.core.tracking.consensus import support
from steadyreel.core.tracking.layers import layer_doubt
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.still_camera import StillCameraDetector
from steadyreel.core.tracking.tracker import Tracker, Tracks, half_interior

_CHECK_EVERY, _CHECK_EVERY_WHEN_CLEAR, _CLEAR_CHECKS = 7, 21, 3  # for a second layer, in frames
_STAYED = 0.002  # about half a pixel of the thumbnail


class Scenery(NamedTuple):
    thumbnail: Pixels
    painted: Pixels  # the same, with both masks painted over
    hidden: Pixels | None  # whole areas that do not count

    @classmethod
    def of(cls, thumbnail: Pixels, hidden: Pixels | None = None, watermark: Pixels | None = None) -> "Scenery":
        masks = [mask for mask in (hidden, watermark) if mask is not None]
        return cls(thumbnail, painted_over(thumbnail, np.maximum.reduce(masks)) if masks else thumbnail, hidden)


class SceneryTracker:
    """Takes one video's frames in order."""

    def __init__(self, aspect: float) -> None:
        self._aspect, self._tracker, self._still_camera = aspect, Tracker(aspect), StillCameraDetector()
        self._layer_doubt, self._clear_checks, self._frames_to_next_check = 0.0, 0, 0

    def step(self, scenery: Scenery) -> Tracks:
        frame, before = self._tracker.frame, self._tracker.detail
        tracks, after = self._tracker.step(scenery.painted, scenery.hidden), self._tracker.detail
        if self._still_camera.is_still(scenery.thumbnail, scenery.hidden, is_ruled_out=_all_moved(tracks)):
            return replace(tracks, still=True)
        if frame is None or before is None or after is None or not support(tracks.end[None, :, 0]):
            return tracks
        self._frames_to_next_check -= 1
        if self._frames_to_next_check <= 0:
            flow = motion_of([tracks], self._aspect).flow[0]
            self._layer_doubt = layer_doubt(before, after, half_interior(frame), flow)
            self._clear_checks = 0 if self._layer_doubt else self._clear_checks + 1
            self._frames_to_next_check = _CHECK_EVERY if self._clear_checks < _CLEAR_CHECKS else _CHECK_EVERY_WHEN_CLEAR
        return replace(tracks, layer_doubt=self._layer_doubt)


def _all_moved(tracks: Tracks) -> bool:
    """Whether most cells have a point, and hardly one of them stayed."""
    moves = np.abs(tracks.end - tracks.start).max(axis=1)
    return bool(np.count_nonzero(moves > 0) > len(moves) / 2 and np.count_nonzero(moves < _STAYED) < 3)
