"""Two things that FFmpeg's muxers cannot write, put in place into the header of a finished file."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
