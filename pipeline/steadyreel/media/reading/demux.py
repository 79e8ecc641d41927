"""Opens one untrusted file, and nothing that it refers to, and reads its packets.

FFmpeg reads through a Python file. By itself it takes a disk's error for the end of the file, or reports it as it
reports damage. This way the disk's own OSError is raised, and every FFmpegError is about the bytes.
"""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from io import SEEK_CUR, SEEK_END, SEEK_SET
from pathlib import Path
from typing import BinaryIO

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.stream import Discard, Stream
from av.video.stream import VideoStream

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.mp4 import boxes

# Playlists, concat scripts and image sequences are missing on purpose: their demuxers open other files.
_VIDEO_FORMATS = "mov,matroska,avi,mpegts,flv,h264,hevc,mpeg,mpegvideo,m4v,h263,asf,ogg,ivf,obu,mxf,dv,nut,yuv4mpegpipe"
_AUDIO_FORMATS = "mp3,wav,flac,aac,ac3,amr,aiff,caf"  # Opened only to say that they have no picture.
_PLAYLIST_MARKS = (b"ffconcat", b"#EXTM3U", b"[playlist]", b"<MPD", b"file '")
_IMAGE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM", b"II*\0", b"MM\0*")
_READ_BYTES = 1 << 17
_RECONFIGURABLE = ("h264", "hevc", "mpeg4", "mpeg2video", "mpeg1video", "av1")


@dataclass(frozen=True)
class Demuxer:
    """How to read one file as a single run of packets. It holds nothing open."""

    path: Path
    progress: Callable[[], object]
    max_pixels: int = 2**31 - 1
    recordings: tuple[range, ...] = ()
    """The bytes of each, if several were joined."""
    probe_bytes: int = 0
    """How far FFmpeg must read to meet every stream, if that is further than it would."""
    shifts: Mapping[int, Mapping[int, int]] = field(default_factory=dict)
    """For each stream: the ticks that are added to its timestamps, from a packet's number on."""

    @contextmanager
    def open(
        self, decoders: Iterable[str] | None = None, device: HWAccel | None = None, recording: int = 0
    ) -> Iterator[InputContainer]:
        """FFmpeg decodes a little of each stream as it opens a file; `decoders` names the only ones to use."""
        options = {
            "format_whitelist": f"{_VIDEO_FORMATS},{_AUDIO_FORMATS}",
            "protocol_whitelist": "none",
            "max_pixels": str(self.max_pixels),
        }
        if decoders is not None:
            options["codec_whitelist"] = ",".join(["none", *decoders])
        if self.probe_bytes:  # Without `nobuffer`, all that is probed would stay in memory.
            options |= {"probesize": str(self.probe_bytes), "analyzeduration": str(2**50), "scan_all_pmts": "1"}
            options["fflags"] = "+nobuffer"
        self.progress()
        with self.path.open("rb", buffering=0) as file:
            part = _Slice(file, self.recordings[recording]) if self.recordings else file
            with _rejecting(lambda: not_a_video(self.path, "the file is cut short, damaged, or not in a known format")):
                container = av.open(part, "r", options=options, hwaccel=device, buffer_size=_READ_BYTES)
                if self.probe_bytes:
                    container.seek(0, unsupported_byte_offset=True)
            with container:
                yield container

    def packets(self, container: InputContainer, indices: Iterable[int]) -> Iterator[av.Packet]:
        """The packets of these streams of a newly opened container, in the file's order, on one unbroken timeline."""
        counts: Counter[int] = Counter()
        shifts: Counter[int] = Counter()
        for _, packet in self.located_packets(container, indices):
            index = packet.stream_index
            shifts[index] = self.shifts.get(index, {}).get(counts[index], shifts[index])
            counts[index] += 1
            shift(packet, shifts[index])
            yield packet

    def located_packets(self, container: InputContainer, indices: Iterable[int]) -> Iterator[tuple[int, av.Packet]]:
        """Each packet with its own timestamps, and its position in the file, or that of the last that had one."""
        wanted = set(indices)
        yield from self._read(container, wanted, 0)
        for number, recording in enumerate(self.recordings[1:], 1):
            with self.open(recording=number) as later:
                streams = _matching_streams(container, later)
                indices = {index for index, stream in streams.items() if stream.index in wanted}
                new = set(indices)
                for position, packet in self._read(later, indices, recording.start):
                    stream = streams[packet.stream_index]
                    if packet.stream_index in new and stream.type == "video":
                        new.remove(packet.stream_index)
                        _reconfigure(packet, later.streams[packet.stream_index], stream, again=number > 1)
                    rescale(packet, time_base_of(stream))
                    packet.stream = stream
                    yield position, packet

    def _read(self, container: InputContainer, wanted: set[int], start: int) -> Iterator[tuple[int, av.Packet]]:
        for stream in container.streams:
            stream.discard = Discard.default if stream.index in wanted else Discard.all
        position = start
        with _rejecting(lambda: RejectedError(f"the file is damaged, and cannot be read past byte {position:,}")):
            try:
                for packet in container.demux():
                    self.progress()
                    if packet.size and packet.stream_index in wanted:
                        position = position if packet.pos is None else start + packet.pos
                        yield position, packet
            except IndexError:
                return  # At the end, PyAV trips over a stream that it was not told of, as damage can make one.


