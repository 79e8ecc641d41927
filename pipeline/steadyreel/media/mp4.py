"""The boxes of MP4 and QuickTime files, for what FFmpeg does not read or write."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import SEEK_END, BytesIO
from typing import BinaryIO, Self

_PARENTS = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl")
_PICTURE_ENTRY_BYTES = 78  # The fields of a video sample entry, which its boxes follow.
EMPTY_EDIT = -1


@dataclass
class Box:
    kind: bytes
    data: bytes = b""
    children: list["Box"] = field(default_factory=list)

    @classmethod
    def parse(cls, kind: bytes, content: bytes) -> Self:
        return cls(kind, b"", _parse_all(content)) if kind in _PARENTS else cls(kind, content)

    def find(self, *path: bytes) -> "Box | None":
        """The first box at this path below this one."""
        child = next((child for child in self.children if child.kind == path[0]), None)
        return child.find(*path[1:]) if child and path[1:] else child

    def __bytes__(self) -> bytes:
        content = self.data + b"".join(map(bytes, self.children))
        return struct.pack(">I4s", 8 + len(content), self.kind) + content

    @property
    def id_or_timescale(self) -> int:
        """The field after a header's two dates: the id in `tkhd`, and the ticks a second in `mvhd` and `mdhd`."""
        return int.from_bytes(self.data[4 + 2 * self.time_bytes :][:4])

    @property
    def duration(self) -> int:
        """Of a header, in ticks."""
        return int.from_bytes(self.data[self._duration_at :][: self.time_bytes])

    def set_duration(self, ticks: int) -> None:
        at = self._duration_at
        self.data = self.data[:at] + ticks.to_bytes(self.time_bytes) + self.data[at + self.time_bytes :]

    @property
    def _duration_at(self) -> int:
        return 2 * self.time_bytes + (12 if self.kind == b"tkhd" else 8)

    @property
    def time_bytes(self) -> int:
        return 8 if self.data[:1] == b"\1" else 4


def box_header(head: bytes, bytes_left: int) -> tuple[bytes, int, int] | None:
    """The kind, header size and whole size of the box that starts with these 16 bytes, or None if none does."""
    size, kind, header = int.from_bytes(head[:4]), head[4:8], 8
    if size == 1:
        size, header = int.from_bytes(head[8:16]), 16
    size = size or bytes_left
    return (kind, header, size) if size >= header and len(kind) == 4 and min(kind) >= 32 else None


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int, range]]:
    """Each box in a file: its kind, where it starts, and where its content lies."""
    at, end = 0, file.seek(0, SEEK_END)
    while at < end:
        file.seek(at)
        if not (found := box_header(file.read(16), end - at)):
            return
        kind, header, size = found
        yield kind, at, range(at + header, min(at + size, end))
        at += size


def read_moovs(file: BinaryIO) -> Iterator[tuple[Box, int]]:
    """The index of each recording in a file, and where it starts."""
    for kind, at, content in boxes(file):
        if kind == b"moov":
            file.seek(content.start)
            yield Box.parse(kind, file.read(len(content))), at


def tracks(moov: Box) -> dict[int, Box]:
    """The `trak` boxes by their id, which FFmpeg gives as `Stream.id`."""
    return {header.id_or_timescale: box for box in moov.children if (header := box.find(b"tkhd"))}


def timescale(moov: Box) -> int:
    """The ticks a second in which edits are counted."""
    return (header.id_or_timescale if (header := moov.find(b"mvhd")) else 0) or 1


def edits(track: Box) -> list[tuple[int, int]]:
    """The edit list: how long each edit lasts, and where in the track it starts, or EMPTY_EDIT for a delay."""
    if not (box := track.find(b"edts", b"elst")):
        return []
    entry = struct.Struct(">Qq4x" if box.time_bytes == 8 else ">Ii4x")
    return [entry.unpack_from(box.data, at) for at in range(8, len(box.data) - entry.size + 1, entry.size)]


def picture_entry(track: Box) -> Box | None:
    """A video track's first sample entry, with its own boxes, such as `clap`, as children."""
    descriptions = track.find(b"mdia", b"minf", b"stbl", b"stsd")
    for entry in _parse_all(descriptions.data[8:]) if descriptions else ():
        return Box(entry.kind, entry.data[:_PICTURE_ENTRY_BYTES], _parse_all(entry.data[_PICTURE_ENTRY_BYTES:]))
    return None


def _parse_all(data: bytes) -> list[Box]:
    return [Box.parse(kind, data[content.start : content.stop]) for kind, _, content in boxes(BytesIO(data))]
