"""The motion of one pane's scenery, from a generator, the tracker, or whichever is the surer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.layout.masks import painted_over
from steadyreel.core.layout.pane import Pane
from steadyreel.core.mesh import LATTICE, Floats, Pixels, mode_fitter, motion_modes
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath, locked_pilot
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.thumbnail import SQUARE_SIDE, square
from steadyreel.core.tracking.drift_correction import DriftCorrector
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.still_camera import StillCameraDetector
from steadyreel.core.tracking.tracker import Tracker
from steadyreel.stages.stabilize.preview import Preview

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator

# The generator's doubt, from where the tracker has a say to where it has all of it; and how doubt fades each frame.
_SOME_DOUBT, _FULL_DOUBT, _DOUBT_KEPT = 0.04, 0.12, 0.93


class Estimator:
    """Takes a pane's frames in order."""

    def __init__(self, generator: "Generator | None", path: PathSettings, pane: Pane, aspect: float) -> None:
        self._path, self._pane, self._aspect = path, pane, aspect
        framing = Framing(aspect, path.min_crop)
        self._in_colour = generator is not None and generator.sees_colour
        self._network = generator.start_video(framing) if generator else None
        self._still_camera = StillCameraDetector()
        self._tracker: Tracker | None = None  # it runs only while it is needed
        self._before: tuple[Pixels, Pixels | None] | None = None
        self._doubt = 0.0
        self._drift_corrector = DriftCorrector(aspect) if path.lock else None
        self._online = OnlinePath(framing, locked_pilot) if path.lock else self._network or OnlinePath(framing)

    def measure(self, batch: Sequence[Preview], times_s: Floats) -> Motion:
        count = len(batch)
        motion = Motion(np.zeros((count, *LATTICE.shape), np.float32), np.zeros(count), np.zeros(count, bool))
        if self._pane.is_collage:
            return motion
        greys, masks = zip(*(self._scenery(preview, preview.thumbnail) for preview in batch), strict=True)
        if self._network:
            colours = [
                self._scenery(each, each.frame.rgb(SQUARE_SIDE, SQUARE_SIDE))[0] for each in batch if self._in_colour
            ]
            motion = self._network.measure(np.stack([square(each) for each in colours or greys]), times_s)
        self._add_tracker(motion, greys, masks)
        return self._drift_corrector.corrected(motion, list(greys)) if self._drift_corrector else motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        """The online warps of the frames just measured. Where the path is planned ahead, there are none yet."""
        if not self._path.online or self._pane.is_collage:
            return np.broadcast_to(LATTICE, motion.flow.shape)
        if self._path.warp != "mesh":
            count = MODES_OF_WARP[self._path.warp]
            amounts = motion.flow.reshape(len(motion), -1) @ mode_fitter(self._aspect, count).T
            motion = replace(motion, flow=np.tensordot(amounts, motion_modes(self._aspect)[:count], 1))
        # The steering is tuned for the default smoothness. Another is had by speeding up or slowing down its clock.
        return self._online.steer(motion, times_s * np.clip(PathSettings.smoothness / self._path.smoothness, 0.25, 4))

    def _scenery(self, preview: Preview, frame: Pixels) -> tuple[Pixels, Pixels | None]:
        """The pane with what does not count painted over, and a mask of that."""
        picture, layout = self._pane.picture(frame), preview.layout
        if (hidden := layout.hidden(frame.shape)) is None or not (layout.graphics or layout.ignored):
            return picture, None
        hidden = self._pane.picture(hidden)
        return painted_over(picture, hidden), hidden

    def _add_tracker(self, motion: Motion, greys: Sequence[Pixels], masks: Sequence[Pixels | None]) -> None:
        """Gives the tracker the frames of a still camera, and those that the generator doubts.

        The generator fits one smooth motion, and is unsure where there is none: when the camera travels, or a subject
        is near. The handover is gradual, since each change of mind would show as a jerk.
        """
        numbers, shares, tracks = [], [], []
        for number, seen in enumerate(zip(greys, masks, strict=True)):
            is_still = self._still_camera.is_still(*seen)
            if not motion.cut[number]:
                self._doubt += (1 - _DOUBT_KEPT) * (1 - motion.confidence[number] - self._doubt)
            share = 1.0 if is_still or not self._network else np.interp(self._doubt, [_SOME_DOUBT, _FULL_DOUBT], [0, 1])
            if not share:
                self._tracker = None
            else:
                if self._tracker is None:
                    self._tracker = Tracker(self._aspect)
                    if self._before:
                        self._tracker.step(*self._before)
                numbers.append(number)
                shares.append(share)
                tracks.append(replace(self._tracker.step(*seen), still=is_still))
            self._before = seen
        if numbers:
            tracked = motion_of(tracks, self._aspect)
            weights = np.multiply(shares, tracked.confidence if self._network else 1)
            motion.flow[numbers] += weights[:, None, None, None] * (tracked.flow - motion.flow[numbers])
            motion.confidence[numbers] += weights * (tracked.confidence - motion.confidence[numbers])
            motion.cut[numbers] = np.where(weights > 0.5, tracked.cut, motion.cut[numbers])
