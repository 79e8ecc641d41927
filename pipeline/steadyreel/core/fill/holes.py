"""Where a warped frame has nothing to show: beyond its edges, and in the trails of its graphics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steadyreel.core.mesh import MESH_SIDE, Floats, unwarp

Size = tuple[int, int]  # width and height, in pixels

_FEATHER = 0.005  # of the diagonal
_CELLS = MESH_SIDE - 1


class Box(NamedTuple):
    """In pixels of the first plane. Its sides are even, so that it holds whole chroma samples."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, low: Sequence[float] | Floats, high: Sequence[float] | Floats, size: Size) -> "Box":
        sides = np.clip([2 * np.floor(np.divide(low, 2)), 2 * np.ceil(np.divide(high, 2))], 0, size)
        return cls(*sides.astype(int).ravel().tolist())

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top


def feather_px(size: Size) -> int:
    """Over this much a frame fades into its neighbours, and they into each other."""
    return max(2, round(_FEATHER * np.hypot(*size)))


def edge_strips(warp: Floats, size: Size) -> Iterator[tuple[str, Box]]:
    """For each side on which the view leaves the frame, the part of the output that is affected."""
    for axis, outward, name in ((0, -1, "left"), (0, 1, "right"), (1, -1, "top"), (1, 1, "bottom")):
        outer, inner = outward * np.moveaxis(warp[..., axis], 1 - axis, 0)[::-outward][:2]
        depths_px = (outer - 1) / np.maximum(outer - inner, 1e-3) * (size[axis] / _CELLS)
        if depths_px.max() > 0.5:
            depths_px += feather_px(size) + 1
            along = (np.flatnonzero(depths_px > 0)[[0, -1]] + np.array([-1, 1])) * (size[1 - axis] / _CELLS)
            across = (0, depths_px.max()) if outward < 0 else (size[axis] - depths_px.max(), size[axis])
            low, high = np.array([along, across] if axis else [across, along]).T
            yield name, Box.around(low, high, size)


def trails(warp: Floats, graphics: Sequence[Floats], size: Size) -> list[Box]:
    """Where the warp carries the graphics, each given by its corners (2, 2). Boxes that overlap become one."""
    boxes, spare_px = list[Box](), feather_px(size) + 4
    for (left, top), (right, bottom) in graphics:
        outline = np.array([[(x, y) for x in np.linspace(left, right, 5) for y in (top, bottom)]])
        shown_px = (unwarp(warp[None], outline, rounds=2)[0] + 1) * np.divide(size, 2)
        box = Box.around(shown_px.min(axis=0) - spare_px, shown_px.max(axis=0) + spare_px, size)
        for other in [each for each in boxes if (np.maximum(each, box)[:2] < np.minimum(each, box)[2:]).all()]:
            boxes.remove(other)
            box = Box.around(np.minimum(box, other)[:2], np.maximum(box, other)[2:], size)
        boxes.append(box)
    return [box for box in boxes if min(box.size) > 0]
