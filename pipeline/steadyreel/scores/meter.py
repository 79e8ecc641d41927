"""Scores a video from its thumbnails as they stream past."""

from dataclasses import replace

import cv2

from steadyreel.core.mesh import Pixels
from steadyreel.core.tracking.scenery import Scenery, SceneryTracker
from steadyreel.core.tracking.tracker import Tracks, resized
from steadyreel.core.units import TICKS_PER_S
from steadyreel.scores.settings import ScoreSettings
from steadyreel.scores.steadiness import ShakeAccumulator, Steadiness

_HIGHEST_PSNR = 60.0  # a repeated frame's is infinite


class Meter:
    """Takes one video's grey thumbnails in order. `aspect` is their width over height, with pixels made square.

    Of a video faster than 45 fps, about 30 frames a second are scored: between closer frames the tracker's noise
    would outweigh the shake.
    """

    def __init__(self, settings: ScoreSettings, aspect: float) -> None:
        self._tracker, self._accumulator = SceneryTracker(aspect), ShakeAccumulator(aspect, settings)
        self._unscored: Tracks | None = None
        self._previous: Pixels | None = None
        self._previous_s = self._scored_s = 0.0
        self._frames = self._psnr_count = 0
        self._psnr_total = 0.0

    def add(self, thumbnail: Pixels, time_s: float) -> None:
        """The thumbnail is kept until later calls, and must not be written to."""
        self.add_scenery(Scenery.of(thumbnail), time_s)

    def add_scenery(self, scenery: Scenery, time_s: float, tracks: Tracks | None = None) -> None:
        """A caller that tracks the video anyway gives its `tracks` with every frame."""
        waited_s, interval_s = time_s - self._scored_s, time_s - self._previous_s
        thumbnail, cut = scenery.painted, False
        if tracks:
            self._unscored = self._unscored.then(tracks) if self._unscored else tracks
        if self._previous is None or (waited_s > 0 and waited_s + interval_s / 2 >= 1 / TICKS_PER_S):
            step, self._unscored = self._unscored or self._tracker.step(scenery), None
            self._accumulator.add(step, time_s)
            self._scored_s, cut = time_s, step.cut
        if self._previous is not None and not cut:
            psnr = cv2.PSNR(resized(self._previous, *thumbnail.shape[::-1]), thumbnail)
            self._psnr_total += min(psnr, _HIGHEST_PSNR)
            self._psnr_count += 1
        self._previous, self._previous_s = thumbnail, time_s
        self._frames += 1

    def result(self) -> Steadiness:
        """The scores, once every frame has been added."""
        scores = replace(self._accumulator.result(), frames=self._frames)
        if self._psnr_count:
            return replace(scores, itf=self._psnr_total / self._psnr_count)
        return replace(scores, unmeasured=scores.unmeasured | {"itf": "no shot lasts two frames"})
