"""Cuts one graphic out of full-size frames, tightly: any scenery that went with it would shake around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from steadyreel.core.layout.edges import lasting_edges
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.thumbnail import shrunk

# In 8-bit levels.
_LEAST_EDGE, _LEAST_CONTRAST = 20, 70
_STILL_RANGE, _SAME, _BODY_SHADE = 28, 36, 8
_FEWEST_PIXELS, _PROBES, _LEAST_MATCH = 20, 400, 0.8
_MOST_DRIFT = 0.18  # the change beside its edges, over their height: a fifth of a pixel's movement gives about this


@dataclass(frozen=True, eq=False)
class Graphic:
    shape: tuple[int, int]  # of the picture
    box: tuple[slice, slice]  # rows and columns of it
    mask: Pixels  # of the box: 255 on the graphic
    is_opaque: bool | None  # None if nothing passed behind it
    _probes: tuple[np.ndarray, np.ndarray]  # rows and columns of the picture
    _expected: Floats
    _tolerance: float

    def is_shown(self, luma: np.ndarray) -> bool:
        return bool(np.mean(np.abs(luma[self._probes] - self._expected) < self._tolerance) > _LEAST_MATCH)

    @property
    def corners(self) -> Floats:
        """The top left and the bottom right (2, 2) of its mask, in unit coordinates."""
        left, top, width, height = cv2.boundingRect(self.mask)
        corners_px = np.array([[left, top], [left + width, top + height]]) + [each.start for each in self.box[::-1]]
        return corners_px * 2 / self.shape[::-1] - 1

    def share_beyond(self, others: tuple["Graphic", ...]) -> float:
        """The share of its mask that none of the others covers."""
        return np.count_nonzero(self.mask > mask_of(others, self.shape)[self.box]) / np.count_nonzero(self.mask)


@lru_cache(maxsize=24)
def mask_of(graphics: tuple[Graphic, ...], shape: tuple[int, int], spare_px: int = 0) -> Pixels:
    """A mask of the picture, at any size, that is 255 on and around the graphics. It is shared: do not write to it."""
    mask: np.ndarray = np.zeros(graphics[0].shape if graphics else shape, np.uint8)
    for graphic in graphics:
        mask[graphic.box] |= graphic.mask
    if mask.shape != shape:
        mask = cv2.compare(shrunk(mask, *shape[::-1]), np.array(96.0), cv2.CMP_GT)
    return np.asarray(cv2.dilate(mask, _disc(spare_px)), np.uint8)


@lru_cache(maxsize=4)
def share_covered(graphics: tuple[Graphic, ...]) -> float:
    return float(mask_of(graphics, graphics[0].shape).mean() / 255) if graphics else 0.0


def examine(lumas: Sequence[np.ndarray], level: int, region: np.ndarray, body: np.ndarray) -> Graphic | None:
    """The graphic in a region of the thumbnail, with a solid body or none; or None, if it may be scenery."""
    scale = max(1, round(lumas[0].shape[1] / region.shape[1]))
    box, (near, solid) = _enlarged([region, body], lumas[0].shape)
    pictures = [np.asarray(cv2.convertScaleAbs(luma[box], alpha=1 / level), np.uint8) for luma in lumas]
    middle, heights, change = pictures[len(pictures) // 2], lasting_edges(pictures) * near, np.ptp(pictures, axis=0)
    if not _is_drawn(middle, heights, change, least_contrast=0 if solid.any() else _LEAST_CONTRAST):
        return None
    strokes = _strokes(heights, change, scale)
    core = strokes | _body(solid, middle, change, scale)
    if np.count_nonzero(strokes) < _FEWEST_PIXELS:
        return None
    mask = _grown(core, 1) if solid.any() else _grown(core, 1) | _changing_glyphs(pictures, core)
    is_opaque = _is_opaque(pictures, core, around=_grown(near, 3 * scale) & ~near)
    rows, columns = (each[:: max(1, len(each) // _PROBES)] for each in np.nonzero(strokes))
    probes, expected = (rows + box[0].start, columns + box[1].start), middle[rows, columns] * np.float32(level)
    return Graphic(lumas[0].shape, box, mask * np.uint8(255), is_opaque, probes, expected, _SAME * level)


def _is_drawn(picture: Pixels, heights: np.ndarray, change: Pixels, least_contrast: int) -> bool:
    """Whether the lasting edges are strong, dead still, and run more than one way, which a horizon's do not."""
    edges = heights >= _LEAST_EDGE
    if np.count_nonzero(edges) < _FEWEST_PIXELS or np.percentile(heights[edges], 80) < least_contrast:
        return False
    tall = heights >= np.percentile(heights[edges], 70)
    slopes = np.array([cv2.Sobel(picture, cv2.CV_32F, *order)[edges] for order in ((1, 0), (0, 1))])
    least, most = np.linalg.eigvalsh(slopes @ slopes.T)
    return bool(np.percentile(change[tall] / heights[tall], 25) < _MOST_DRIFT and least > 0.15 * most)


