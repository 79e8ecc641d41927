"""The first look at each frame: its layout, which says what is scenery, and the tracks of that scenery."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from steadyreel.core.layout.graphic_mask import Graphic, mask_of
from steadyreel.core.layout.graphics import GraphicsFinder
from steadyreel.core.layout.pane import WHOLE_FRAME, Pane
from steadyreel.core.layout.pane_finder import PaneFinder
from steadyreel.core.layout.watermark import Watermark, find_watermark
from steadyreel.core.mesh import LATTICE, Floats, Pixels, Region
from steadyreel.core.planes import FrameFormat
from steadyreel.core.streams import windows
from steadyreel.core.thumbnail import thumbnail
from steadyreel.core.tracking.scenery import Scenery, SceneryTracker
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.core.units import TICKS_PER_S
from steadyreel.core.warp import warp_planes

LOOK_AHEAD_FRAMES = 24
_SURVEY_EVERY, _SAMPLE_EVERY, _LONGEST_OPENING_FRAMES = 8, 4, 72


class Picture(Protocol):
    """A decoded frame, or one that a caller of `Stabilizer` gave."""

    time_s: float

    @property
    def planes(self) -> tuple[np.ndarray, ...]:
        """Y, U and V; or one plane, grey or RGB."""

    def rgb(self, width: int, height: int) -> np.ndarray: ...


class Layout(NamedTuple):
    """What in a frame is scenery, and what is not."""

    pane: Pane
    graphics: tuple[Graphic, ...]  # in pixels of the pane
    watermark: Watermark | None
    ignored: tuple[Region, ...]

    def scenery(self, thumbnail: Pixels, warp: Floats = LATTICE) -> Scenery:
        """Of the frame, or of its output under a warp, which carries the watermark along."""
        shape, watermark = thumbnail.shape[:2], None
        if self.watermark:
            watermark = np.zeros(shape, np.uint8)
            picture = self.pane.picture(watermark)
            warp_planes([self.watermark.mask], warp, [picture])
        has_hidden = self.pane != WHOLE_FRAME or self.graphics or self.ignored
        return Scenery.of(thumbnail, _hidden(self, shape) if has_hidden else None, watermark)


@dataclass(frozen=True)
class Preview:
    frame: Picture
    layout: Layout
    scenery: Scenery
    tracks: Tracks


def previews(
    frames: Iterable[Picture], format: FrameFormat, ignored: tuple[Region, ...], finds_graphics: bool, online: bool
) -> Generator[Preview]:
    """The layout is surveyed in the frames that come next, or online in those before."""
    panes, graphics, pane = PaneFinder(format.bit_depth), GraphicsFinder(format.bit_depth), WHOLE_FRAME
    tracker, watermark = SceneryTracker(format.aspect), None
    # Graphics are surveyed in five frames, which span about half a second at any rate up to 30.
    step = min(max(round(_SAMPLE_EVERY * format.fps / TICKS_PER_S), 1), _SAMPLE_EVERY)
    reach = (LOOK_AHEAD_FRAMES, 0) if online else (0, LOOK_AHEAD_FRAMES)
    seen: Iterator[_Seen] = (_Seen.of(frame, format) for frame in frames)
    for number, (window, index) in enumerate(windows(seen if online else _opened(seen, panes), *reach)):
        frame, luma, small = window[index]
        is_due = number == 0 or (number % _SURVEY_EVERY == 0 and len(window) > _SURVEY_EVERY)
        if is_due and (number or online):
            panes.survey([each.luma for each in window])
        if (found := panes.pane_of(luma)) != pane:
            pane, graphics, watermark = found, GraphicsFinder(format.bit_depth), None
        ignored_px = pane.picture(_ignored_mask(ignored, small.shape[:2]))
        if is_due and len(window) > 2 * _SURVEY_EVERY:
            thumbnails = [pane.picture(each.thumbnail) for each in window[::_SAMPLE_EVERY]]
            watermark = find_watermark([np.maximum(each, ignored_px) for each in thumbnails], watermark)
        if finds_graphics and number % (2 * step) == 0:
            if online or number == 0:
                _survey(graphics, pane, window[max(0, index - 4 * step) :: step], ignored_px)
            if not online:  # a little ahead, so that a caption is known by its first frame
                _survey(graphics, pane, window[2 * step :: step], ignored_px)
        layout = Layout(pane, graphics.shown_in(pane.picture(luma)), watermark, ignored)
        scenery = layout.scenery(small)
        yield Preview(frame, layout, scenery, tracker.step(scenery))


class _Seen(NamedTuple):
    frame: Picture
    luma: np.ndarray
    thumbnail: Pixels

    @classmethod
    def of(cls, frame: Picture, format: FrameFormat) -> "_Seen":
        first = frame.planes[0]
        luma = first if first.ndim == 2 else cv2.cvtColor(first, cv2.COLOR_RGB2GRAY)
        return cls(frame, luma, thumbnail(luma, format.bit_depth))


def _opened(seen: Iterator[_Seen], panes: PaneFinder) -> Iterator[_Seen]:
    """The same frames. If the opening is too still to show the pane, it is looked for further on, to save a jump."""
    opening = deque(islice(seen, LOOK_AHEAD_FRAMES + 1))
    while opening and not panes.survey([each.luma for each in opening]):
        if len(opening) >= _LONGEST_OPENING_FRAMES or not (more := list(islice(seen, 2 * _SURVEY_EVERY))):
            break
        opening += more
    return chain((opening.popleft() for _ in range(len(opening))), seen)


def _survey(graphics: GraphicsFinder, pane: Pane, spaced: Sequence[_Seen], ignored: Pixels) -> None:
    if len(samples := spaced[:5]) >= 3:
        graphics.survey(
            [pane.picture(each.luma) for each in samples], [pane.picture(each.thumbnail) for each in samples], ignored
        )


@lru_cache(maxsize=8)
def _hidden(layout: Layout, shape: tuple[int, int]) -> Pixels:
    hidden = np.full(shape, 255, np.uint8)
    picture = layout.pane.picture(hidden)
    picture[:] = mask_of(layout.graphics, picture.shape, spare_px=1)
    return hidden | _ignored_mask(layout.ignored, shape)


@lru_cache(maxsize=8)
def _ignored_mask(regions: tuple[Region, ...], shape: tuple[int, int]) -> Pixels:
    mask = np.zeros(shape, np.uint8)
    for region in regions:
        left, top, right, bottom = np.round(np.tile(shape[::-1], 2) * region).astype(int)
        mask[top:bottom, left:right] = 255
    return mask
