"""Decodes a video stream to its end, and tells a glitch from a loss."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
from av.codec.context import Flags
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.stream import VideoStream

from steadyreel.errors import RejectedError
from steadyreel.media.demux import read_packets, stores_pts, video_stream

_FILLER_BYTES = 8  # A packet this small says "no new frame".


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
            # Threads conceal errors differently and report them late, so the first fault starts a careful pass.
            with suppress(_Fault, RejectedError):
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
        for packet in then_none(packets):
            frames = try_decode(stream, packet)
            faults = 1 if frames is None else sum(frame.is_corrupt for frame in frames)
            if faults and not careful:
                raise _Fault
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
            raise _Fault
        if lost > 1:  # A recorder may stop in the middle of its last frame.
            raise RejectedError(f"the video cannot be decoded after frame {frame_count}")
        if failures > frame_count:
            raise RejectedError(f"most of the video cannot be decoded: {failures} of {failures + frame_count} frames")


class _Fault(Exception):
    """A quick pass met something that only a careful one can judge."""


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
    for packet in then_none(packets):
        if frames := try_decode(stream, packet):
            return frames[0]
    return None


def then_none(packets: Iterable[av.Packet]) -> Iterator[av.Packet | None]:
    """The packets, and then the None that drains a decoder."""
    yield from packets
    yield None
