"""Measures the camera's motion, with a generator or the tracker."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from steadyreel.core.bars import Bars
from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels, mode_fitter, motion_modes
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath, locked_pilot
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.streams import batched
from steadyreel.core.thumbnail import SQUARE_SIDE, square
from steadyreel.core.tracking.drift_correction import DriftCorrector
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.tracker import Tracker
from steadyreel.stages.stabilize.preview import FrameFormat, Preview

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator as Network


@dataclass(frozen=True, slots=True)
class MeasuredFrame:
    """Motion and warps are in the coordinates of the picture between the bars."""

    time_s: float
    bars: Bars
    motion: Motion  # of this one frame
    warp: Floats | None  # None until it is planned


def measure(
    previews: Iterable[Preview], format: FrameFormat, path: PathSettings, generator: "Network | None", batch_frames: int
) -> Generator[MeasuredFrame]:
    """Online, each frame gets its warp here, since steering is part of the generator."""
    for bars, shown in groupby(previews, lambda preview: preview.bars):
        estimator = _Estimator(generator, path, format, bars)
        for batch in batched(shown, batch_frames):
            times_s = np.array([preview.frame.time_s for preview in batch])
            motion = estimator.measure(batch, times_s)
            warps = estimator.steer(motion, times_s) if path.online else [None] * len(batch)
            for index, (time_s, warp) in enumerate(zip(times_s.tolist(), warps, strict=True)):
                yield MeasuredFrame(time_s, bars, motion[index : index + 1], warp)


class _Estimator:
    """Measures one picture for as long as it stays in its place."""

    def __init__(self, generator: "Network | None", path: PathSettings, format: FrameFormat, bars: Bars) -> None:
        self._path, self._bars, self._aspect = path, bars, bars.aspect(format.aspect)
        self._ignore = bars.region(format.ignore) if format.ignore else None
        framing = Framing(self._aspect, path.min_crop)
        self._in_colour = generator is not None and generator.sees_colour
        self._network = generator.start_video(framing) if generator else None
        self._tracker = Tracker(self._aspect)
        self._drift_corrector = DriftCorrector(self._aspect) if path.lock else None
        online_path = OnlinePath(framing, locked_pilot) if path.lock else self._network or OnlinePath(framing)
        self._steer = online_path.steer

    def measure(self, batch: Sequence[Preview], times_s: Floats) -> Motion:
        greys = [self._visible(preview.thumbnail) for preview in batch]
        if self._network is None:
            motion = motion_of([self._tracker.step(grey) for grey in greys], self._aspect)
        else:
            colours = [self._visible(each.frame.rgb(SQUARE_SIDE, SQUARE_SIDE)) for each in batch if self._in_colour]
            motion = self._network.measure(np.stack([square(each) for each in colours or greys]), times_s)
        return self._drift_corrector.corrected(motion, greys) if self._drift_corrector else motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        """The online warps of the frames just measured."""
        if self._path.warp != "mesh":
            count = MODES_OF_WARP[self._path.warp]
            amounts = motion.flow.reshape(len(motion), -1) @ mode_fitter(self._aspect, count).T
            motion = replace(motion, flow=np.tensordot(amounts, motion_modes(self._aspect)[:count], 1))
        # The steering is tuned for the default smoothness. Another is had by speeding up or slowing down its clock.
        return self._steer(motion, times_s * np.clip(PathSettings.smoothness / self._path.smoothness, 0.25, 4))

    def _visible(self, frame: Pixels) -> Pixels:
        picture = self._bars.picture(frame)
        if self._ignore is None:
            return picture
        left, top, right, bottom = np.round(np.tile(picture.shape[1::-1], 2) * self._ignore).astype(int)
        blanked = picture.copy()
        blanked[top:bottom, left:right] = 128
        return blanked
