"""What FFmpeg's muxers cannot write, put into a file that they have closed."""

import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadyreel.media import mp4
from steadyreel.media.mp4 import Box

_MOVE_BYTES = 1 << 23
_AVI_HEADER_BYTES = 1 << 20
_NORMAL_RATE = 1 << 16
_UTF8, _INTEGER, _FLOAT = 1, 21, 23
_NUMERIC_KEYS = {
    "com.android.capture.fps": (_FLOAT, lambda text: struct.pack(">f", float(text))),
    "com.android.video.temporal_layers_count": (_INTEGER, lambda text: struct.pack(">i", int(text))),
    "com.apple.quicktime.full-frame-rate-playback-intent": (_INTEGER, lambda text: struct.pack(">b", int(text))),
}


class PictureEdit(NamedTuple):
    """When the picture, which is the first track, is shown, and when its first packet is decoded."""

    start_s: float
    end_s: float
    first_dts_s: float
    lead_s: float
    """Of the frame before the first, which a source's edit may show in part."""


def finish_mp4(path: Path, keyed_tags: Mapping[str, str], edit: PictureEdit, progress: Callable[[], object]) -> None:
    """Add a phone's tags and the picture's edit, and move the index to the start, as FFmpeg would with no progress."""
    with path.open("r+b") as file:
        ((moov, moov_at),) = mp4.read_moovs(file)
        _, _, file_type = next(mp4.boxes(file))
        if keyed_tags:
            moov.children.append(_keyed_metadata(keyed_tags))
        _edit_picture(moov, edit)
        index = _with_moved_chunks(moov)
        for end in range(moov_at, file_type.stop, -_MOVE_BYTES):
            progress()
            start = file.seek(max(file_type.stop, end - _MOVE_BYTES))
            block = file.read(end - start)
            file.seek(start + len(index))
            file.write(block)
        file.seek(file_type.stop)
        file.write(index)
        file.truncate(moov_at + len(index))


def date_avi(path: Path, creation_time: str) -> None:
    """Store the capture time as cameras do, in the padding that the muxer leaves before the frames."""
    text = creation_time[:19].replace("-", "/").replace("T", " ").encode("ascii", "replace").ljust(20, b"\0")
    with path.open("r+b") as file:
        head = file.read(_AVI_HEADER_BYTES)
        at = file.seek(head.rindex(b"JUNK", 0, head.index(b"movi")))
        (padding,) = struct.unpack_from("<I", head, at + 4)
        file.write(struct.pack("<4sI20s4sI", b"IDIT", len(text), text, b"JUNK", padding - len(text) - 8))


def _keyed_metadata(tags: Mapping[str, str]) -> Box:
    """The `moov/meta` box that phones read. FFmpeg would write it below `udta`, with its numbers as text."""
    keys = [Box(b"mdta", key.encode()) for key in tags]
    items = [Box(number.to_bytes(4), children=[_value(*tag)]) for number, tag in enumerate(tags.items(), 1)]
    handler = Box(b"hdlr", bytes(8) + b"mdta" + bytes(13))
    return Box(b"meta", children=[handler, Box(b"keys", len(keys).to_bytes(8), keys), Box(b"ilst", children=items)])


def _value(key: str, text: str) -> Box:
    try:
        kind, pack = _NUMERIC_KEYS[key]
        return Box(b"data", struct.pack(">II", kind, 0) + pack(text))
    except (KeyError, ValueError, struct.error):
        return Box(b"data", struct.pack(">II", _UTF8, 0) + text.encode())


def _edit_picture(moov: Box, edit: PictureEdit) -> None:
    """The muxer can hide only what comes before 0, and loses a late start where frames are reordered far."""
    track, per_second = mp4.tracks(moov)[1], mp4.timescale(moov)
    delay, end = round(edit.start_s * per_second), round((edit.end_s + edit.lead_s) * per_second)
    media_time = round(
        max(0, edit.start_s - edit.lead_s - edit.first_dts_s) * _box(track, b"mdia", b"mdhd").id_or_timescale
    )
    entries = [(delay, mp4.EMPTY_EDIT)] * (delay > 0) + [(end - delay, media_time)]
    is_wide = max(end, media_time) >= 2**31
    rows = b"".join(struct.pack(">QqI" if is_wide else ">IiI", *entry, _NORMAL_RATE) for entry in entries)
    _box(track, b"edts", b"elst").data = struct.pack(">B3xI", is_wide, len(entries)) + rows
    _box(track, b"tkhd").set_duration(end)
    _box(moov, b"mvhd").set_duration(max(_box(each, b"tkhd").duration for each in mp4.tracks(moov).values()))


def _box(parent: Box, *path: bytes) -> Box:
    box = parent.find(*path)
    assert box is not None, path
    return box


def _with_moved_chunks(moov: Box) -> bytes:
    """The index, pointing to where the samples will be once it stands before them."""
    tables = []
    for track in mp4.tracks(moov).values():
        box = track.find(b"mdia", b"minf", b"stbl", b"stco") or _box(track, b"mdia", b"minf", b"stbl", b"co64")
        tables.append(
            (box, np.frombuffer(box.data, ">u4" if box.kind == b"stco" else ">u8", offset=8).astype(np.int64))
        )
    distance, index = 0, bytes(moov)
    while distance != len(index):  # Offsets that pass 4 GB widen, which moves the samples further still.
        distance = len(index)
        for box, offsets in tables:
            box.kind, width = (b"co64", ">u8") if offsets.max(initial=0) + distance >= 2**32 else (b"stco", ">u4")
            box.data = box.data[:8] + (offsets + distance).astype(width).tobytes()
        index = bytes(moov)
    return index
