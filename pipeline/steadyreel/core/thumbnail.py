"""The small pictures that generators and the tracker look at, made once for each frame."""

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

SQUARE_SIDE = 256
THUMBNAIL_DIAGONAL = 550


def thumbnail(luma: np.ndarray, bit_depth: int = 8) -> Pixels:
    """A plane of luma in 8 bits, reduced to a diagonal of at most THUMBNAIL_DIAGONAL."""
    height, width = luma.shape
    scale = min(1.0, THUMBNAIL_DIAGONAL / np.hypot(width, height))
    small = _resized(luma, max(1, round(width * scale)), max(1, round(height * scale)))
    return small if bit_depth == 8 else cv2.convertScaleAbs(small, alpha=2.0 ** (8 - bit_depth)).astype(np.uint8)


def square(picture: Pixels) -> Pixels:
    """A grey or RGB picture squeezed to the square that generators take."""
    return _resized(picture, SQUARE_SIDE, SQUARE_SIDE)


def _resized(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    # Linear interpolation is many times quicker than INTER_AREA, and aliases little while it at most halves a side.
    while True:
        rows, columns = picture.shape[:2]
        step = max(width, (columns + 1) // 2), max(height, (rows + 1) // 2)
        picture = cv2.resize(picture, step, interpolation=cv2.INTER_LINEAR)
        if step == (width, height):
            return picture
