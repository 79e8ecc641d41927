"""Edges that stay on their pixels from frame to frame, which is what gives away anything fixed to the screen."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

_STRAIGHT = (1, 31), (31, 1)


def lasting_edges(pictures: Sequence[Pixels]) -> np.ndarray:
    """The height, over two pixels, of the edge that all of the pictures have at each pixel, facing the same way."""
    heights = []
    for order in ((1, 0), (0, 1)):
        slopes = [cv2.Sobel(picture, cv2.CV_16S, *order, ksize=1) for picture in pictures]
        heights += [reduce(cv2.min, slopes), -reduce(cv2.max, slopes)]
    return reduce(cv2.max, heights)


def edges_of(picture: Pixels) -> np.ndarray:
    return lasting_edges([picture])


def without_straight_runs(edges: np.ndarray) -> np.ndarray:
    """A long straight edge also lasts if the scenery slides along it."""
    runs = (cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_OPEN, np.ones(shape, np.uint8)) for shape in _STRAIGHT)
    return edges & (np.maximum(*runs) == 0)