def _strokes(heights: np.ndarray, change: Pixels, scale: int) -> np.ndarray:
    """The strong edges, what lies between them, and the faint outline beside them."""
    still, edges = change <= _STILL_RANGE, heights >= _LEAST_EDGE
    strong = heights >= 0.5 * np.percentile(heights[edges], 80)
    outline = (edges & still & _grown(strong & still, scale + 1)).astype(np.uint8)
    return (cv2.morphologyEx(outline, cv2.MORPH_CLOSE, _disc(2 * scale + 1)) > 0) & still


def _body(solid: np.ndarray, picture: Pixels, change: Pixels, scale: int) -> np.ndarray:
    """The thumbnail's solid patch, with its rim found again by its shade."""
    if not solid.any():
        return solid
    inner = solid & ~_grown(~solid, scale + 1)
    body = inner if inner.any() else solid
    shade = np.median(picture[body])
    has_shade = abs(picture - shade) <= _BODY_SHADE
    return inner | (has_shade & (change <= 2 * _BODY_SHADE) & _grown(solid, scale))


def _enlarged(masks: list[np.ndarray], shape: Sequence[int]) -> tuple[tuple[slice, slice], list[np.ndarray]]:
    """A full-size box around the first of some thumbnail masks, with room for more glyphs; and the masks in it."""
    left, top, width, height = cv2.boundingRect(masks[0].astype(np.uint8))
    rows, columns = np.divide(shape, masks[0].shape)
    room = min(4 * height, width) + 4
    box = (
        slice(max(0, int((top - 4) * rows)), min(shape[0], int((top + height + 4) * rows))),
        slice(max(0, int((left - room) * columns)), min(shape[1], int((left + width + room) * columns))),
    )
    down, across = (
        ((np.arange(each.start, each.stop) + 0.5) / ratio).astype(int)
        for each, ratio in zip(box, (rows, columns), strict=True)
    )
    return box, [mask[down][:, across] for mask in masks]


def _is_opaque(pictures: Sequence[Pixels], core: np.ndarray, around: np.ndarray) -> bool | None:
    """Whether its ink stays as it is while the scenery around it changes."""
    middle = pictures[len(pictures) // 2]
    darkest, brightest = np.percentile(middle[core], [10, 90])
    change = np.array(pictures, np.float32).std(axis=0)
    ink = min(np.mean(change[core & side]) for side in (middle <= darkest, middle >= brightest))
    scenery = np.mean(change[around]) if around.any() else 0
    if ink > 3 + 0.2 * scenery:  # compression alone gives 3
        return False if scenery > 8 else None
    return True if scenery > 18 else None


def _changing_glyphs(pictures: Sequence[Pixels], core: np.ndarray) -> np.ndarray:
    """Where a line of text goes on in characters that do not last, as a clock's last digits do."""
    rows = np.flatnonzero(core.sum(axis=1) > 0.3 * core.sum(axis=1).max())
    line, height = np.s_[max(0, rows[0] - 2) : rows[-1] + 3], int(rows[-1] + 1 - rows[0])
    window = np.ones((1, max(3, height // 2 | 1)), np.uint8)
    columns = np.array([picture[line] for picture in pictures])
    contrast = cv2.subtract(cv2.dilate(columns.max(axis=1), window), cv2.erode(columns.min(axis=1), window)).min(axis=0)
    written = core[line].mean(axis=0) > 0.3
    glyphs = np.zeros_like(core)
    if written.sum() > 3 * height:
        busy = (contrast > 0.7 * np.median(contrast[written])) | written
        _, runs = cv2.connectedComponents(cv2.morphologyEx(busy[None].astype(np.uint8), cv2.MORPH_CLOSE, window))
        in_line = np.isin(runs, runs[0][written]) & busy
        changing = in_line & (cv2.dilate(written[None].astype(np.uint8), window) == 0)
        changing = cv2.morphologyEx(changing.astype(np.uint8), cv2.MORPH_OPEN, window)
        glyphs[line] = cv2.dilate(changing, window, iterations=2)[0] > 0
    return glyphs


def _grown(flags: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(flags.astype(np.uint8), _disc(radius)) > 0


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
