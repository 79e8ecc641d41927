"""Decodes a video stream to its end, tells a glitch from a loss, and gives the frames strictly increasing times."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, pairwise

import av
from av.codec.context import Flags
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.stream import VideoStream

from steadyreel.errors import RejectedError
from steadyreel.media.frame import Frame
from steadyreel.media.reading.demux import read_packets, stores_pts, video_stream

_FILLER_BYTES = 8  # A packet this small says "no new frame".
_LONGEST_RUN = 8  # Of equal timestamps that ticks can part within a millisecond.
_RESTART_S = 1.0  # A longer step back means that the clock started again.


@dataclass
class Damage:
    """What one pass over a video met and got past."""

    decode_errors: int = 0
    repaired_timestamps: int = 0


class Decoder:
    """One pass over a video stream. It gives the same frames and counts on any number of threads, and on a GPU."""

    def __init__(self, reopen: Callable[..., InputContainer], index: int, max_pixels: int, damage: Damage) -> None:
        self._reopen, self._index, self._max_pixels, self._damage = reopen, index, max_pixels, damage
        self.pixel_aspect: Fraction | None = None
        """As the bitstream last declared it."""

    def frames(self, threads: int, device: HWAccel | None) -> Iterator[av.VideoFrame]:
        given = 0
        if threads > 1 or device:
            # Threads conceal errors differently and report them late, so the first error restarts on one thread.
            with suppress(_DecodeError, RejectedError):
                for frame in self._pass(threads, device):
                    yield frame
                    given += 1
                return
        yield from islice(self._pass(1, None), given, None)

    def _pass(self, threads: int, device: HWAccel | None) -> Iterator[av.VideoFrame]:
        with self._reopen(device=device) as container:
            stream = video_stream(container, self._index)
            prepare(stream, self._max_pixels, threads)
            trusts_pts = stores_pts(container)
            for frame in self._checked(stream, read_packets(container, [self._index]), threads == 1 and not device):
                frame.pts = frame.best_effort_timestamp if trusts_pts else frame.dts
                yield frame

    def _checked(self, stream: VideoStream, packets: Iterable[av.Packet], careful: bool) -> Iterator[av.VideoFrame]:
        frame_count = failures = last_failures = second_fields = 0
        awaited: list[int] = []  # The times of packets whose frames have yet to come out.
        for packet in with_flush(packets):
            frames = try_decode(stream, packet)
            faults = 1 if frames is None else sum(frame.is_corrupt for frame in frames)
            if faults and not careful:
                raise _DecodeError
            self._damage.decode_errors += faults
            failures += frames is None
            if packet is not None:
                last_failures = last_failures + 1 if frames is None else 0
                if packet.pts is not None and packet.size > _FILLER_BYTES and not packet.is_discard:
                    awaited.append(packet.pts)
            for frame in frames or ():
                frame_count, second_fields = frame_count + 1, int(frame.interlaced_frame)
                awaited = [] if frame.pts is None else [pts for pts in awaited if pts > frame.pts]
                self.pixel_aspect = stream.codec_context.sample_aspect_ratio
                yield frame
        lost = max(len(awaited) - second_fields, last_failures)
        if lost and not careful:
            raise _DecodeError
        if lost > 1:  # A recorder may stop in the middle of its last frame.
            raise RejectedError(f"the video cannot be decoded after frame {frame_count}")
        if failures > frame_count:
            raise RejectedError(f"most of the video cannot be decoded: {failures} of {failures + frame_count} frames")


class _DecodeError(Exception):
    """A threaded or GPU pass met an error, which only a single-threaded pass counts exactly."""


def prepare(stream: VideoStream, max_pixels: int, threads: int = 1) -> None:
    """Set up a stream's decoder, before its first packet."""
    stream.codec_context.options = {"max_pixels": str(max_pixels)}
    if stream.codec_context.name == "hevc":
        stream.codec_context.flags |= Flags.output_corrupt  # Or one glitch would cost every frame to the next keyframe.
    stream.codec_context.thread_count = threads
    stream.codec_context.thread_type = "AUTO"


def try_decode(stream: VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """The frames that a packet releases, or None if the decoder refuses it. No packet releases the last ones."""
    try:
        return stream.codec_context.decode(packet)
    except MemoryError:
        raise
    except av.FFmpegError:
        return None


def first_frame(stream: VideoStream, packets: Iterable[av.Packet]) -> av.VideoFrame | None:
    """The first frame that can be decoded."""
    for packet in with_flush(packets):
        if frames := try_decode(stream, packet):
            return frames[0]
    return None


def with_flush(packets: Iterable[av.Packet]) -> Iterator[av.Packet | None]:
    """The packets, and then the None that drains a decoder."""
    yield from packets
    yield None


def fine_time_base(tick: Fraction) -> Fraction:
    """A unit of at most 0.1 ms, in which MP4 can count, and which holds the source's timestamps exactly if it can."""
    if tick.denominator > 120_000:
        return Fraction(1, 90_000)
    return Fraction(1, tick.denominator * math.ceil(10_000 / tick.denominator))


class TimestampRepairer:
    """Repairs one stream's timestamps, in order. All values are in ticks."""

    def __init__(self, tick: Fraction, interval_s: float) -> None:
        self.interval = max(1, round(interval_s / tick))
        self.repairs = 0
        self._restart = round(_RESTART_S / tick)
        self._offset = self._run = 0
        self._last: int | None = None
        self._last_stamp: int | None = None

    def time(self, stamp: int | None, next_stamp: int | None) -> int:
        """The time of the next frame, given its own timestamp and that of the one after."""
        self._run = self._run + 1 if stamp == self._last_stamp else 0
        self._last_stamp = stamp
        time = (stamp or 0) if self._last is None else self._after(self._last, stamp, next_stamp)
        self._last = time
        return time

    def _after(self, last: int, stamp: int | None, next_stamp: int | None) -> int:
        if stamp is None:
            return last + self.interval
        time = stamp + self._offset
        following = None if next_stamp is None else next_stamp + self._offset
        if following is not None and following > last + 1 and not self._run and not last <= time <= following:
            time = (last + following) // 2  # A stray between two good neighbours.
        elif time > last:
            return time
        elif self._run > _LONGEST_RUN:
            time = last + self.interval
        elif last - time > self._restart:
            self._offset += last + self.interval - time
            time = last + self.interval
        else:
            time = last + 1
        self.repairs += 1
        return time


def timed(
    pictures: Iterable[av.VideoFrame], source_tick: Fraction, origin_s: float, interval_s: float, damage: Damage
) -> Iterator[Frame]:
    """Frames with their repaired times, counted from the origin. Each lasts until the next."""
    tick = fine_time_base(source_tick)
    repairer, scale, tick_s = TimestampRepairer(tick, interval_s), float(source_tick / tick), float(tick)
    origin = round(origin_s / tick)

    def stamp(picture: av.VideoFrame | None) -> int | None:
        ticks = None if picture is None else picture.pts
        return None if ticks is None else round(ticks * scale) - origin

    held: Frame | None = None
    for picture, following in pairwise(chain(pictures, [None])):
        assert picture is not None
        time_s = repairer.time(stamp(picture), stamp(following)) * tick_s
        damage.repaired_timestamps = repairer.repairs
        if held:
            held.duration_s = time_s - held.time_s
            yield held
        duration = 0 if stamp(picture) is None else picture.duration * scale
        held = Frame(picture, time_s, (duration or repairer.interval) * tick_s)
    if held:
        yield held
