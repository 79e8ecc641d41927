"""The parts of a graphic that have no edges of their own: a logo's or a banner's body, and the box behind a caption.

All of it works on thumbnails. A box is (left, top, width, height, area), as OpenCV's connected components give it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels

MOST_AREA = 0.25  # of the picture; anything larger is no graphic
_SAME_SHADE, _FAINT_EDGE = 6, 6  # grey levels
_LEAST_PIXELS, _LEAST_EDGE_PIXELS = 60, 24
_LEAST_OUTLINE = 0.7  # the share of it that must show
_SQUARE = np.ones((3, 3), np.uint8)


def solid_bodies(thumbnails: Sequence[Pixels], lasting: np.ndarray) -> np.ndarray:
    """Convex patches of one unchanging shade that touch lasting edges, and differ from what passes around them."""
    stack = np.array(thumbnails)
    flat = cv2.dilate(stack.max(axis=0), _SQUARE) - cv2.erode(stack.min(axis=0), _SQUARE) <= _SAME_SHADE
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(flat.astype(np.uint8), connectivity=4)
    near_edges = np.bincount(labels[cv2.dilate(lasting.astype(np.uint8), _SQUARE, iterations=2) > 0], minlength=count)
    bodies = np.zeros(flat.shape, bool)
    for number in np.flatnonzero((boxes[:, 4] >= _LEAST_PIXELS) & (near_edges >= _LEAST_EDGE_PIXELS)):
        left, top, width, height, _ = boxes[number]
        if not number or width * height > MOST_AREA * flat.size:
            continue
        around = np.s_[max(0, top - 4) : top + height + 4, max(0, left - 4) : left + width + 4]
        patch = labels[around] == number
        hull = np.zeros(patch.shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(patch.astype(np.uint8))), 1)
        # A banner that reaches the frame's edge is a rectangle, and a car's bonnet is not.
        is_bonnet = runs_along_border(boxes[number], flat.shape) and hull.sum() < 0.97 * width * height
        if not is_bonnet and _stands_out(stack[:, *around].astype(np.int16), patch, hull):
            bodies[around] |= cv2.dilate(hull, _SQUARE) > 0
    return bodies


def _stands_out(pictures: np.ndarray, patch: np.ndarray, hull: Pixels) -> bool:
    darkest, shade, brightest = np.percentile(pictures[0][patch], [5, 50, 95])
    differs = np.abs(pictures - shade) > _SAME_SHADE
    rim, ring = hull > cv2.erode(hull, _SQUARE), np.greater(*(cv2.dilate(hull, _SQUARE, iterations=n) for n in (3, 2)))
    is_even = brightest - darkest <= _SAME_SHADE / 2 and differs[:, rim].mean() < 0.12
    return bool(is_even and ring.any() and differs[:, ring].mean() > _LEAST_OUTLINE)


def backing_box(heights: np.ndarray, text: np.ndarray) -> np.ndarray:
    """The see-through rectangle around a box of text, by the lasting edges of its top and bottom; or nothing."""
    left, top, width, height, _ = text
    outline, backing = heights >= _FAINT_EDGE, np.zeros(heights.shape, bool)
    is_side = outline[:, left : left + width].mean(axis=1) > _LEAST_OUTLINE + 0.15
    middle, reach = top + height // 2, height // 2 + min(height, 12)
    rows = (
        middle - reach + np.flatnonzero(is_side[max(0, middle - reach) : middle + reach + 1]) + max(0, reach - middle)
    )
    if len(rows) and rows[0] <= top + 2 and rows[-1] >= top + height - 3:
        _, runs = cv2.connectedComponents((outline[rows[0]] | outline[rows[-1]])[None].astype(np.uint8))
        columns = np.flatnonzero(np.isin(runs[0], runs[0, left : left + width]) & (runs[0] > 0))
        backing[max(0, rows[0] - 1) : rows[-1] + 2, max(0, columns[0] - 2) : columns[-1] + 3] = True
    return backing


def runs_along_border(box: np.ndarray, shape: Sequence[int]) -> bool:
    left, top, width, height, _ = box
    touches = min(left, top, shape[1] - left - width, shape[0] - top - height) <= 0
    return bool(touches and max(width / shape[1], height / shape[0]) > 0.5)
