"""The motion of one pane's scenery, from the tracker and a generator together, or the tracker alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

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
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.stages.stabilize.preview import Preview

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator


class Estimator:
    """Takes a pane's frames in order."""

    def __init__(self, generator: "Generator | None", path: PathSettings, pane: Pane, frame_aspect: float) -> None:
        self._path, self._pane, self._frame_aspect = path, pane, frame_aspect
        self._aspect = pane.aspect(frame_aspect)
        framing = Framing(self._aspect, path.min_crop)
        self._in_colour = generator is not None and generator.sees_colour
        self._network = generator.start_video(framing) if generator else None
        self._fusion, self._has_begun = MotionFusion(), False
        self._drift_corrector = DriftCorrector(self._aspect) if path.lock else None
        self._online = OnlinePath(framing, locked_pilot) if path.lock else self._network or OnlinePath(framing)

    def measure(self, batch: Sequence[Preview], times_s: Floats) -> Motion:
        motion = motion_of([preview.tracks for preview in batch], self._frame_aspect)
        motion = replace(motion, flow=(self._pane.flow(motion.flow) * (not self._pane.is_collage)).astype(np.float32))
        motion.cut[0] |= not self._has_begun
        self._has_begun = True
        if self._pane.is_collage:
            return motion
        greys = [self._pane.picture(preview.scenery.painted) for preview in batch]
        if self._network:
            seen = [self._in_rgb(preview) for preview in batch] if self._in_colour else greys
            generated = self._network.measure(np.stack([square(each) for each in seen]), times_s)
            still, overlaid = [each.tracks.still for each in batch], [bool(each.layout.watermark) for each in batch]
            motion = self._fusion.fused(generated, motion, still, overlaid)
        return self._drift_corrector.corrected(motion, greys) if self._drift_corrector else motion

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

    def _in_rgb(self, preview: Preview) -> Pixels:
        return self._pane.picture(preview.layout.scenery(preview.frame.rgb(SQUARE_SIDE, SQUARE_SIDE)).painted)