class _Slice:
    """Some bytes of a file, as a file of their own."""

    def __init__(self, file: BinaryIO, span: range) -> None:
        self._file, self._span, self._at = file, span, 0

    def read(self, count: int) -> bytes:
        wanted = self._span[self._at : self._at + count]
        self._file.seek(wanted.start)
        data = self._file.read(len(wanted))
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int = SEEK_SET) -> int:
        self._at = offset + {SEEK_SET: 0, SEEK_CUR: self._at, SEEK_END: len(self._span)}[whence]
        return self._at

    def tell(self) -> int:
        return self._at


def _matching_streams(first: InputContainer, later: InputContainer) -> dict[int, Stream]:
    """The stream of the first recording that each stream of a later one continues."""

    def setup(stream: Stream) -> tuple[object, ...]:
        if (context := stream.codec_context) is None or stream.type == "subtitle":
            return (context and context.name,)
        if isinstance(context, av.AudioCodecContext):
            return context.name, context.extradata, context.sample_rate, context.channels
        return context.name, context.name in _RECONFIGURABLE or context.extradata

    matches: dict[int, Stream] = {}
    for kind in ("video", "audio", "subtitle"):
        ours, theirs = ([stream for stream in each.streams if stream.type == kind] for each in (first, later))
        if len(theirs) > len(ours) or any(setup(a) != setup(b) for a, b in zip(ours, theirs, strict=False)):
            message = f"the file holds a second recording, whose {kind} is in another format than the first one's"
            raise RejectedError(message, ReasonCode.UNSUPPORTED)
        matches |= {b.index: a for a, b in zip(ours, theirs, strict=False)}
    return matches


def _reconfigure(packet: av.Packet, later: Stream, first: Stream, again: bool) -> None:
    """Hand a later recording's codec header to the decoder or muxer, with its first packet."""
    header, first_header = (each.codec_context.extradata if each.codec_context else None for each in (later, first))
    if header and (again or header != first_header):
        side_data = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(header))  # type: ignore[call-arg]
        side_data.update(header)
        packet.set_sidedata(side_data)


@contextmanager
def _rejecting(rejection: Callable[[], RejectedError]) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise_if_out_of_memory(error)
        raise rejection() from error
    except OSError as error:
        if error.errno != errno.EINVAL:  # A damaged index asks for a position that no file can have.
            raise
        raise rejection() from error


def raise_if_out_of_memory(error: av.FFmpegError) -> None:
    """FFmpeg also reports a lack of memory when damage makes it ask for an absurd amount."""
    if isinstance(error, MemoryError):
        bytes(1 << 30)  # Raises if memory is short. Its pages are never touched.


def not_a_video(path: Path, otherwise: str, code: ReasonCode = ReasonCode.DAMAGED) -> RejectedError:
    """The error for a file that gave no picture, which says what the file is if its first bytes tell."""
    with path.open("rb") as file:
        head = file.read(1024)
    if not head:
        return RejectedError("the file is empty", ReasonCode.EMPTY)
    if head.startswith(_IMAGE_MARKS) or head[8:12] == b"WEBP":
        return RejectedError("the file is an image, not a video", ReasonCode.NOT_VIDEO)
    if all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        kind = "a playlist or concat script" if any(mark in head for mark in _PLAYLIST_MARKS) else "text"
        return RejectedError(f"the file is {kind}, not a video", ReasonCode.NOT_VIDEO)
    if head[4:8] == b"ftyp" and code == ReasonCode.DAMAGED:
        with path.open("rb") as file:
            if b"moov" not in (kind for kind, *_ in boxes(file)):
                return RejectedError("the file is cut short: its index is missing", ReasonCode.CUT_SHORT)
    return RejectedError(otherwise, code)


def is_mp4(container: InputContainer) -> bool:
    """Whether the file is MP4, MOV or 3GP, whose index says all there is to know about its packets."""
    return container.format.name.startswith("mov,")


def stores_pts(container: InputContainer) -> bool:
    """Whether the file says when frames are shown. AVI has only their decoding order, and FFmpeg guesses the rest."""
    return container.format.name not in ("avi", "asf")


def allows_discontinuities(container: InputContainer) -> bool:
    """Whether timestamps may start anywhere and jump, as in MTS files and broadcast streams."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def video_stream(container: InputContainer, index: int) -> VideoStream:
    """The video stream with this index among all the streams."""
    return next(stream for stream in container.streams.video if stream.index == index)


def as_fraction(ratio: av.AVRational) -> Fraction:
    """0 if it is unknown. FFmpeg's own ratios have 32 bits, and round where a result needs more."""
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(0)


def time_base_of(stream: Stream) -> Fraction:
    """The unit of a stream's timestamps, in seconds."""
    return as_fraction(stream.time_base) or Fraction(1, 90_000)


def shift(packet: av.Packet, ticks: int) -> None:
    """Move a packet later by so many of its own ticks."""
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks


def rescale(packet: av.Packet, time_base: Fraction) -> None:
    """Count a packet's times in another unit."""
    if (scale := packet.time_base / time_base) != 1:
        for name in ("pts", "dts", "duration"):
            if (ticks := getattr(packet, name)) is not None:
                setattr(packet, name, round(ticks * scale))
        packet.time_base = time_base
