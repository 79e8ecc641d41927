"""Cuts. Tracking also fails on a jolt or a flash, but only across a cut do the two pictures stop looking alike."""

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

_GLIMPSE_SIDE = 40
_REACH = 8  # how far a jolt may have moved the picture, in pixels of the glimpse
_LEAST_LIKENESS = 0.6


def is_cut(before: Pixels, after: Pixels) -> bool:
    """Whether two grey frames, between which little could be tracked, belong to different shots."""
    first, second = _glimpse(before), _glimpse(after)
    middle = second[_REACH:-_REACH, _REACH:-_REACH]
    return float(cv2.matchTemplate(first, middle, cv2.TM_CCOEFF_NORMED).max()) < _LEAST_LIKENESS


def _glimpse(frame: Pixels) -> np.ndarray:
    """The frame's shapes, without the broad light and shade that many shots share, such as a sky over the ground."""
    small = cv2.resize(frame, (_GLIMPSE_SIDE, _GLIMPSE_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return small - cv2.blur(small, (7, 7))
