"""The two ways to follow a video, a generator and the tracker, under one face and with the user's controls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels, Region, mode_fitter, motion_modes
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath, locked_pilot
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.thumbnail import square
from steadyreel.core.tracking.drift_correction import DriftCorrector
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.tracker import Tracker

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator, MotionEstimator


class TrackerEstimator:
    def __init__(self, framing: Framing) -> None:
        self._aspect, self._tracker = framing.aspect, Tracker(framing.aspect)
        self.steer = OnlinePath(framing).steer

    def measure(self, thumbnails: Sequence[Pixels], times_s: Floats) -> Motion:
        return motion_of([self._tracker.step(thumbnail) for thumbnail in thumbnails], self._aspect)


class Watcher:
    """Follows one video with a generator, or with the tracker if there is none."""

    def __init__(
        self, generator: "Generator | None", settings: PathSettings, aspect: float, ignore: Region | None
    ) -> None:
        framing = Framing(aspect, settings.min_crop)
        self._settings, self._aspect, self._ignore = settings, aspect, ignore
        self._estimator: MotionEstimator | TrackerEstimator = (
            generator.start_video(framing) if generator else TrackerEstimator(framing)
        )
        self._anchor = DriftCorrector(aspect) if settings.lock else None
        self._steer = OnlinePath(framing, locked_pilot).steer if settings.lock else self._estimator.steer

    def measure(self, thumbnails: Sequence[Pixels], times_s: Floats, colours: Sequence[Pixels] = ()) -> Motion:
        """`colours` are the frames in RGB, for a generator that `sees_colour`."""
        thumbnails, colours = ([self._blanked(picture) for picture in each] for each in (thumbnails, colours))
        if isinstance(self._estimator, TrackerEstimator):
            motion = self._estimator.measure(thumbnails, times_s)
        else:
            motion = self._estimator.measure(np.stack([square(each) for each in colours or thumbnails]), times_s)
        return self._anchor.corrected(motion, thumbnails) if self._anchor else motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        """The online warps of the frames just measured."""
        if self._settings.warp != "mesh":
            count = MODES_OF_WARP[self._settings.warp]
            amounts = motion.flow.reshape(len(motion), -1) @ mode_fitter(self._aspect, count).T
            motion = replace(motion, flow=np.tensordot(amounts, motion_modes(self._aspect)[:count], 1))
        # A pilot has one temper, so another smoothness is had by changing the pace of its clock.
        return self._steer(motion, times_s * np.clip(PathSettings.smoothness / self._settings.smoothness, 0.25, 4))

    def _blanked(self, picture: Pixels) -> Pixels:
        if self._ignore is None:
            return picture
        left, top, right, bottom = np.round(np.tile(picture.shape[1::-1], 2) * self._ignore).astype(int)
        blanked = picture.copy()
        blanked[top:bottom, left:right] = 128
        return blanked
