"""The first pass over a video: its motion, its scores as it is, and its warps."""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from steadyreel.core.bars import NO_BARS, BarFinder, Bars
from steadyreel.core.mesh import Floats, Pixels, Region
from steadyreel.core.motion import Motion
from steadyreel.core.path.plan import plan_warps
from steadyreel.core.thumbnail import SQUARE_SIDE, thumbnail
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source
from steadyreel.model.methods import Watcher
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.corpus.contract import Progress
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.overlap import ahead
from steadyreel.stages.stabilize.settings import StabilizeSettings

_BATCH_FRAMES = 8
_KEPT_BYTES = 500_000_000  # what a worker's 1.5 GB has to spare at 1080p


@dataclass(frozen=True)
class Analysis:
    """Motion and warps are in the coordinates of the picture between the bars."""

    times_s: Floats
    motion: Motion
    warps: Floats
    bars: list[Bars]
    aspect: float
    scores: Steadiness
    last_frames: deque[Frame]  # as many as fit in memory, so that the second pass need not decode them again


@dataclass(frozen=True)
class _Glance:
    time_s: float
    thumbnail: Pixels
    colours: Pixels | None
    bars: Bars


def analyse(source: Source, settings: StabilizeSettings, equipment: Equipment, progress: Progress) -> Analysis:
    info, online = source.info, settings.path.online
    generator, threads = equipment.generator, equipment.threads
    meter, last_frames = Meter(settings.scoring, info.aspect), deque[Frame]()
    in_colour = generator is not None and generator.sees_colour
    glances = ahead(_glances(source, in_colour, threads, meter, last_frames), 2 * _BATCH_FRAMES * (threads > 1))
    times_s: list[float] = []
    bars: list[Bars] = []
    motions, warps = [], []
    # Online, the picture is followed between the bars known so far. Otherwise they are only needed at the end.
    for known_bars, stretch in groupby(glances, lambda glance: glance.bars if online else NO_BARS):
        ignore = known_bars.region(_as_stored(shown, info)) if (shown := settings.following.ignore) else None
        watcher = Watcher(generator, settings.path, known_bars.aspect(info.aspect), ignore)
        while batch := list(islice(stretch, _BATCH_FRAMES)):
            batch_times_s = np.array([glance.time_s for glance in batch])
            thumbnails = [known_bars.picture(glance.thumbnail) for glance in batch]
            colours = [known_bars.picture(glance.colours) for glance in batch if glance.colours is not None]
            motions.append(watcher.measure(thumbnails, batch_times_s, colours))
            if online:
                warps.append(watcher.steer(motions[-1], batch_times_s))
            times_s += batch_times_s.tolist()
            bars += [glance.bars for glance in batch]
            progress(min(1.0, len(times_s) / max(1, info.frame_count)))

    motion, aspect, times = Motion.joined(motions), bars[-1].aspect(info.aspect), np.array(times_s)
    del motions
    if online:
        return Analysis(times, motion, np.concatenate(warps), bars, aspect, meter.result(), last_frames)
    if bars[-1] != NO_BARS:
        for start in range(0, len(motion), 1024):
            motion.flow[start : start + 1024] = bars[-1].flow(motion.flow[start : start + 1024])
    planned = plan_warps(motion, times, aspect, settings.path, progress)
    return Analysis(times, motion, planned, bars[-1:] * len(bars), aspect, meter.result(), last_frames)


def _glances(source: Source, in_colour: bool, threads: int, meter: Meter, kept: deque[Frame]) -> Generator[_Glance]:
    info = source.info
    finder = BarFinder(0 if info.full_range else 16 << (info.bit_depth - 8), info.bit_depth)
    spare_bytes = _KEPT_BYTES if info.bit_depth == 8 else 0  # x265 needs that memory, and dwarfs a second decode
    for frame in source.frames(threads):
        kept.append(frame)
        if len(kept) * frame.nbytes > spare_bytes:
            kept.popleft()
        small = thumbnail(frame.planes[0], info.bit_depth)
        meter.add(small, frame.time_s)
        colours = frame.rgb(SQUARE_SIDE, SQUARE_SIDE) if in_colour else None
        yield _Glance(frame.time_s, small, colours, finder.add(frame.planes[0]))


def _as_stored(shown: Region, info: VideoInfo) -> Region:
    """A region of the video as a player shows it, in the frames as they are stored."""
    left, top, right, bottom = shown
    for _ in range(info.quarter_turns):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return (1 - right, top, 1 - left, bottom) if info.mirrored else (left, top, right, bottom)
