"""Finds graphics that are fixed to the screen while the scenery moves: captions, clocks, logos and banners.

Candidates are groups of edges that stay on their pixels for half a second in which most edges did not. Each is then
examined at full size (graphic_mask.py). A graphic that has been found is looked for in every frame, so it is kept from
its first frame to its last, however still the scenery is by then. Pinning scenery is worse than missing a graphic, so
whatever is doubtful counts as scenery.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyreel.core.layout.edges import edges_of, lasting_edges, without_straight_runs
from steadyreel.core.layout.graphic_mask import Graphic, examine
from steadyreel.core.mesh import Pixels

_LEAST_EDGE = 20  # grey levels over two pixels
_MOST_LASTING_SHARE = 0.3  # of the edges outside the candidates
_LEAST_EDGE_PIXELS, _LEAST_DENSITY = 24, 0.12
_MOST_GROUPS, _MOST_AREA = 12, 0.25  # more is a pattern, such as a tiled watermark
_BODY_RANGE, _LEAST_BODY_PIXELS = 6, 60
_MOST_KNOWN, _LEAST_NEWS = 8, 0.015


class GraphicsFinder:
    def __init__(self, bit_depth: int) -> None:
        self._level = 2 ** (bit_depth - 8)
        self._known: list[Graphic] = []
        self._see_through = self._opaque = 0

    def survey(self, lumas: Sequence[np.ndarray], thumbnails: Sequence[Pixels]) -> None:
        """Looks for new graphics in a few frames spread over about half a second."""
        found = []
        for region, body in _candidates(thumbnails):
            graphic = examine(lumas, self._level, region, body)
            self._see_through += graphic is not None and graphic.is_opaque is False
            self._opaque += graphic is not None and graphic.is_opaque is True
            found += [graphic] if graphic else []
        # Over a plain sky a see-through mark looks opaque, so what was seen elsewhere decides.
        unknown_is_opaque = self._see_through <= self._opaque
        for graphic in found:
            if graphic.is_opaque or (graphic.is_opaque is None and unknown_is_opaque):
                shown = self.shown_in(lumas[len(lumas) // 2])
                if graphic.share_beyond(shown) > _LEAST_NEWS:
                    self._known = [*self._known, graphic][-_MOST_KNOWN - len(found) :]

    def shown_in(self, luma: np.ndarray) -> tuple[Graphic, ...]:
        return tuple(graphic for graphic in self._known if graphic.is_shown(luma))


def _candidates(thumbnails: Sequence[Pixels]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each, the thumbnail's pixels that it may cover, and those of its solid body."""
    lasting = lasting_edges(thumbnails) >= _LEAST_EDGE
    if np.count_nonzero(lasting) < _LEAST_EDGE_PIXELS:
        return []
    bodies = _solid_bodies(thumbnails, lasting)
    seeds = cv2.dilate((without_straight_runs(lasting) | bodies).astype(np.uint8), np.ones((3, 3), np.uint8))
    # Wider than tall, to join the words of a line.
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(seeds, cv2.MORPH_CLOSE, np.ones((3, 9), np.uint8))
    )
    edge_pixels, body_pixels = (np.bincount(labels[each], minlength=count) for each in (lasting, bodies))
    _, _, widths, heights, _ = boxes.T
    is_dense = (edge_pixels >= _LEAST_EDGE_PIXELS) & (edge_pixels + body_pixels > _LEAST_DENSITY * widths * heights)
    numbers = [number for number in np.flatnonzero(is_dense) if number and heights[number] > 5 and widths[number] > 5]
    taken = np.isin(labels, numbers)
    others = (edges_of(thumbnails[len(thumbnails) // 2]) >= _LEAST_EDGE) & ~taken
    if not 0 < len(numbers) <= _MOST_GROUPS or taken.mean() > _MOST_AREA:
        return []
    if np.count_nonzero(lasting & others) >= _MOST_LASTING_SHARE * np.count_nonzero(others):
        return []
    regions = [
        labels == number
        for number in numbers
        if body_pixels[number] or not _touches_border(boxes[number], labels.shape)
    ]
    return [(region, region & bodies) for region in regions]


def _solid_bodies(thumbnails: Sequence[Pixels], lasting: np.ndarray) -> np.ndarray:
    """Convex patches of one unchanging shade, with an outline that stays while what lies around it differs."""
    stack = np.array(thumbnails)
    square = np.ones((3, 3), np.uint8)
    flat = cv2.subtract(cv2.dilate(stack.max(axis=0), square), cv2.erode(stack.min(axis=0), square)) <= _BODY_RANGE
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(flat.astype(np.uint8), connectivity=4)
    near_edges = np.bincount(
        labels[cv2.dilate(lasting.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0], minlength=count
    )
    bodies = np.zeros(flat.shape, bool)
    for number in np.flatnonzero((boxes[:, 4] >= _LEAST_BODY_PIXELS) & (near_edges >= _LEAST_EDGE_PIXELS)):
        left, top, width, height, _ = boxes[number]
        if not number or width * height > _MOST_AREA * flat.size:
            continue
        around = np.s_[max(0, top - 6) : top + height + 6, max(0, left - 6) : left + width + 6]
        patch, hull = labels[around] == number, np.zeros(labels[around].shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(patch.astype(np.uint8))), 1)
        if _touches_border(boxes[number], flat.shape) and hull.sum() < 0.97 * width * height:
            continue  # as a bonnet does; a banner that reaches the frame's edge is a rectangle
        rim = (hull > 0) & ~(cv2.erode(hull, np.ones((3, 3), np.uint8)) > 0)
        ring = cv2.dilate(hull, square, iterations=4) > cv2.dilate(hull, square, iterations=2)
        pictures = stack[:, *around].astype(np.int16)
        differs = np.abs(pictures - np.median(pictures[0][patch])) > _BODY_RANGE
        if ring.any() and differs[:, ring].mean() > 0.6 and differs[:, rim].mean() < 0.12:
            bodies[around] |= cv2.dilate(hull, square) > 0
    return bodies


def _touches_border(box: np.ndarray, shape: Sequence[int]) -> bool:
    left, top, width, height, _ = box
    return bool(
        min(left, top, shape[1] - left - width, shape[0] - top - height) <= 0
        and max(width / shape[1], height / shape[0]) > 0.5
    )
