"""The motion of one pane's scenery: the tracker's, joined with a generator's where that is needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.layout.pane import Pane
from steadyreel.core.mesh import LATTICE, Floats, Pixels, mode_fitter, motion_modes
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath, locked_pilot
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.thumbnail import SQUARE_SIDE, square
from steadyreel.core.tracking.drift_correction import DriftCorrector
from steadyreel.core.tracking.fusion import MotionFusion
from steadyreel.core.tracking.motion_fit import MotionFitter
from steadyreel.core.tracking.second_opinion import SecondOpinionGate
from steadyreel.stages.stabilize.preview import Preview

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import MotionEstimator


class GeneratorLike(Protocol):
    """A generator, which need not be loaded until a video is started on it."""

    recipe: ClassVar[str]
    sees_colour: ClassVar[bool]

    def start_video(self, framing: Framing) -> "MotionEstimator": ...


class LazyCompactGenerator:
    """Imports torch only when a video needs it. That takes as long as measuring half a minute of clean video."""

    recipe: ClassVar[str] = "compact"
    sees_colour: ClassVar[bool] = False

    def __init__(self, load: Callable[[], GeneratorLike]) -> None:
        self._load = cache(load)

    def start_video(self, framing: Framing) -> "MotionEstimator":
        return self._load().start_video(framing)


class Estimator:
    """Takes a pane's frames in order.

    The compact generator compares neighbouring frames, so it can skip those that the tracker is sure of. The paper's
    feeds on its own output, and sees them all.
    """

    def __init__(self, generator: GeneratorLike | None, path: PathSettings, pane: Pane, frame_aspect: float) -> None:
        self._generator, self._path, self._pane = generator, path, pane
        self._aspect = pane.aspect(frame_aspect)
        self._framing = framing = Framing(self._aspect, path.min_crop)
        self._fitter, self._gate, self._fusion = MotionFitter(frame_aspect), SecondOpinionGate(), MotionFusion()
        self._skips = generator is not None and generator.recipe == "compact"
        network = generator.start_video(framing) if generator and (path.online or not self._skips) else None
        self._network = None if self._skips else network  # while it is measuring
        self._previous: Preview | None = None
        self._drift_corrector = DriftCorrector(self._aspect) if path.lock else None
        self._online = OnlinePath(framing, locked_pilot) if path.lock else network or OnlinePath(framing)

    def measure(self, batch: Sequence[Preview], times_s: Floats) -> Motion:
        motion, stray_shares = self._fitter.fit([preview.tracks for preview in batch])
        motion = replace(motion, flow=(self._pane.flow(motion.flow) * (not self._pane.is_collage)).astype(np.float32))
        motion.cut[0] |= self._previous is None
        if self._generator and not self._pane.is_collage:
            motion = self._with_generator(self._generator, batch, times_s, motion, stray_shares)
        self._previous = batch[-1]
        if self._drift_corrector and not self._pane.is_collage:
            return self._drift_corrector.corrected(motion, [self._pane.picture(each.scenery.painted) for each in batch])
        return motion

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

    def _with_generator(
        self, generator: GeneratorLike, batch: Sequence[Preview], times_s: Floats, tracked: Motion, stray_shares: Floats
    ) -> Motion:
        overlaid = np.array([preview.layout.watermark is not None for preview in batch])
        all_tracks = [preview.tracks for preview in batch]
        needs = (
            np.array([*map(self._gate.need, all_tracks, stray_shares, overlaid)])
            if self._skips
            else np.ones(len(batch))
        )
        parts = []
        for is_needed, run in groupby(range(len(batch)), lambda index: needs[index] > 0):
            first, *rest = run
            frames = slice(first, first + 1 + len(rest))
            if not is_needed:
                self._network = None
                parts.append(tracked[frames])
                continue
            if self._network is None:
                self._network, self._fusion = generator.start_video(self._framing), MotionFusion()
                before = batch[first - 1] if first else self._previous
                assert before is not None  # the gate is shut on the first frame
                self._network.measure(self._squares(generator, [before]), np.array([before.frame.time_s]))
            generated = self._network.measure(self._squares(generator, batch[frames]), times_s[frames])
            still = np.array([tracks.still for tracks in all_tracks[frames]])
            parts.append(self._fusion.fused(generated, tracked[frames], needs[frames] * ~still, overlaid[frames]))
        return Motion.joined(parts)

    def _squares(self, generator: GeneratorLike, previews: Sequence[Preview]) -> Pixels:
        sceneries = (
            each.layout.scenery(each.frame.rgb(SQUARE_SIDE, SQUARE_SIDE)) if generator.sees_colour else each.scenery
            for each in previews
        )
        return np.stack([square(self._pane.picture(scenery.painted)) for scenery in sceneries])
