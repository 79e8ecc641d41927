"""The small pictures that generators and the tracker look at, made once for each frame."""

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

SQUARE_SIDE = 256
THUMBNAIL_DIAGONAL = 551  # 480x270, which 1080p and 4K reach by halvings alone
_MOST_DIRECT_RATIO = 1.4  # up to this, interpolation weighs the samples nearly as an average would


def thumbnail(luma: np.ndarray, bit_depth: int = 8) -> Pixels:
    """A plane of luma in 8 bits, reduced to a diagonal of at most THUMBNAIL_DIAGONAL."""
    height, width = luma.shape
    scale = min(1.0, THUMBNAIL_DIAGONAL / np.hypot(width, height))
    small = shrunk(luma, max(1, round(width * scale)), max(1, round(height * scale)), _MOST_DIRECT_RATIO)
    return small if bit_depth == 8 else cv2.convertScaleAbs(small, alpha=2.0 ** (8 - bit_depth)).astype(np.uint8)


def square(picture: Pixels) -> Pixels:
    """A grey or RGB picture squeezed to the square that generators take."""
    return shrunk(picture, SQUARE_SIDE, SQUARE_SIDE)


def shrunk(picture: np.ndarray, width: int, height: int, most_direct_ratio: float = 1.02) -> np.ndarray:
    """Shrinks by exact halvings, which average evenly and are many times quicker than INTER_AREA at other ratios."""
    wanted = width, height
    while (size := picture.shape[1::-1]) != wanted:
        columns, rows = (_next_length(*lengths, most_direct_ratio) for lengths in zip(size, wanted, strict=True))
        picture = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_LINEAR)
    return picture


def _next_length(length: int, wanted: int, most_direct_ratio: float) -> int:
    if length >= 1.9 * wanted:
        return (length + 1) // 2
    # At an odd ratio interpolation skips samples, which aliases and keeps noise: go up to where a halving fits.
    return 2 * wanted if length > most_direct_ratio * wanted else wanted
