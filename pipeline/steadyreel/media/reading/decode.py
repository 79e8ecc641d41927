"""Decodes a video stream to its end, and accounts for each packet that gives no frame."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import av
from av.codec.context import Flags
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.hardware import as_from_the_cpu
from steadyreel.media.reading.demux import (
    Demuxer,
    as_fraction,
    is_mp4,
    raise_if_out_of_memory,
    stores_pts,
    time_base_of,
    video_stream,
)
from steadyreel.media.reading.losses import check_loss
from steadyreel.media.reading.tracks import Track

_FILLER_BYTES = 8  # A packet this small says "no new frame".


class FrameFormat(NamedTuple):
    width: int
    height: int
    pixel_format: str
    interlaced: bool


@dataclass
class Findings:
    """What reading a video met and got past."""

    decode_errors: int = 0
    """Packets that the decoder refused, and frames in which it concealed damage."""
    lost_frames: int = 0
    """Frames that the file should have had, with or without an error from the decoder."""
    repaired_timestamps: int = 0
    frame_formats: frozenset[FrameFormat] = frozenset()
    """As decoded."""
    times_s: array = field(default_factory=lambda: array("d"))
    """Of each frame, as repaired."""
    turn_s: float | None = None
    """When the bitstream first asks for another orientation than at its start."""

    @property
    def is_damaged(self) -> bool:
        return bool(self.decode_errors or self.lost_frames)


class Decoder:
    """One pass over a video stream. It gives the same frames and counts on any number of threads, and on a GPU."""

    def __init__(
        self,
        demuxer: Demuxer,
        reopen: Callable[..., AbstractContextManager[InputContainer]],
        track: Track,
        interval_s: float,
        findings: Findings,
    ) -> None:
        self._demuxer, self._reopen, self._track = demuxer, reopen, track
        self._interval_s, self._findings = interval_s, findings
        self.pixel_aspect: Fraction | None = None
        """As the bitstream last declared it."""

    def frames(self, threads: int, device: HWAccel | None) -> Iterator[av.VideoFrame]:
        # Threads and GPUs conceal errors differently and report them late, so the first one restarts on the next way.
        quick_ways: list[tuple[int, HWAccel | None, tuple[type[Exception], ...]]] = []
        if device:
            quick_ways.append((1, device, (Exception,)))
        if threads > 1:
            quick_ways.append((threads, None, (_DecodeError, RejectedError)))
        given = 0
        for way_threads, way_device, faults in quick_ways:
            with suppress(*faults):
                for frame in islice(self._pass(way_threads, way_device), given, None):
                    yield frame
                    given += 1
                return
        yield from islice(self._pass(1, None), given, None)

    def _pass(self, threads: int, device: HWAccel | None) -> Iterator[av.VideoFrame]:
        findings, careful, first_rotation = self._findings, threads == 1 and not device, None
        findings.frame_formats, scaler = frozenset(), VideoReformatter()
        with self._reopen(device=device) as container:
            stream = video_stream(container, self._track.index)
            prepare(stream, self._demuxer.max_pixels, threads)
            trusts_pts, tick_s = stores_pts(container), float(time_base_of(stream))
            tally = _Tally(tick_s, self._track.start_s, self._interval_s, container)
            for packet in with_flush(self._demuxer.packets(container, [stream.index])):
                frames = try_decode(stream, packet, self._demuxer.max_pixels)
                errors = 1 if frames is None else sum(frame.is_corrupt for frame in frames)
                if errors and not careful:
                    raise _DecodeError
                findings.decode_errors += errors
                if packet is not None:
                    tally.sent(packet, refused=frames is None)
                for frame in frames or ():
                    tally.received(frame)
                    frame.pts = frame.best_effort_timestamp if trusts_pts else frame.dts
                    frame = as_from_the_cpu(frame, scaler) if device else frame
                    self.pixel_aspect = as_fraction(stream.codec_context.sample_aspect_ratio)
                    findings.frame_formats |= {
                        FrameFormat(frame.width, frame.height, frame.format.name, frame.interlaced_frame)
                    }
                    if first_rotation is None:
                        first_rotation = frame.rotation
                    # A bitstream may repeat its orientation on keyframes only.
                    elif (
                        findings.turn_s is None
                        and frame.rotation != first_rotation
                        and (frame.rotation or frame.key_frame)
                    ):
                        findings.turn_s = (tally.frame_count - 1) * self._interval_s
                    yield frame
        findings.lost_frames += tally.end(careful)


class _Tally:
    """Matches the frames that come out of a decoder with the packets that went in. Some drop frames with no error."""

    def __init__(self, tick_s: float, start_s: float, interval_s: float, container: InputContainer) -> None:
        self._tick_s, self._start_s, self._interval_s = tick_s, start_s, interval_s
        self._trusts_pts, self._indexed = stores_pts(container), is_mp4(container)
        self.frame_count = self._sent = self._untimed = self._lost = self._refused = self._refused_since_a_frame = (
            self._refused_in_a_row
        ) = self._second_fields = 0
        self._awaited: list[float] = []  # The times of packets whose frames have yet to come out.
        self._last_s = -math.inf
        self._starts_on_keyframe: bool | None = None

    def sent(self, packet: av.Packet, refused: bool) -> None:
        if self._starts_on_keyframe is None:
            self._starts_on_keyframe = packet.is_keyframe
            if packet.pts is not None:  # What is shown before the first packet depends on earlier ones.
                self._last_s = max(packet.pts * self._tick_s, self._start_s) - self._interval_s
        self._sent += packet.size > _FILLER_BYTES and not packet.is_discard
        self._untimed += packet.pts is None and packet.dts is None
        self._refused += refused
        self._refused_since_a_frame += refused
        self._refused_in_a_row = self._refused_in_a_row + 1 if refused else 0
        if packet.pts is not None and packet.size > _FILLER_BYTES and not packet.is_discard:
            self._awaited.append(packet.pts * self._tick_s)

    def received(self, frame: av.VideoFrame) -> None:
        time_s = math.inf if frame.pts is None else frame.pts * self._tick_s
        lost, start_s = self._refused_since_a_frame, self.frame_count * self._interval_s
        if self._trusts_pts and math.isfinite(time_s - self._last_s):
            # A second field or a hidden reference frame is passed over too, but it leaves no room for a frame.
            room = round((time_s - self._last_s) / self._interval_s) - 1
            lost = max(
                lost,
                min(
                    room, self._sent - self.frame_count - 1, sum(self._last_s < each < time_s for each in self._awaited)
                ),
            )
            start_s = self._last_s + self._interval_s - self._start_s
        # A capture of a broadcast starts anywhere, and `end` judges the end.
        if (
            self.frame_count or self._starts_on_keyframe or (self._indexed and self._refused)
        ) and not self._refused_in_a_row:
            check_loss(start_s, lost * self._interval_s, self._interval_s)
        self._awaited = [each for each in self._awaited if each > time_s]
        self._last_s, self._lost, self._refused_since_a_frame = time_s, self._lost + lost, 0
        self.frame_count, self._second_fields = self.frame_count + 1, int(frame.interlaced_frame)

    def end(self, careful: bool) -> int:
        """How many frames were lost."""
        lost = max(len(self._awaited) - self._second_fields, self._refused_in_a_row)
        if lost and not careful:
            raise _DecodeError
        if lost > 1:  # A recorder may stop in the middle of its last frame.
            raise RejectedError(f"the video cannot be decoded after frame {self.frame_count}")
        if self._refused > self.frame_count:
            total = self._refused + self.frame_count
            raise RejectedError(f"most of the video cannot be decoded: {self._refused} of {total} frames")
        lost = min(self._lost + lost, self._sent - self.frame_count)  # Times may be out of order with nothing lost.
        return max(0, lost, self._untimed - self.frame_count * (1 + self._second_fields))


class _DecodeError(Exception):
    """A threaded or GPU pass met an error, which only a single-threaded pass counts exactly."""


def prepare(stream: VideoStream, max_pixels: int, threads: int = 1) -> None:
    """Set up a stream's decoder, before its first packet."""
    stream.codec_context.options = {"max_pixels": str(max_pixels)}
    if stream.codec_context.name == "hevc":
        stream.codec_context.flags |= Flags.output_corrupt  # Or one glitch would cost every frame to the next keyframe.
    stream.codec_context.thread_count = threads
    stream.codec_context.thread_type = "AUTO"


def try_decode(stream: VideoStream, packet: av.Packet | None, max_pixels: int) -> list[av.VideoFrame] | None:
    """The frames that a packet releases, or None if the decoder refuses it. No packet releases the last ones."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError as error:
        raise_if_out_of_memory(error)
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > max_pixels:
            message = f"the frames grow to {width}×{height}, over the limit of megapixels"
            raise RejectedError(message, ReasonCode.OVER_LIMIT) from error
        return None


def first_frame(stream: VideoStream, packets: Iterable[av.Packet], max_pixels: int) -> av.VideoFrame | None:
    """The first frame that can be decoded."""
    for packet in with_flush(packets):
        if frames := try_decode(stream, packet, max_pixels):
            return frames[0]
    return None


def with_flush(packets: Iterable[av.Packet]) -> Iterator[av.Packet | None]:
    """The packets, and then the None that drains a decoder."""
    yield from packets
    yield None
