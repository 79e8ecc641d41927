"""Opens one untrusted file, and nothing that it refers to, and reads its packets."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Discard, Stream
from av.video.stream import VideoStream

from steadyreel.errors import RejectedError

# Playlists, concat scripts and image sequences are missing on purpose: their demuxers open other files.
_VIDEO_FORMATS = "mov,matroska,avi,mpegts,flv,h264,hevc,mpeg,mpegvideo,m4v,h263,asf,ogg,ivf,obu,mxf,dv,nut,yuv4mpegpipe"
_AUDIO_FORMATS = "mp3,wav,flac,aac,ac3,amr,aiff,caf"  # Opened only to say that they have no picture.
_PLAYLIST_MARKS = (b"ffconcat", b"#EXTM3U", b"[playlist]", b"<MPD", b"file '")
_IMAGE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM", b"II*\0", b"MM\0*")
_LONGEST_GAP_S = 10
_LONGEST_STEP_BACK_S = 0.5


def open_input(
    path: Path, decoders: Iterable[str] | None = None, max_pixels: int = 2**31 - 1, device: HWAccel | None = None
) -> InputContainer:
    """Open a video file. FFmpeg decodes a little of each stream as it does; `decoders` names the only ones to use."""
    options = {
        "format_whitelist": f"{_VIDEO_FORMATS},{_AUDIO_FORMATS}",
        "protocol_whitelist": "file",
        "max_pixels": str(max_pixels),
    }
    if decoders is not None:
        options["codec_whitelist"] = ",".join(["none", *decoders])
    try:
        return av.open(str(path.absolute()), "r", options=options, metadata_errors="replace", hwaccel=device)
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise not_a_video(path, "the file is cut short, damaged, or not in a known video format") from error


def not_a_video(path: Path, otherwise: str) -> RejectedError:
    """The error for a file that gave no picture, which says what the file is if its first bytes tell."""
    with path.open("rb") as file:
        head = file.read(1024)
    if not head:
        return RejectedError("the file is empty")
    if head.startswith(_IMAGE_MARKS) or head[8:12] == b"WEBP":
        return RejectedError("the file is an image, not a video")
    if all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        kind = "a playlist or concat script" if any(mark in head for mark in _PLAYLIST_MARKS) else "text"
        return RejectedError(f"the file is {kind}, not a video")
    return RejectedError(otherwise)


def is_mp4(container: InputContainer) -> bool:
    """Whether the file is MP4, MOV or 3GP, whose index says all there is to know about its packets."""
    return container.format.name.startswith("mov,")


def stores_pts(container: InputContainer) -> bool:
    """Whether the file says when frames are shown. AVI has only their decoding order, and FFmpeg guesses the rest."""
    return container.format.name not in ("avi", "asf")


def allows_discontinuities(container: InputContainer) -> bool:
    """Whether timestamps may start anywhere and jump, as in MTS files and broadcast streams."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)  # type: ignore[operator]


def read_packets(container: InputContainer, indices: Iterable[int]) -> Iterator[av.Packet]:
    """The packets of the streams with these indices, in the file's order, on one unbroken timeline."""
    wanted = set(indices)
    if allows_discontinuities(container):
        return (packet for packet in _spliced(_packets(container)) if packet.stream_index in wanted)
    for stream in container.streams:
        stream.discard = Discard.default if stream.index in wanted else Discard.all
    return (packet for packet in _packets(container) if packet.stream_index in wanted)


def video_stream(container: InputContainer, index: int) -> VideoStream:
    """The video stream with this index among all the streams."""
    return next(stream for stream in container.streams.video if stream.index == index)


def time_base_of(stream: Stream) -> Fraction:
    """The unit of a stream's timestamps, in seconds."""
    return stream.time_base or Fraction(1, 90_000)


def _packets(container: InputContainer) -> Iterator[av.Packet]:
    try:
        yield from (packet for packet in container.demux() if packet.size)
    except IndexError:
        return  # At the end, PyAV trips over any stream that first appeared in mid-file.
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise RejectedError(f"the file is damaged and cannot be read to its end ({error.strerror})") from error


def _spliced(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Close the jumps where recordings were joined, by one offset for all streams so that they stay in sync."""
    newest_offset_s = 0.0
    offsets_s: dict[int, float] = {}  # Streams reach a join at different packets.
    expected_s: dict[int, float] = {}
    for packet in packets:
        index, tick_s = packet.stream_index, float(packet.time_base)
        offset_s = offsets_s.get(index, newest_offset_s)
        if packet.dts is not None and packet.stream.type in ("video", "audio"):
            time_s = packet.dts * tick_s
            if index in expected_s:
                latest_s = max(expected_s.values())
                if not expected_s[index] - _LONGEST_STEP_BACK_S < time_s + offset_s < latest_s + _LONGEST_GAP_S:
                    if offset_s == newest_offset_s:
                        newest_offset_s = latest_s - time_s
                    offset_s = newest_offset_s
            offsets_s[index], expected_s[index] = offset_s, time_s + offset_s + (packet.duration or 0) * tick_s
        shift(packet, round(offset_s / tick_s))
        yield packet


def shift(packet: av.Packet, ticks: int) -> None:
    """Move a packet later by so many of its own ticks."""
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
