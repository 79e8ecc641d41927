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
_LEAST_MATCH = 0.8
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
    middle, strength = pictures[len(pictures) // 2], lasting_edges(pictures)
    edges = (strength >= _LEAST_EDGE) & near
    if np.count_nonzero(edges) < 20 or (not solid.any() and np.percentile(strength[edges], 80) < _LEAST_CONTRAST):
        return None
    change = np.ptp(pictures, axis=0)
    tall = edges & (strength >= np.percentile(strength[edges], 70))
    drift = np.percentile(change[tall] / strength[tall], 25)
    still = change <= _STILL_RANGE
    strokes = cv2.morphologyEx((edges & still).astype(np.uint8), cv2.MORPH_CLOSE, _disc(2 * scale + 1)) > 0
    core = strokes & still
    if solid.any():
        inner = cv2.erode(solid.astype(np.uint8), _disc(scale + 1)) > 0
        shade = np.abs(middle - np.median(middle[inner if inner.any() else solid])) <= _BODY_SHADE
        core |= inner | (shade & (change <= _BODY_SHADE * 2) & (cv2.dilate(solid.astype(np.uint8), _disc(scale)) > 0))
    if np.count_nonzero(core) < 20:
        return None
    around = (cv2.dilate(near.astype(np.uint8), _disc(3 * scale)) > 0) & ~near
    if drift > _MOST_DRIFT or _orientations(middle, edges) < 0.15:
        return None
    mask = cv2.dilate(core.astype(np.uint8), _disc(1)) > 0
    if not solid.any():
        mask |= _changing_glyphs(pictures, core)
    rows, columns = (each[:: max(1, len(each) // 400)] for each in np.nonzero(core & (edges | solid)))
    probes, expected = (rows + box[0].start, columns + box[1].start), middle[rows, columns] * np.float32(level)
    return Graphic(
        lumas[0].shape, box, mask * np.uint8(255), _is_opaque(pictures, core, around), probes, expected, _SAME * level
    )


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


def _orientations(picture: Pixels, edges: np.ndarray) -> float:
    """0 if the edges all run one way, as a horizon in a pan does, and 1 if they run every way."""
    slopes = np.array([cv2.Sobel(picture, cv2.CV_32F, *order)[edges] for order in ((1, 0), (0, 1))])
    least, most = np.linalg.eigvalsh(slopes @ slopes.T)
    return float(least / (most + 1e-6))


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
    line, height = np.s_[max(0, rows[0] - 1) : rows[-1] + 2], rows[-1] + 1 - rows[0]
    window = np.ones((1, max(3, height // 2 | 1)), np.uint8)
    columns = np.array([picture[line] for picture in pictures])
    contrast = cv2.subtract(cv2.dilate(columns.max(axis=1), window), cv2.erode(columns.min(axis=1), window)).min(axis=0)
    written = core[line].mean(axis=0) > 0.3
    glyphs = np.zeros_like(core)
    if written.sum() > 3 * height:
        busy = (contrast > 0.8 * np.median(contrast[written])) | written
        _, runs = cv2.connectedComponents(cv2.morphologyEx(busy[None].astype(np.uint8), cv2.MORPH_CLOSE, window))
        in_line = np.isin(runs, runs[0][written]) & busy
        changing = in_line & (cv2.dilate(written[None].astype(np.uint8), window) == 0)
        changing = cv2.morphologyEx(changing.astype(np.uint8), cv2.MORPH_OPEN, window)
        glyphs[line] = cv2.dilate(changing, window, iterations=2)[0] > 0
    return glyphs


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
