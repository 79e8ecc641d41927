"""Finds graphics that are fixed to the screen while the scenery moves: captions, clocks, logos and banners.

Candidates are groups of edges that stay on their pixels for half a second in which most edges did not. Each is then
examined at full size (graphic_mask.py). A graphic that has been found is looked for in every frame, so it is kept from
its first frame to its last, however still the scenery is by then. Pinning scenery is worse than missing a graphic, so
whatever is doubtful counts as scenery.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyreel.core.layout.bodies import MOST_AREA, backing_box, runs_along_border, solid_bodies
from steadyreel.core.layout.edges import edges_of, lasting_edges, without_straight_runs
from steadyreel.core.layout.graphic_mask import Graphic, examine
from steadyreel.core.mesh import Pixels

_LEAST_EDGE = 20  # grey levels over two pixels
_MOST_LASTING_SHARE = 0.3  # of the edges outside the candidates
_LEAST_EDGE_PIXELS, _LEAST_DENSITY = 24, 0.12
_MOST_GROUPS = 12  # more is a pattern, such as a tiled watermark
_MOST_KNOWN, _LEAST_NEWS = 8, 0.015


class GraphicsFinder:
    def __init__(self, bit_depth: int) -> None:
        self._level = 2 ** (bit_depth - 8)
        self._known: list[Graphic] = []
        self._see_through = self._opaque = 0

    def survey(self, lumas: Sequence[np.ndarray], thumbnails: Sequence[Pixels], ignored: Pixels) -> None:
        """Looks for new graphics in a few frames spread over about half a second. What is `ignored` is no scenery."""
        found = []
        for region, body in _candidates(thumbnails, ignored):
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


def _candidates(thumbnails: Sequence[Pixels], ignored: Pixels) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each, the thumbnail's pixels that it may cover, and those of its solid body."""
    heights = lasting_edges(thumbnails)
    lasting = heights >= _LEAST_EDGE
    if np.count_nonzero(lasting) < _LEAST_EDGE_PIXELS:
        return []
    bodies = solid_bodies(thumbnails, lasting)
    seeds = cv2.dilate((without_straight_runs(lasting) | bodies).astype(np.uint8), np.ones((3, 3), np.uint8))
    lines = cv2.morphologyEx(seeds, cv2.MORPH_CLOSE, np.ones((3, 9), np.uint8))  # joins the words
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(lines)
    edge_pixels, body_pixels = (np.bincount(labels[each].astype(int), minlength=count) for each in (lasting, bodies))
    widths, depths = boxes[:, 2], boxes[:, 3]
    is_dense = (edge_pixels >= _LEAST_EDGE_PIXELS) & (edge_pixels + body_pixels > _LEAST_DENSITY * widths * depths)
    numbers = [number for number in np.flatnonzero(is_dense & (np.minimum(widths, depths) > 5)) if number]
    taken = np.isin(labels, numbers)
    if not 0 < len(numbers) <= _MOST_GROUPS or taken.mean() > MOST_AREA:
        return []
    others = (edges_of(thumbnails[len(thumbnails) // 2]) >= _LEAST_EDGE) & ~taken & (ignored == 0)
    if others.sum() < _LEAST_EDGE_PIXELS or (lasting & others).sum() >= _MOST_LASTING_SHARE * others.sum():
        return []
    candidates = []
    for number in numbers:
        region = labels == number
        body = region & bodies if body_pixels[number] else backing_box(heights, boxes[number])
        if body.any() or not runs_along_border(boxes[number], labels.shape):
            candidates.append((region | body, body))
    return candidates
