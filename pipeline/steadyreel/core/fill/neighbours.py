"""Finds where each frame's neighbours show its scenery, and how far beyond its edges they can be trusted.

The measured flow is chained from frame to frame, and refined along the edges on half thumbnails. What still differs
there is the neighbour's *doubt*: a subject that crosses the edge, parallax, or a wrong measurement.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from steadyreel.core.crop import corners_of
from steadyreel.core.fill.alignment import ALL_OVER, ON_OUTLINE, RING, aligned
from steadyreel.core.layout.graphic_mask import Graphic, mask_of
from steadyreel.core.mesh import LATTICE, Floats, Pixels, half_sides, sample, sample_all
from steadyreel.core.motion import Motion
from steadyreel.core.streams import windows

REACH_FRAMES = 16
_DISTANCES = (1, 2, 4, 7, 11, REACH_FRAMES)
_OPTIONS = 1 + 2 * len(_DISTANCES)
# In half diagonals. The margin shrinks with the square of the doubt, so a doubtful fill is only ever a sliver.
_MOST_MARGIN, _MARGIN_AT_DOUBT, _DOUBT = 0.3, 0.03, 16.0


@dataclass(frozen=True, slots=True)
class Neighbours:
    """Of one frame. A mesh has a value for each vertex of that frame's lattice."""

    offsets: tuple[int, ...]  # in frames
    graphics: tuple[tuple[Graphic, ...], ...]  # what each shows
    places: Floats  # (n, 9, 9, 2): where each neighbour shows the vertex
    gains: Floats  # (n, 9, 9): what matches its exposure
    doubts: Floats  # (n, 9, 9): in grey levels
    margins: Floats  # (options, 4, 2): see core.crop


_NO_MESHES: Floats = np.empty((0, *LATTICE.shape), np.float32)
NO_NEIGHBOURS = Neighbours(
    (), (), _NO_MESHES, _NO_MESHES[..., 0], _NO_MESHES[..., 0], np.zeros((_OPTIONS, 4, 2), np.float32)
)


class Sight(NamedTuple):
    """One frame, as its neighbours need it."""

    thumbnail: Pixels
    graphics: tuple[Graphic, ...]
    motion: Motion


class _Linked(NamedTuple):
    sight: Sight
    picture: Floats  # with black at 0, and NaN on its graphics
    in_earlier: Floats  # (up to REACH_FRAMES, 9, 9, 2): its vertices in the frames before it in its shot, nearest first
    in_later: list[Floats]  # likewise; it grows as they arrive


def neighbours_of(
    sights: Iterable[Sight], aspect: float, black: int, for_edges: bool, looks_ahead: bool
) -> Iterator[Neighbours]:
    """Unless they are wanted `for_edges`, only frames with graphics get any."""
    linker = _Linker(black)
    for number, (around, index) in enumerate(windows(sights, REACH_FRAMES, REACH_FRAMES * looks_ahead)):
        if not (for_edges or around[index].graphics):
            yield NO_NEIGHBOURS
            continue
        window = linker.linked(around, first_number=number - index)
        sight, picture, in_earlier, in_later = window[index]
        chained = {-step: in_earlier[step - 1] for step in _DISTANCES if step <= len(in_earlier)}
        chained |= {step: in_later[step - 1] for step in _DISTANCES if step <= len(in_later)}
        if not chained:
            yield NO_NEIGHBOURS
            continue
        others = [window[index + offset] for offset in chained]
        pictures, rough = [each.picture for each in others], np.array([*chained.values()])
        places, gains, doubts = found = aligned(picture, pictures, rough, RING)
        if sight.graphics:  # their trails lie anywhere
            for mesh, inner in zip(found, aligned(picture, pictures, rough, ALL_OVER), strict=True):
                mesh[:, ~ON_OUTLINE] = inner[:, ~ON_OUTLINE]
        margins = _margins(places, doubts, aspect) if for_edges else NO_NEIGHBOURS.margins
        yield Neighbours(tuple(chained), tuple(each.sight.graphics for each in others), places, gains, doubts, margins)


class _Linker:
    """Chains the flow through the frames that are asked for, each once."""

    def __init__(self, black: int) -> None:
        self._black, self._next_number = np.float32(black), 0
        self._linked = deque[_Linked](maxlen=2 * REACH_FRAMES + 1)
        self._recent = deque[_Linked](maxlen=REACH_FRAMES)  # of this shot
        self._carried: Floats = _NO_MESHES  # the recent frames' vertices in the latest, oldest first

    def linked(self, sights: Sequence[Sight], first_number: int) -> list[_Linked]:
        if first_number > self._next_number:
            self._recent.clear()
        self._linked.extend(map(self._link, sights[max(0, self._next_number - first_number) :]))
        self._next_number = first_number + len(sights)
        return list(self._linked)[-len(sights) :]

    def _link(self, sight: Sight) -> _Linked:
        recent, motion = self._recent, sight.motion
        picture = np.subtract(cv2.pyrDown(sight.thumbnail), self._black, dtype=np.float32)
        if sight.graphics:
            picture[mask_of(sight.graphics, picture.shape, spare_px=1) > 0] = np.nan
        if motion.cut[0] or not recent:
            recent.clear()
            self._carried = in_earlier = _NO_MESHES
        else:
            carried = np.concatenate([self._carried, LATTICE[None]])[-len(recent) :]
            self._carried = carried + sample(motion.flow, carried[None])[0]
            for frame, places in zip(recent, self._carried, strict=True):
                frame.in_later.append(places)
            before = LATTICE[None] - sample(motion.flow, LATTICE[None] - motion.flow)
            chain = np.concatenate([LATTICE[None], recent[-1].in_earlier])[:REACH_FRAMES]
            in_earlier = sample_all(chain, before[0])
        recent.append(_Linked(sight, picture, in_earlier, []))
        return recent[-1]


def _margins(places: Floats, doubts: Floats, aspect: float) -> Floats:
    """For each corner, how far out the frame itself, and then each neighbour, lets the view go."""
    allowed = np.minimum(_MARGIN_AT_DOUBT * (_DOUBT / (doubts + 0.1)) ** 2, _MOST_MARGIN)[..., None] / half_sides(
        aspect
    )
    trusted = np.minimum(1 - np.sign(LATTICE) * places, allowed)  # (n, 9, 9, xy), outwards from the nearer side
    # The middle of a side may rest on any neighbour, but no corner may go further than all of its side can.
    best = trusted.max(axis=0, initial=0)
    across, down = best[:, [0, -1], 0].min(axis=0), best[[0, -1], :, 1].min(axis=1)
    margins = NO_NEIGHBOURS.margins.copy()
    margins[1 : len(places) + 1] = np.minimum(
        corners_of(trusted), np.column_stack([np.tile(across, 2), down.repeat(2)])
    )
    return margins
