"""What a container's header says that PyAV does not give, or that FFmpeg reads wrongly."""

import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media import mp4
from steadyreel.media.info import Crop
from steadyreel.media.reading.demux import is_mp4
from steadyreel.media.reading.structure import ebml_element
from steadyreel.media.reading.walk import Structure

_TRACK_ENTRY, _VIDEO, _PIXEL_WIDTH, _PIXEL_HEIGHT = 0xAE, 0xE0, 0xB0, 0xBA
_PIXEL_CROPS = (0x54CC, 0x54BB, 0x54DD, 0x54AA)  # Left, top, right and bottom.
_QUICKTIME_BRANDS = {"qt": "mov", "3g": "3gp"}
_TRACK_HEADER = re.compile(rb"\0\0\0[\x5c\x68]tkhd")
_MOST_HIDDEN_FRAMES = 10_000
_MATRIX = slice(-44, -8)  # In `tkhd`.


class PictureHeader(NamedTuple):
    crop: Crop | None = None
    earliest_s: float | None = None
    """Where an edit list starts to show the track."""
    lead_s: float = 0
    """From there to the first whole frame. FFmpeg leaves this out, and other players do not."""
    latest_s: float = math.inf
    """Where the edit list ends."""


def container_name(path: Path, container: InputContainer) -> str:
    """The format's usual name. FFmpeg has one name for each family."""
    if is_mp4(container):
        return _QUICKTIME_BRANDS.get(container.metadata.get("major_brand", "qt")[:2], "mp4")
    if container.format.name.startswith("matroska"):
        with path.open("rb") as file:
            return "webm" if b"webm" in file.read(64) else "mkv"
    return "mpegps" if container.format.name == "mpeg" else container.format.name


def picture_header(path: Path, container: InputContainer, stream: VideoStream, structure: Structure) -> PictureHeader:
    if not is_mp4(container):
        return PictureHeader(_pixel_crop(structure.matroska_tracks, container.streams.video.index(stream)))
    with path.open("rb") as file:
        moov, *later = [moov for moov, _ in mp4.read_moovs(file)] or [mp4.Box(b"moov")]
    _check_index(moov, structure.size)
    if (track := mp4.tracks(moov).get(stream.id)) is None:
        return PictureHeader()
    if len(structure.recordings) > 1 and any(_matrices(other) - _matrices(moov) for other in later):
        raise RejectedError("the file holds a second recording, which is turned another way", ReasonCode.UNSUPPORTED)
    edits = mp4.edits(track)
    delays = [length for length, media_time in edits[:1] if media_time == mp4.EMPTY_EDIT]
    if len(edits) == len(delays):
        return PictureHeader(_clean_aperture(track))
    earliest_s, latest_s = (ticks / mp4.timescale(moov) for ticks in (sum(delays), sum(length for length, _ in edits)))
    return PictureHeader(_clean_aperture(track), earliest_s, _lead_s(track, edits[len(delays)][1]), latest_s)


def _lead_s(track: mp4.Box, media_time: int) -> float:
    def per_sample(kind: bytes) -> np.ndarray:
        box = track.find(b"mdia", b"minf", b"stbl", kind) or mp4.Box(kind)
        counts, values = np.frombuffer(box.data[8:], ">i4", len(box.data[8:]) // 8 * 2).reshape(-1, 2).T
        ends = np.cumsum(counts.view(">u4"), dtype=np.int64)
        return np.append(values, np.int64(0))[np.searchsorted(ends, np.arange(_MOST_HIDDEN_FRAMES), side="right")]

    durations, header = per_sample(b"stts"), track.find(b"mdia", b"mdhd")
    leads = (np.cumsum(durations) - durations + per_sample(b"ctts") - media_time)[durations > 0]
    return float(leads[leads >= 0].min() / (header.id_or_timescale or 1)) if header and (leads >= 0).any() else 0


def _check_index(moov: mp4.Box, file_bytes: int) -> None:
    """FFmpeg passes over a track that it cannot parse, and ends one at a sample of an impossible size."""
    tracks = [box for box in moov.children if box.kind == b"trak"]
    tables = [box.data[12:] for track in tracks if (box := track.find(b"mdia", b"minf", b"stbl", b"stsz"))]
    largest = max((np.frombuffer(sizes, ">u4", len(sizes) // 4).max(initial=0) for sizes in tables), default=0)
    if largest > file_bytes or len(_TRACK_HEADER.findall(bytes(moov))) > len(tracks):
        raise RejectedError("the file is damaged: part of its index cannot be read")


def _matrices(moov: mp4.Box) -> set[bytes]:
    return {header.data[_MATRIX] for track in moov.children if (header := track.find(b"tkhd"))}


def _clean_aperture(track: mp4.Box) -> Crop | None:
    entry = mp4.picture_entry(track)
    if not entry or not (aperture := entry.find(b"clap")) or len(aperture.data) < 32:
        return None
    full_width, full_height = struct.unpack_from(">HH", entry.data, 24)
    fractions = struct.iter_unpack(">iI", aperture.data[:32])
    width, height, right, down = (top / (bottom or 1) for top, bottom in fractions)  # The offsets are of the centre.
    left, top = (full_width - width) / 2 + right, (full_height - height) / 2 + down
    return Crop(round(left), round(top), round(width), round(height))


def _pixel_crop(tracks: bytes, number: int) -> Crop | None:
    """The crop of a Matroska file's so-manieth video track."""
    entries = (dict(_elements(entry)) for element, entry in _elements(tracks) if element == _TRACK_ENTRY)
    videos = [dict(_elements(entry[_VIDEO])) for entry in entries if _VIDEO in entry]
    if number >= len(videos):
        return None
    fields = (_PIXEL_WIDTH, _PIXEL_HEIGHT, *_PIXEL_CROPS)
    width, height, left, top, right, bottom = (int.from_bytes(videos[number].get(field, b"")) for field in fields)
    return Crop(left, top, width - left - right, height - top - bottom) if left or top or right or bottom else None


def _elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        element, header, size = ebml_element(data[at : at + 12])
        yield element, data[at + header : at + header + (size or 0)]
        at += header + (size or 0)
