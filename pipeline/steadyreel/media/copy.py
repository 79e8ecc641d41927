"""Copies a source's streams into a new file, with no encoding."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import av

from steadyreel.errors import RejectedError
from steadyreel.media.location import packet_without_location
from steadyreel.media.output import MP4_FAMILY, Output, Written
from steadyreel.media.reading.demux import open_input, read_packets, video_stream
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import Source
from steadyreel.media.tracks import Track, TrackPlan, fits_mp4, plan_tracks
from steadyreel.media.writing.schedule import Schedule, schedule_of

_WEBM_CODECS = frozenset({"vp8", "vp9", "av1", "opus", "vorbis", "webvtt"})
_OWN_MUXERS = ("avi", "flv", "mpegts", "asf", "ogg")
_QUICKTIME_BRANDS = {"qt": "mov", "3g": "3gp"}
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
_HEVC_PARAMETER_SET = re.compile(rb"\0\0\x01([\x40\x42\x44]\x01.*?)(?=\0\0[\0\x01])", re.DOTALL)
_EXTENSIONS = {"matroska": "mkv", "mpegts": "mts", "asf": "wmv", "ogg": "ogv"}


def copy_streams(source: Source, destination_stem: Path, settings: EncodeSettings) -> Written:
    """Write the source as it is, less its location and dropped tracks, to the stem plus the container's extension.

    Call it after a full pass over the frames, which finds any broken timestamps. The few videos that no container
    can take as they are, such as those whose edit list has cuts in the middle, are encoded instead.
    """
    plan = plan_tracks(source.others, settings.keep_location, into_mp4=False)
    if schedule := schedule_of(source):
        # FFmpeg reads more codecs from a container than it writes into it.
        for muxer in (_muxer(source, [source.picture, *plan.kept]), "matroska", "mov"):
            with suppress(ValueError):
                return _copy(source, destination_stem, muxer, plan, schedule, settings.keep_location)
    return _encode_instead(source, destination_stem.with_name(f"{destination_stem.name}.mp4"), settings)


def _copy(source: Source, stem: Path, muxer: str, plan: TrackPlan, schedule: Schedule, keep_location: bool) -> Written:
    path = stem.with_name(f"{stem.name}.{_EXTENSIONS.get(muxer, muxer)}")
    with source.reopen([source.picture]) as container, Output(source, path, muxer, plan, keep_location) as output:
        original = video_stream(container, source.picture.index)
        packets = read_packets(container, [original.index])
        if not keep_location:
            packets = _without_location(packets, source.info.codec)
        stream = output.container.add_stream_from_template(original, opaque=True)
        if original.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = original.sample_aspect_ratio
        if muxer != "avi":  # AVI has no timestamps, only the packets' order.
            stream.time_base, packets = schedule.tick, schedule.applied_to(packets)
        if muxer in MP4_FAMILY and source.info.codec == "hevc":
            stream.codec_context.codec_tag = "hev1" if _parameters_change(source) else "hvc1"
        elif muxer in ("avi", "mov", "asf"):  # The tag tells a codec's variants apart, as with ProRes.
            stream.codec_context.codec_tag = original.codec_context.codec_tag
        output.start(stream)
        for packet in packets:
            packet.stream = stream
            output.write(packet)
    if muxer in MP4_FAMILY and schedule.cut_at_s is not None:
        ends_s = [schedule.cut_at_s, *(track.end_s - source.origin_s for track in plan.kept)]
        end_mp4_picture(path, schedule.cut_at_s, max(ends_s))
    if muxer == "avi" and (creation_time := output.container.metadata.get("creation_time")):
        date_avi(path, creation_time)
    return Written(path, plan, None, source.info.resized(*source.info.copy_size or ()))


def _muxer(source: Source, tracks: list[Track]) -> str:
    """MP4 if it can hold all the tracks, else the source's own container, else Matroska, which holds anything."""
    with open_input(source.path, decoders=()) as container:
        name, brand = container.format.name, container.metadata.get("major_brand", "qt")
    matroska = name.startswith("matroska")
    # Matroska keeps transparency beside the frames, and knows stereo layouts that MP4 does not.
    if all(map(fits_mp4, tracks)) and not (matroska and source.info.unwarpable):
        return "mp4"
    if source.indexed:
        return _QUICKTIME_BRANDS.get(brand[:2], "mp4")
    if matroska and all(track.codec in _WEBM_CODECS for track in tracks):
        return "webm"
    return name if name in _OWN_MUXERS else "matroska"


def _parameters_change(source: Source) -> bool:
    """Whether an HEVC byte stream changes its parameter sets. With `hvc1`, the muxer would keep only the first."""
    if source.indexed:
        return False
    with source.reopen() as container:
        packets = (bytes(packet) for packet in read_packets(container, [source.picture.index]))
        sets = (set(_HEVC_PARAMETER_SET.findall(data)) for data in packets if data.startswith(_START_CODES))
        first = next(filter(None, sets), set())
        return any(later - first for later in sets)


def _without_location(packets: Iterator[av.Packet], codec: str) -> Iterator[av.Packet]:
    for packet in packets:
        data = bytes(packet)
        cleaned = packet_without_location(data, codec)
        if cleaned == data:
            yield packet
            continue
        copy: av.Packet = av.Packet(len(cleaned))
        copy.update(cleaned)
        for name in ("time_base", "pts", "dts", "duration", "is_keyframe"):
            setattr(copy, name, getattr(packet, name))
        yield copy


def _encode_instead(source: Source, path: Path, settings: EncodeSettings) -> Written:
    if source.info.unwarpable:
        raise RejectedError(f"{source.info.unwarpable}, and its streams or its edit list cannot be copied")
    with render(source, path, settings) as renderer:
        for frame in source.frames():
            renderer.write(frame)
    return replace(renderer.written, why_encoded="its stream cannot be copied")


def end_mp4_picture(path: Path, picture_end_s: float, movie_end_s: float) -> None:
    """Shorten the edit list of the first track, in a file with fast start, so that it ends at this time."""
    with _mapped(path) as data:

        def box(name: bytes) -> tuple[int, int]:
            """Where the first such box's fields start, and the width of its times."""
            at = data.find(name) + 4
            return at + 4, 8 if data[at] == 1 else 4

        def read(at: int, width: int) -> int:
            return int.from_bytes(data[at : at + width], "big")

        def write(at: int, width: int, number: float) -> None:
            data[at : at + width] = round(number).to_bytes(width, "big")

        at, width = box(b"mvhd")
        per_second = read(at + 2 * width, 4)
        write(at + 2 * width + 4, width, movie_end_s * per_second)
        at, width = box(b"tkhd")
        write(at + 2 * width + 8, width, picture_end_s * per_second)
        at, width = box(b"elst")
        *earlier, last = (at + 4 + entry * (2 * width + 4) for entry in range(read(at, 4)))
        write(last, width, picture_end_s * per_second - sum(read(entry, width) for entry in earlier))


def date_avi(path: Path, creation_time: str) -> None:
    """Store the capture time as cameras do, in the padding that the muxer leaves before the frames."""
    text = creation_time[:19].replace("-", "/").replace("T", " ").encode("ascii", "replace").ljust(20, b"\0")
    with _mapped(path) as data:
        at = data.rfind(b"JUNK", 0, data.find(b"movi"))
        (padding,) = struct.unpack_from("<I", data, at + 4)
        struct.pack_into("<4sI20s4sI", data, at, b"IDIT", len(text), text, b"JUNK", padding - len(text) - 8)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield data
