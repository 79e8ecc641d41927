"""Tells when the tracker needs a generator's second opinion.

On clean footage the two are about as exact, and the tracker takes a fifth of the time. It goes wrong on noise, blur
and darkness, which cost it points; on large subjects, whose points stray; under flicker; and on a
watermark or a double exposure.
"""

import numpy as np

from steadyreel.core.mesh import Pixels
from steadyreel.core.tracking.tracker import Tracks

_FEWEST_OF_SLOTS, _FEWEST_OF_STARTED = 0.3, 0.6  # the points followed into any one frame
_LIMITS = np.array([0.17, 0.35])  # of the mean shares of the points that are lost, and that stray
_RATE, _LAYER_RATE = 0.15, 0.07  # of the running means, each frame
_MOST_LAYER_DOUBT = 0.3
_MOST_BRIGHTENING = 1.15  # from one frame to the next, either way
_HOLD_FRAMES, _FADE_FRAMES = 16, 8


class SecondOpinionGate:
    """Takes one video's frames in order."""

    def __init__(self) -> None:
        self._shares, self._layer_doubt, self._brightness = np.zeros(2), 0.0, 1.0
        self._frames = self._frames_left = 0

    def need(self, thumbnail: Pixels, tracks: Tracks, stray_share: float, overlaid: bool) -> float:
        """How much the generator counts in the next frame. It fades to 0, since a sudden change would be a jerk."""
        before, self._brightness = self._brightness, float(thumbnail[::8, ::8].mean()) + 1
        flickers = max(before, self._brightness) > _MOST_BRIGHTENING * min(before, self._brightness)
        self._frames_left = max(0, self._frames_left - 1)
        if self._frames and not tracks.still and (self._is_unsure(tracks, stray_share) or overlaid or flickers):
            self._frames_left = _HOLD_FRAMES
        self._frames += 1
        return min(1, self._frames_left / _FADE_FRAMES)

    def _is_unsure(self, tracks: Tracks, stray_share: float) -> bool:
        started, followed = (np.isfinite(points[:, 0]).sum() for points in (tracks.start, tracks.end))
        shares = 1 - (followed + 1) / (started + 1), stray_share
        self._shares += max(_RATE, 1 / self._frames) * (shares - self._shares)
        self._layer_doubt += max(_LAYER_RATE, 1 / (self._frames + 1)) * ((tracks.layer_doubt or 0) - self._layer_doubt)
        is_sparse = followed < max(_FEWEST_OF_SLOTS * len(tracks.end), _FEWEST_OF_STARTED * started)
        return bool(is_sparse or (self._shares > _LIMITS).any() or self._layer_doubt > _MOST_LAYER_DOUBT)
