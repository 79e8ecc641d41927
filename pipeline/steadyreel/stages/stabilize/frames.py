"""Hands out a video's frames to each step that reads them, from memory where they fit, and else decoded again."""

import sys
import threading
from collections.abc import Callable, Generator
from itertools import count

from steadyreel.core.fill.neighbours import REACH_FRAMES
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source
from steadyreel.stages.stabilize.preview import LOOK_AHEAD_FRAMES
from steadyreel.stages.stabilize.settings import StabilizeSettings

_MOST_HELD_BYTES = 580_000_000  # keeps a 1080p worker under 1.5 GB
_FRAMES_IN_FLIGHT = 24  # in batches, and between threads


def held_frames(info: VideoInfo, settings: StabilizeSettings) -> int:
    """As many as rendering lags behind measuring. Holding fewer would not spare the second decode."""
    path = settings.path
    ahead = 0 if path.online else LOOK_AHEAD_FRAMES + REACH_FRAMES + path.window_frames(float(info.frame_rate))
    lag = ahead + _FRAMES_IN_FLIGHT
    return lag if min(lag, info.frame_count) * info.frame_bytes <= _MOST_HELD_BYTES else 0


def held_bytes(info: VideoInfo, settings: StabilizeSettings) -> int:
    """The most memory that decoded frames take, in the store and in the steps' own windows."""
    if held := held_frames(info, settings):
        return min(held + REACH_FRAMES, info.frame_count) * info.frame_bytes
    return (_FRAMES_IN_FLIGHT + LOOK_AHEAD_FRAMES + 2 * REACH_FRAMES + 1) * info.frame_bytes


class FrameStore:
    """Each iteration gives every frame from the start. Several may be under way at once, on different threads."""

    def __init__(self, source: Source, capacity: int, threads: int, heartbeat: Callable[[], None]) -> None:
        self._source, self._capacity, self._threads, self._heartbeat = source, capacity, threads, heartbeat
        self._held: dict[int, Frame] = {}  # by number, in the order of their decoding
        self._length, self._lock = sys.maxsize, threading.Lock()
        self._idle: _Decoding | None = None  # left by an iteration that stopped early

    def __iter__(self) -> Generator[Frame]:
        decoding = None
        try:
            for number in count():
                if (frame := self._held.get(number)) is None and number < self._length:
                    decoding = decoding or self._decoding_for(number)
                    frame = decoding.frame(number)
                    self._hold(number, frame)
                if frame is None:
                    return
                yield frame
        finally:
            self._idle = decoding

    def close(self) -> None:
        self._held, self._idle = {}, None

    def _decoding_for(self, number: int) -> "_Decoding":
        idle, self._idle = self._idle, None
        # Seeking can give corrupt frames with no error, so an earlier frame means a new start.
        return idle if idle and idle.position <= number else _Decoding(self._source, self._threads, self._heartbeat)

    def _hold(self, number: int, frame: Frame | None) -> None:
        if frame is None:
            self._length = number
            return
        with self._lock:
            self._held[number] = frame
            if len(self._held) > self._capacity:
                del self._held[next(iter(self._held))]


class _Decoding:
    def __init__(self, source: Source, threads: int, heartbeat: Callable[[], None]) -> None:
        self._frames, self._heartbeat = source.frames(threads), heartbeat
        self.position = 0

    def frame(self, number: int) -> Frame | None:
        """Decodes on to that frame. None if the video ends before it."""
        for frame in self._frames:
            self._heartbeat()
            self.position += 1
            if self.position > number:
                return frame
        return None
