"""The motion of one pane's scenery: the tracker's, joined with a generator's where that is needed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.layout.pane import Pane
from steadyreel.core.mesh import LATTICE, Floats, mode_fitter, motion_modes
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath, locked_pilot
from steadyreel.core.path.settings import MODES_OF_WARP, PathSettings
from steadyreel.core.tracking.drift_correction import DriftCorrector
from steadyreel.core.tracking.motion_fit import MotionFitter
from steadyreel.stages.stabilize.generator_pass import GeneratorLike, GeneratorPass
from steadyreel.stages.stabilize.preview import Preview


class Estimator:
    """Takes a pane's frames in order."""

    def __init__(self, generator: GeneratorLike | None, path: PathSettings, pane: Pane, frame_aspect: float) -> None:
        self._path, self._pane, self._aspect = path, pane, pane.aspect(frame_aspect)
        framing = Framing(self._aspect, path.min_crop)
        self._fitter, self._has_begun = MotionFitter(frame_aspect), False
        self._generator_pass = GeneratorPass(generator, framing) if generator else None
        self._drift_corrector = DriftCorrector(self._aspect) if path.lock else None
        steering = self._generator_pass.steering() if self._generator_pass and path.online else None
        self._online = OnlinePath(framing, locked_pilot) if path.lock else steering or OnlinePath(framing)

    def measure(self, batch: Sequence[Preview]) -> Motion:
        motion, stray_shares = self._fitter.fit([preview.tracks for preview in batch])
        motion = replace(motion, flow=(self._pane.flow(motion.flow) * (not self._pane.is_collage)).astype(np.float32))
        motion.cut[0] |= not self._has_begun
        self._has_begun = True
        if self._pane.is_collage:
            return motion
        if self._generator_pass:
            motion = self._generator_pass.joined(batch, motion, stray_shares)
        if self._drift_corrector:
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
