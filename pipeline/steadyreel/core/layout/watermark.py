"""Finds a pattern that lies over much of the picture, such as a tiled or see-through watermark.

It cannot be lifted off and put back, so it moves with the scenery in the output. But it is sharper than the scenery,
and would hold any measurement of motion back, so it is painted over first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from steadyreel.core.layout.edges import edges_of, lasting_edges, without_straight_runs
from steadyreel.core.layout.masks import painted_over
from steadyreel.core.mesh import Pixels

_LEAST_EDGE = 8  # grey levels over two pixels
_CELLS, _LEAST_CELL_SHARE = (12, 12), 0.03
_LEAST_MARKED, _MOST_COVER = 0.15, 0.5
_LEAST_SHIFT_PX, _LEAST_RESPONSE, _LEAST_LIKENESS = 1.5, 0.1, 0.7


@dataclass(frozen=True, eq=False)
class Watermark:
    edges: np.ndarray  # of the thumbnail
    mask: Pixels


def find_watermark(thumbnails: Sequence[Pixels], known: Watermark | None) -> Watermark | None:
    """From frames spread over most of a second. One that is `known` stays while its edges do, moving camera or not."""
    heights = lasting_edges(thumbnails)
    lasting = heights >= _LEAST_EDGE
    kept = known if known and lasting[known.edges].mean() > 0.6 else None
    edges = without_straight_runs(lasting)
    marked = _cell_shares(edges) > _LEAST_CELL_SHARE
    if marked.mean() < _LEAST_MARKED:
        return kept
    square = np.ones((3, 3), np.uint8)
    mask = np.asarray(cv2.dilate(cv2.morphologyEx(edges * np.uint8(255), cv2.MORPH_CLOSE, square), square), np.uint8)
    # Before a still camera the edges last as well, but whatever moves covers them or lies apart from them.
    passing = (edges_of(thumbnails[len(thumbnails) // 2]) >= _LEAST_EDGE / 2) & (heights <= 0) & (mask == 0)
    if mask.mean() > 255 * _MOST_COVER or np.mean(_cell_shares(passing)[marked] > _LEAST_CELL_SHARE) < 0.6:
        return kept
    return Watermark(edges, mask) if any(_slides_behind(*pair, edges, mask) for pair in pairwise(thumbnails)) else kept


def _slides_behind(before: Pixels, after: Pixels, edges: np.ndarray, mask: Pixels) -> bool:
    """Whether the rest moves as one, which noise, rain and leaves do not, while the edges stay to the last detail."""
    first, second = (cv2.Laplacian(each, cv2.CV_32F)[edges] for each in (before, after))
    if first @ second < _LEAST_LIKENESS * np.linalg.norm(first) * np.linalg.norm(second):
        return False
    first, second = (painted_over(each, mask).astype(np.float32) for each in (before, after))
    first, second = ((each - cv2.blur(each, (7, 7))) * (mask == 0) for each in (first, second))
    (x, y), response = cv2.phaseCorrelate(first, second)
    return bool(np.hypot(x, y) > _LEAST_SHIFT_PX and response > _LEAST_RESPONSE)


def _cell_shares(flags: np.ndarray) -> np.ndarray:
    return cv2.resize(flags.astype(np.float32), _CELLS, interpolation=cv2.INTER_AREA)
