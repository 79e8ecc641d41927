"""Reads a video only as far ahead of its rendering as the path needs, so that most videos are decoded once."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from steadyreel.core.bars import Bars
from steadyreel.core.mesh import Floats
from steadyreel.core.motion import Motion
from steadyreel.core.path.plan import LONGEST_WINDOW_FRAMES
from steadyreel.core.path.settings import PathSettings
from steadyreel.corpus.contract import Progress
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.course import Course
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.following import follow
from steadyreel.stages.stabilize.settings import StabilizeSettings

_CHEAP_BYTES = 170_000_000  # fresh memory takes time too
_SPARE_BYTES = 450_000_000  # of a worker's 1.5 GB at 1080p
_SPARE_BYTES_AT_4K = 1_150_000_000
_COURSE_BYTES_A_FRAME = 3000
# Windows, in multiples of the smoothness. Past the ample one the path gains next to nothing.
_LEAST_WINDOW, _AMPLE_WINDOW = 1.5, 2.0


@dataclass(frozen=True)
class Analysis:
    """A whole video's. Motion and warps are in the coordinates of the picture between the bars."""

    times_s: Floats
    motion: Motion
    warps: Floats
    bars: list[Bars]
    aspect: float
    scores: Steadiness


class Cue(NamedTuple):
    frame: Frame
    warp: Floats
    bars: Bars


class ReplannedError(Exception):
    """The cues given so far are void. Ask for them again."""


class Analyser:
    """Starts by reading as many frames as it can hold."""

    def __init__(self, source: Source, settings: StabilizeSettings, equipment: Equipment, progress: Progress) -> None:
        info = source.info
        self._source, self._threads, self._progress = source, equipment.threads, progress
        self._meter = Meter(settings.scoring, info.aspect)
        self._stretches = follow(source, settings, equipment, self._meter)
        least, ample = (_window_frames(each, info, settings.path) for each in (_LEAST_WINDOW, _AMPLE_WINDOW))
        self._room_frames = _room_frames(info, ample)
        self._keeps_pace = settings.path.online or self._room_frames >= least
        self._held = deque[Frame](maxlen=self._room_frames + equipment.batch_frames)
        window_frames = self._room_frames if self._keeps_pace else LONGEST_WINDOW_FRAMES
        self.course = Course(info.aspect, settings.path, window_frames)
        self.has_ended = False
        self.seconds = 0.0
        """Spent on reading, measuring and planning."""
        self._read_ahead()

    def close(self) -> None:
        self._stretches.close()

    @cached_property
    def result(self) -> Analysis:
        """Reads on to the end. Frames that have no cue yet and cannot be held will be decoded again."""
        self._read_to_end()
        self._settle()
        course = self.course
        warps = np.array(course.warps)
        return Analysis(course.times_s, course.motion, warps, course.bars, course.aspect, self._meter.result())

    def cues(self) -> Generator[Cue]:
        """Every frame from the start, with its warp. They end in a ReplannedError at most once for a video."""
        if not self._keeps_pace:
            self._read_to_end()
        self._settle()
        return self._cues()

    def _cues(self) -> Generator[Cue]:
        with closing(self._frames()) as frames:
            for number, frame in enumerate(frames):
                if self.course.is_outdated:
                    self._keeps_pace = False
                    raise ReplannedError
                self._settle()
                yield Cue(frame, self.course.warps[number], self.course.bars[number])

    def _frames(self) -> Generator[Frame]:
        with closing(self._source.frames(self._threads)) as again:
            yield from islice(again, self.course.frames - len(self._held))
        while self._held:
            yield self._held.popleft()
            self._read_ahead()

    def _read_ahead(self) -> None:
        while not self.has_ended and len(self._held) <= self._room_frames:
            self._read()

    def _read_to_end(self) -> None:
        while not self.has_ended:
            self._read()

    def _read(self) -> None:
        began = time.monotonic()
        if found := next(self._stretches, None):
            self._held += found[0]
            self.course.add(found[1])
        self.has_ended = found is None
        self._progress(self._source.info.share_of(self.course.frames))
        self.seconds += time.monotonic() - began

    def _settle(self) -> None:
        began = time.monotonic()
        self.course.settle(self.has_ended, self._progress)
        self.seconds += time.monotonic() - began


def _room_frames(info: VideoInfo, ample_frames: int) -> int:
    """How many frames to hold: no more than the path needs, unless they are small."""
    if info.bit_depth > 8:  # x265 needs that memory, and dwarfs a second decode
        return 0
    spare_bytes = _SPARE_BYTES_AT_4K if info.width * info.height > 8e6 else _SPARE_BYTES
    spare_bytes = max(0, spare_bytes - _COURSE_BYTES_A_FRAME * info.frame_count)
    wanted = max(ample_frames, _CHEAP_BYTES // info.frame_bytes)
    return min(wanted, spare_bytes // info.frame_bytes, LONGEST_WINDOW_FRAMES)


def _window_frames(smoothnesses: float, info: VideoInfo, settings: PathSettings) -> int:
    wanted = smoothnesses * max(settings.smoothness, PathSettings.smoothness) * float(info.frame_rate)
    return LONGEST_WINDOW_FRAMES if settings.lock else int(np.clip(wanted, 30, LONGEST_WINDOW_FRAMES))
