"""The first look at each frame: its thumbnail, and where in it the picture lies."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from steadyreel.core.bars import BarFinder, Bars
from steadyreel.core.mesh import Pixels, Region
from steadyreel.core.thumbnail import thumbnail


class Picture(Protocol):
    """A decoded frame, or one that a caller of `Stabilizer` gave."""

    time_s: float

    @property
    def planes(self) -> tuple[np.ndarray, ...]:
        """Y, U and V; or one plane, grey or RGB."""

    def rgb(self, width: int, height: int) -> np.ndarray: ...


@dataclass(frozen=True)
class FrameFormat:
    """What all of a video's frames share, as they are stored."""

    aspect: float
    fps: float
    bit_depth: int = 8
    black: int = 0
    chroma_offset: tuple[float, float] = (0.0, 0.0)
    ignore: Region | None = None


@dataclass(frozen=True)
class Preview:
    frame: Picture
    thumbnail: Pixels
    bars: Bars


def previews(frames: Iterable[Picture], format: FrameFormat) -> Generator[Preview]:
    finder = BarFinder(format.black, format.bit_depth)
    for frame in frames:
        first = frame.planes[0]
        luma = first if first.ndim == 2 else cv2.cvtColor(first, cv2.COLOR_RGB2GRAY)
        yield Preview(frame, thumbnail(luma, format.bit_depth), finder.add(luma))
