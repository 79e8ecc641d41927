"""Tracks the scenery alone: not what is masked, and not a subject before a still camera."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyreel.core.layout.masks import painted_over
from steadyreel.core.mesh import Pixels
from steadyreel.core.tracking.layers import layer_doubt
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.still_camera import StillCameraDetector
from steadyreel.core.tracking.tracker import Tracker, Tracks, half_interior

_CHECK_LAYERS_EVERY = 7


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
        self._frames_to_next_check = 0

    def step(self, scenery: Scenery) -> Tracks:
        still = self._still_camera.is_still(scenery.thumbnail, scenery.hidden)
        frame, before = self._tracker.frame, self._tracker.detail
        tracks = replace(self._tracker.step(scenery.painted, scenery.hidden), still=still)
        self._frames_to_next_check -= 1
        if self._frames_to_next_check > 0 or still or frame is None or before is None or self._tracker.detail is None:
            return tracks
        motion = motion_of([tracks], self._aspect)
        if not motion.confidence[0]:
            return tracks
        self._frames_to_next_check = _CHECK_LAYERS_EVERY
        return replace(
            tracks, layer_doubt=layer_doubt(before, self._tracker.detail, half_interior(frame), motion.flow[0])
        )
