"""The rectangle of a frame that the moving picture takes. Only that is stabilized, and its edges stay still."""

from typing import NamedTuple

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, sample, sample_all


class Pane(NamedTuple):
    """In shares of the frame's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0
    is_collage: bool = False  # several moving pictures share the rectangle, so no one warp suits it

    def picture(self, plane: np.ndarray) -> np.ndarray:
        """A view of what lies inside, in a plane or an image of any size."""
        rows, columns = plane.shape[:2]
        # A sample that is partly outside is left out, or the surroundings would bleed into the picture.
        top, left = int(np.ceil(rows * self.top - 1e-3)), int(np.ceil(columns * self.left - 1e-3))
        return plane[top : int(rows * self.bottom + 1e-3), left : int(columns * self.right + 1e-3)]

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def aspect(self, frame_aspect: float) -> float:
        return frame_aspect * (self.right - self.left) / (self.bottom - self.top)

    def flow(self, frame_flow: Floats) -> Floats:
        """The whole frame's flow (n, 9, 9, 2) in the picture's own coordinates."""
        centre, size = self._centre_and_size()
        return sample_all(frame_flow, centre + LATTICE * size) / size

    def frame_warp(self, warp: Floats) -> Floats:
        """The picture's warp (9, 9, 2), continued over the whole frame in its coordinates."""
        if self == WHOLE_FRAME:
            return warp
        centre, size = self._centre_and_size()
        return sample(warp[None], ((LATTICE - centre) / size)[None])[0] * size + centre

    def _centre_and_size(self) -> tuple[Floats, Floats]:
        low, high = np.array([[self.left, self.top], [self.right, self.bottom]])
        return low + high - 1, high - low


WHOLE_FRAME = Pane()
