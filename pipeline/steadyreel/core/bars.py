"""Black bars around a picture. They belong to the screen, so only what lies between them is stabilized."""

from typing import NamedTuple

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, Region, sample

# In 8-bit levels above black.
_BAR_MEAN, _BAR_PEAK, _EDGE_MEAN = 4, 32, 14
_THINNEST_PX = 4
_SAMPLING = 8


class Bars(NamedTuple):
    """The share of a frame's width and height that the picture between its bars takes."""

    width: float = 1.0
    height: float = 1.0

    def picture(self, plane: np.ndarray) -> np.ndarray:
        """A view of what lies between the bars, in a plane or an image of any size."""
        rows, columns = plane.shape[:2]
        top, left = round(rows * (1 - self.height) / 2), round(columns * (1 - self.width) / 2)
        return plane[top : rows - top, left : columns - left]

    def aspect(self, frame_aspect: float) -> float:
        return frame_aspect * self.width / self.height

    def region(self, of_frame: Region) -> Region:
        """A region of the frame, as shares of the picture."""
        left, top, right, bottom = np.clip((np.array(of_frame) - 0.5) / np.tile(self, 2) + 0.5, 0, 1).tolist()
        return left, top, right, bottom

    def flow(self, frame_flow: Floats) -> Floats:
        """The whole frame's flow (n, 9, 9, 2) in the picture's own coordinates."""
        return sample(frame_flow, np.broadcast_to(LATTICE * self, frame_flow.shape)) / self

    def frame_warps(self, picture_warps: Floats) -> Floats:
        """The picture's warps (n, 9, 9, 2), continued over the whole frame in its coordinates."""
        return sample(picture_warps, np.broadcast_to(LATTICE / self, picture_warps.shape)) * self


NO_BARS = Bars()


class BarFinder:
    """Takes a video's luma planes in order. Bars are lines that were black on both sides in every frame so far."""

    def __init__(self, black: int, bit_depth: int = 8) -> None:
        self._black, self._level = black, 2 ** (bit_depth - 8)
        self._widest_px = [np.iinfo(int).max] * 2
        self._has_edge = [False, False]

    def add(self, luma: np.ndarray) -> Bars:
        return Bars(self._share(0, luma.T), self._share(1, luma))

    def _share(self, axis: int, lines: np.ndarray) -> float:
        bar = min(self._widest_px[axis], len(lines) * 2 // 5)
        if bar < _THINNEST_PX:
            return 1.0
        sides = (
            np.stack([lines[: bar + 4, ::_SAMPLING], lines[: -bar - 5 : -1, ::_SAMPLING]]) - float(self._black)
        ) / self._level
        means = sides.mean(axis=2)
        lit = ((means > _BAR_MEAN) | (sides.max(axis=2) > _BAR_PEAK)).any(axis=0)
        if lit[:bar].any():
            bar, self._has_edge[axis] = int(lit.argmax()) // 2 * 2, False  # even, so that chroma has whole rows
        self._widest_px[axis] = bar
        # A dark scene fades into its edges, whereas a bar ends at once.
        self._has_edge[axis] |= bool(means[:, bar : bar + 4].max() > _EDGE_MEAN)
        return 1 - 2 * bar / len(lines) if self._has_edge[axis] and bar >= _THINNEST_PX else 1.0
