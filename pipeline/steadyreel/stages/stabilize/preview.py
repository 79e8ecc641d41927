"""The first look at each frame: its thumbnail, where its picture lies, and the graphics on it."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from steadyreel.core.layout.graphic_mask import Graphic, mask_of
from steadyreel.core.layout.graphics import GraphicsFinder
from steadyreel.core.layout.pane import WHOLE_FRAME, Pane
from steadyreel.core.layout.pane_finder import PaneFinder
from steadyreel.core.mesh import Pixels, Region
from steadyreel.core.planes import FrameFormat
from steadyreel.core.streams import windows
from steadyreel.core.thumbnail import thumbnail

LOOK_AHEAD_FRAMES = 24
_SURVEY_EVERY, _SAMPLE_EVERY = 8, 4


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
    ignored: tuple[Region, ...]

    def hidden(self, shape: tuple[int, ...]) -> Pixels | None:
        """A mask of the whole frame, at any size, of what counts neither for the motion nor for the scores."""
        return _hidden(self, shape[:2]) if self.pane != WHOLE_FRAME or self.graphics or self.ignored else None


@dataclass(frozen=True)
class Preview:
    frame: Picture
    thumbnail: Pixels
    layout: Layout


def previews(
    frames: Iterable[Picture], format: FrameFormat, ignored: tuple[Region, ...], finds_graphics: bool, online: bool
) -> Generator[Preview]:
    """The layout is surveyed in the frames that come next, or online in those before."""
    panes, graphics, pane = PaneFinder(format.bit_depth), GraphicsFinder(format.bit_depth), WHOLE_FRAME
    reach = (LOOK_AHEAD_FRAMES, 0) if online else (0, LOOK_AHEAD_FRAMES)
    for number, (window, index) in enumerate(windows((_Seen.of(frame, format) for frame in frames), *reach)):
        frame, luma, small = window[index]
        is_due = number == 0 or (number % _SURVEY_EVERY == 0 and len(window) > _SURVEY_EVERY)
        if is_due:
            panes.survey([each.luma for each in window])
        if (found := panes.pane_of(luma)) != pane:
            pane, graphics = found, GraphicsFinder(format.bit_depth)
        if is_due and finds_graphics:
            if number == 0:
                _survey(graphics, pane, window[:-_SURVEY_EVERY])
            _survey(graphics, pane, window[_SURVEY_EVERY * (len(window) > 2 * _SURVEY_EVERY) :])
        yield Preview(frame, small, Layout(pane, graphics.shown_in(pane.picture(luma)), ignored))


class _Seen(NamedTuple):
    frame: Picture
    luma: np.ndarray
    thumbnail: Pixels

    @classmethod
    def of(cls, frame: Picture, format: FrameFormat) -> "_Seen":
        first = frame.planes[0]
        luma = first if first.ndim == 2 else cv2.cvtColor(first, cv2.COLOR_RGB2GRAY)
        return cls(frame, luma, thumbnail(luma, format.bit_depth))


def _survey(graphics: GraphicsFinder, pane: Pane, window: Sequence[_Seen]) -> None:
    if len(samples := window[::_SAMPLE_EVERY]) >= 3:
        graphics.survey(
            [pane.picture(each.luma) for each in samples], [pane.picture(each.thumbnail) for each in samples]
        )


@lru_cache(maxsize=8)
def _hidden(layout: Layout, shape: tuple[int, int]) -> Pixels:
    hidden = np.full(shape, 255, np.uint8)
    picture = layout.pane.picture(hidden)
    picture[:] = mask_of(layout.graphics, picture.shape, spare_px=1)
    for region in layout.ignored:
        left, top, right, bottom = np.round(np.tile(shape[::-1], 2) * region).astype(int)
        hidden[top:bottom, left:right] = 255
    return hidden
