"""Decodes a video, scores it as it is, and measures its motion, a few frames at a time."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from steadyreel.core.bars import NO_BARS, BarFinder, Bars
from steadyreel.core.mesh import Floats, Pixels, Region
from steadyreel.core.motion import Motion
from steadyreel.core.thumbnail import SQUARE_SIDE, thumbnail
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source
from steadyreel.model.methods import Watcher
from steadyreel.scores.meter import Meter
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.overlap import ahead
from steadyreel.stages.stabilize.settings import StabilizeSettings


@dataclass(frozen=True)
class Stretch:
    """What was found in a few frames. Online it describes the picture between the bars, and otherwise the frame."""

    times_s: Floats
    motion: Motion
    bars: Bars  # as known at its end
    online_warps: Floats | None


@dataclass(frozen=True)
class _Glance:
    frame: Frame
    thumbnail: Pixels
    colours: Pixels | None
    bars: Bars


def follow(
    source: Source, settings: StabilizeSettings, equipment: Equipment, meter: Meter
) -> Generator[tuple[list[Frame], Stretch]]:
    info, online = source.info, settings.path.online
    generator, threads, batch_frames = equipment.generator, equipment.threads, equipment.batch_frames
    in_colour = generator is not None and generator.sees_colour
    with closing(ahead(_glances(source, in_colour, threads, meter), batch_frames * (threads > 1))) as glances:
        # Online, the picture is followed between the bars known so far. Otherwise only the path needs them.
        for bars, between_them in groupby(glances, lambda glance: glance.bars if online else NO_BARS):
            ignore = bars.region(_as_stored(shown, info)) if (shown := settings.following.ignore) else None
            watcher = Watcher(generator, settings.path, bars.aspect(info.aspect), ignore)
            while batch := list(islice(between_them, batch_frames)):
                times_s = np.array([glance.frame.time_s for glance in batch])
                thumbnails = [bars.picture(glance.thumbnail) for glance in batch]
                colours = [bars.picture(glance.colours) for glance in batch if glance.colours is not None]
                motion = watcher.measure(thumbnails, times_s, colours)
                warps = watcher.steer(motion, times_s) if online else None
                yield [glance.frame for glance in batch], Stretch(times_s, motion, batch[-1].bars, warps)


def _glances(source: Source, in_colour: bool, threads: int, meter: Meter) -> Generator[_Glance]:
    info = source.info
    finder = BarFinder(0 if info.full_range else 16 << (info.bit_depth - 8), info.bit_depth)
    for frame in source.frames(threads):
        small = thumbnail(frame.planes[0], info.bit_depth)
        meter.add(small, frame.time_s)
        colours = frame.rgb(SQUARE_SIDE, SQUARE_SIDE) if in_colour else None
        yield _Glance(frame, small, colours, finder.add(frame.planes[0]))


def _as_stored(shown: Region, info: VideoInfo) -> Region:
    """A region of the video as a player shows it, in the frames as they are stored."""
    left, top, right, bottom = shown
    for _ in range(info.quarter_turns):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return (1 - right, top, 1 - left, bottom) if info.mirrored else (left, top, right, bottom)
