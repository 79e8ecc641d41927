"""Takes the drift out of measured motion, by comparing frames with a key frame as well as with their neighbours."""

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, Pixels, sample, unwarp
from steadyreel.core.motion import Motion
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.tracker import Tracker
from steadyreel.core.warp import warped

_GAIN = 0.15  # drift is slow, so correcting it slowly adds none of the comparison's own noise
_LEAST_CONFIDENCE = 0.5
_FURTHEST = 0.5  # in unit coordinates; further from the key frame than this, a new one is taken
_PATIENCE_FRAMES = 30


class DriftCorrector:
    def __init__(self, aspect: float) -> None:
        self._aspect = aspect
        self._key: Pixels | None = None
        self._key_view: Floats = LATTICE  # where the key frame's vertices lie in the latest frame
        self._lost_frames = 0

    def corrected(self, motion: Motion, thumbnails: list[Pixels]) -> Motion:
        flow = motion.flow.copy()
        for index, thumbnail in enumerate(thumbnails):
            self._key_view = self._key_view + sample(flow[index, None], self._key_view[None])[0]
            strayed = np.abs(self._key_view - LATTICE).max() > _FURTHEST or self._lost_frames > _PATIENCE_FRAMES
            if self._key is None or motion.cut[index] or strayed:
                self._key, self._key_view, self._lost_frames = thumbnail, LATTICE, 0
                continue
            tracker = Tracker(self._aspect)
            tracker.step(self._key)
            drift = motion_of([tracker.step(warped(thumbnail, self._key_view))], self._aspect)
            if drift.confidence[0] < _LEAST_CONFIDENCE:
                self._lost_frames += 1
                continue
            flow[index] += _GAIN * sample(drift.flow, unwarp(self._key_view[None], LATTICE[None]))[0]
            self._key_view, self._lost_frames = self._key_view + _GAIN * drift.flow[0], 0
        return Motion(flow, motion.confidence, motion.cut)
