"""Decodes a video stream to its end, and tells a glitch from a loss."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from steadyreel.errors import RejectedError
from steadyreel.media.demux import read_packets

_FILLER_BYTES = 8  # A packet this small says "no new frame".
_TOLERATED_LAST_PACKETS = 2  # A second field gives no frame of its own, and a recorder may stop in mid-frame.


@dataclass
class Damage:
    """What one pass over a video met and got past."""

    decode_errors: int = 0
    repaired_timestamps: int = 0


class Decoder:
    """One pass over a video stream. The frames are the same however many threads decode them."""

    def __init__(self, reopen: Callable[[], InputContainer], index: int, max_pixels: int, damage: Damage) -> None:
        self._reopen, self._index, self._max_pixels, self._damage = reopen, index, max_pixels, damage
        self.pixel_aspect: Fraction | None = None
        """As the bitstream last declared it."""

    def frames(self, threads: int) -> Iterator[av.VideoFrame]:
        given = 0
        if threads > 1:
            # Threads conceal errors differently and report them late, so the first fault starts a careful pass.
            try:
                for frame in self._pass(threads):
                    yield frame
                    given += 1
                return
            except _Fault:
                pass
        yield from islice(self._pass(1), given, None)

    def _pass(self, threads: int) -> Iterator[av.VideoFrame]:
        with self._reopen() as container:
            stream = container.streams[self._index]
            assert isinstance(stream, VideoStream)
            prepare(stream, self._max_pixels, threads)
            yield from self._checked(stream, read_packets(container, [self._index]), careful=threads == 1)

    def _checked(self, stream: VideoStream, packets: Iterable[av.Packet], careful: bool) -> Iterator[av.VideoFrame]:
        context = stream.codec_context
        frame_count = failures = last_failures = 0
        awaited: list[int] = []  # The times of packets whose frames have yet to come out.
        for packet in _then_none(packets):
            if packet is not None and packet.pts is not None and packet.size > _FILLER_BYTES and not packet.is_discard:
                awaited.append(packet.pts)
            frames = try_decode(stream, packet)
            faults = 1 if frames is None else sum(frame.is_corrupt for frame in frames)
            if faults and not careful:
                raise _Fault
            self._damage.decode_errors += faults
            failures += frames is None
            if packet is not None:
                last_failures = last_failures + 1 if frames is None else 0
            for frame in frames or ():
                frame_count += 1
                awaited = [] if frame.pts is None else [pts for pts in awaited if pts > frame.pts]
                self.pixel_aspect = context.sample_aspect_ratio
                yield frame
        if awaited and not careful:
            raise _Fault
        if max(len(awaited), last_failures) > _TOLERATED_LAST_PACKETS:
            raise RejectedError(f"the video cannot be decoded after frame {frame_count}")
        if failures > frame_count:
            raise RejectedError(f"most of the video cannot be decoded: {failures} of {failures + frame_count} frames")


class _Fault(Exception):
    """A quick pass met something that only a careful one can judge."""


def prepare(stream: VideoStream, max_pixels: int, threads: int = 1) -> None:
    """Set up a stream's decoder, before its first packet."""
    stream.codec_context.options = {"max_pixels": str(max_pixels)}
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
    for packet in _then_none(packets):
        if frames := try_decode(stream, packet):
            return frames[0]
    return None


def _then_none(packets: Iterable[av.Packet]) -> Iterator[av.Packet | None]:
    yield from packets
    yield None
