"""Edges that stay on their pixels from frame to frame, which is what gives away anything fixed to the screen."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

_STRAIGHT = (1, 31), (31, 1)
_ACROSS_AND_DOWN = (np.s_[:, 1:-1], np.s_[:, 2:], np.s_[:, :-2]), (np.s_[1:-1], np.s_[2:], np.s_[:-2])


def lasting_edges(pictures: Sequence[Pixels]) -> np.ndarray:
    """The height, over two pixels, of the edge that all the pictures have at each pixel, facing the same way."""
    heights = np.zeros(pictures[0].shape, np.uint8)
    for inner, first, second in _ACROSS_AND_DOWN if min(heights.shape) > 2 else ():
        for high, low in ((first, second), (second, first)):  # a difference below 0 saturates to 0
            rises = reduce(cv2.min, (cv2.subtract(picture[high], picture[low]) for picture in pictures))
            np.maximum(heights[inner], rises, out=heights[inner])
    return heights


def edges_of(picture: Pixels) -> np.ndarray:
    return lasting_edges([picture])


def without_straight_runs(edges: np.ndarray) -> np.ndarray:
    """A long straight edge also lasts if the scenery slides along it."""
    runs = (cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_OPEN, np.ones(shape, np.uint8)) for shape in _STRAIGHT)
    return edges & (np.maximum(*runs) == 0)
