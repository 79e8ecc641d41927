"""Tracks the scenery alone: not what is masked, and not a subject before a still camera."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyreel.core.layout.masks import painted_over
from steadyreel.core.mesh import Pixels
from steadyreel.core.tracking.still_camera import StillCameraDetector
from steadyreel.core.tracking.tracker import Tracker, Tracks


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
        self._tracker, self._still_camera = Tracker(aspect), StillCameraDetector()

    def step(self, scenery: Scenery) -> Tracks:
        still = self._still_camera.is_still(scenery.thumbnail, scenery.hidden)
        return replace(self._tracker.step(scenery.painted, scenery.hidden), still=still)
