"""A walk along a file's bytes, and what it finds."""

import re
from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from io import SEEK_END
from typing import BinaryIO

_SEARCH_BYTES, _LONGEST_MARK = 1 << 16, 1024


@dataclass
class Structure:
    """All positions are bytes from the start of the file."""

    size: int
    recordings: list[int] = field(default_factory=lambda: [0])
    """Where each recording starts, in files that were joined end to end."""
    declared_size: int = 0
    """The least size that the headers imply."""
    breaks: list[range] = field(default_factory=list)
    """Bytes that belong to no unit."""
    zero_runs: list[range] = field(default_factory=list)
    """In formats whose units are not followed. They may be padding or silence."""
    packets: array = field(default_factory=lambda: array("q"))
    """Where the demuxer should find a packet."""
    streams: dict[int, range] = field(default_factory=dict)
    """In formats whose header need not list them: from the first to the last packet of each picture and sound."""
    stream_bytes: Counter[int] = field(default_factory=Counter)
    """In AVI and ASF: how much each stream holds, by its number."""
    ends_in_a_unit: bool = False
    matroska_tracks: bytes = b""
    has_samsung_slow_motion: bool = False


class Walk:
    """Reads for the step functions, and keeps what they must remember."""

    def __init__(self, file: BinaryIO, progress: Callable[[], object]) -> None:
        self._file, self._progress = file, progress
        self.found = Structure(file.seek(0, SEEK_END))
        self.asf_packets = range(0)
        self.mp4_boxes: dict[bytes, int] = {}
        self.ts_pictures: set[int] = set()
        self.ogg_streams: set[bytes] = set()
        self.ts_tables = array("q")

    def read(self, at: int, count: int) -> bytes:
        """So many bytes, with zeros past the end of the file."""
        self._progress()
        self._file.seek(at)
        return self._file.read(count).ljust(count, b"\0")

    def search(self, mark: re.Pattern[bytes], start: int) -> int:
        """Where the mark is next, or the end of the file."""
        for at in range(start, self.found.size, _SEARCH_BYTES):
            if match := mark.search(self.read(at, min(_SEARCH_BYTES + _LONGEST_MARK, self.found.size - at))):
                return at + match.start()
        return self.found.size

    def recording(self, at: int) -> None:
        if at > self.found.recordings[-1] + _LONGEST_MARK:  # A header may come in several units.
            self.found.recordings.append(at)

    def declare(self, size: int) -> None:
        self.found.declared_size = max(self.found.declared_size, size)

    def stream(self, number: int, first: int, last: int) -> None:
        known = self.found.streams.get(number)
        self.found.streams[number] = range(first if known is None else known.start, last)
