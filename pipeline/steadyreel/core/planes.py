"""A frame's planes, with what it takes to resample and mix them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Plane(NamedTuple):
    samples: np.ndarray  # (rows, columns), or RGB (rows, columns, 3)
    offset_px: tuple[float, float]  # how far the samples sit from their pixels' centres, as subsampled chroma may
    zero: int  # the value that no exposure changes: black, or no colour
    peak: int


@dataclass(frozen=True)
class FrameFormat:
    """What all of a video's frames share, as they are stored."""

    aspect: float
    fps: float
    bit_depth: int = 8
    black: int = 0
    chroma_offset: tuple[float, float] = (0.0, 0.0)  # in luma pixels, from the first luma sample

    def planes(self, samples: Sequence[np.ndarray]) -> list[Plane]:
        """Of Y, U and V; or of one plane, grey or RGB."""
        (first, *chroma), peak = samples, 2**self.bit_depth - 1
        planes = [Plane(first, (0.0, 0.0), self.black, peak)]
        for each in chroma:
            subsampling = (round(first.shape[axis] / each.shape[axis]) for axis in (1, 0))
            x, y = ((offset + 0.5) / ratio - 0.5 for offset, ratio in zip(self.chroma_offset, subsampling, strict=True))
            planes.append(Plane(each, (x, y), (peak + 1) // 2, peak))
        return planes
