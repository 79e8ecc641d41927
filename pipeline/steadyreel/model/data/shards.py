"""Shards: Parquet files in which each row group is a *segment*, consecutive frames of one pair.

A segment that starts in mid-video opens with a lead-in, the last two seconds of the segment before, so that every
frame's history is in its own row group. `index.json`, written last, names the shards of each split.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.errors import UsageError
from steadyreel.model.data.frames import SCHEMA, frames_writer, has_truth

INDEX_NAME = "index.json"
FORMAT_VERSION = 1
LEAD_IN_S = 2.0
SEGMENT_FRAMES = 256

Opener = Callable[[str], IO[bytes]]  # opens a file of the set by its relative name


@dataclass(frozen=True)
class Segment:
    shard: str
    row_group: int
    video: str
    lead_in: int  # frames that are there only as history
    frames: int  # those after the lead-in
    has_truth: bool


def write_shard(path: Path, videos: Iterable[pa.Table], notes: Mapping[str, str] | None = None) -> int:
    """Packs whole videos, each a frames table, holding one in memory at a time. Returns how many frames they have."""
    segments = []
    with frames_writer(str(path)) as writer:
        for video in videos:
            times_s, name, truth = video["time_s"].to_numpy(), video["video"][0].as_py(), has_truth(video)
            parts = -(-len(video) // SEGMENT_FRAMES)
            for start, stop in pairwise(len(video) * part // parts for part in range(parts + 1)):
                first = int(np.searchsorted(times_s, times_s[start] - LEAD_IN_S))
                writer.write_table(video[first:stop])
                segments.append({"video": name, "lead_in": start - first, "frames": stop - start, "has_truth": truth})
        writer.add_key_value_metadata({"segments": json.dumps(segments), **(notes or {})})
    return sum(segment["frames"] for segment in segments)


def index_bytes(kind: str, contents: Mapping[str, Any]) -> bytes:
    return json.dumps({"kind": kind, "version": FORMAT_VERSION, **contents}, indent=1).encode()


def read_index(open_file: Opener, kind: str, place: str) -> dict[str, Any]:
    """The index of a folder of "frames" or "shards"."""
    maker = {"frames": "extract", "shards": "shard"}[kind]
    try:
        with open_file(INDEX_NAME) as file:
            index = json.load(file)
        found, version = index["kind"], index["version"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{place} has no readable {INDEX_NAME}: give the output of `steadyreel {maker}`") from error
    if found != kind:
        raise UsageError(f"{place} holds {found}, not {kind}: give the output of `steadyreel {maker}`")
    if version > FORMAT_VERSION:
        raise UsageError(f"{place} has {kind} format {version}: upgrade steadyreel to read it")
    return index


class Shards:
    """A set of shards, wherever it lies. Opening it reads only the footers."""

    def __init__(self, open_file: Opener, place: str) -> None:
        index = read_index(open_file, "shards", place)
        self.place = place
        self._open = open_file
        self._footers: dict[str, pq.FileMetaData] = {}
        self.training = [segment for name in index["training"] for segment in self._segments(name)]
        self.validation = [segment for name in index["validation"] for segment in self._segments(name)]
        sizes = [
            (each.video, self._footers[each.shard].row_group(each.row_group).total_byte_size) for each in self.training
        ]
        self.fingerprint = hashlib.sha256(json.dumps(sizes).encode()).hexdigest()[:16]

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(lambda name: (folder / name).open("rb"), str(folder))

    def read(self, segment: Segment, sides: Iterable[str] = ("unstable", "stable")) -> pa.Table:
        """The segment, lead-in included, with the pictures of those sides only."""
        columns = [name for name in SCHEMA.names if name in sides or name not in ("unstable", "stable")]
        with self._open(segment.shard) as file:
            shard = pq.ParquetFile(file, metadata=self._footers[segment.shard])
            return shard.read_row_group(segment.row_group, columns, use_threads=False)

    def pieces(self, segments: Sequence[Segment], video: str) -> Iterator[pa.Table]:
        """All of one video's frames, in order and once each."""
        return (self.read(segment)[segment.lead_in :] for segment in segments if segment.video == video)

    def _segments(self, name: str) -> list[Segment]:
        try:
            with self._open(name) as file:
                footer = self._footers[name] = pq.read_metadata(file)
        except (OSError, pa.ArrowInvalid) as error:
            raise UsageError(f"{name} in {self.place} is missing or damaged: run `shard --redo` ({error})") from error
        return [Segment(name, group, **facts) for group, facts in enumerate(json.loads(footer.metadata[b"segments"]))]
