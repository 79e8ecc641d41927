"""Folders of frames and of shards, local or on S3. Their formats are in model/data/."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.model.data.shards import INDEX_NAME, Shards, index_bytes, read_index
from steadyreel.store.places import Entry, Place


def open_shards(folder: Place) -> Shards:
    return Shards(lambda name: (folder / name).open(), str(folder))


def load_index(folder: Place, kind: str) -> dict[str, Any]:
    return read_index(lambda name: (folder / name).open(), kind, str(folder))


def save_index(folder: Place, kind: str, contents: Mapping[str, Any]) -> None:
    (folder / INDEX_NAME).write_bytes(index_bytes(kind, contents))


def origin_of(sources: Mapping[str, Entry]) -> str:
    """Stands for these files as they are now. A file made from them carries it in its footer."""
    versions = sorted((key, entry.name, entry.version) for key, entry in sources.items())
    return hashlib.sha256(json.dumps(versions).encode()).hexdigest()[:16]


def current_footer(file: Place, origin: str) -> dict[str, str] | None:
    """The notes in a Parquet file's footer, unless it is missing, damaged or made from something else."""
    try:
        with file.open() as stream:
            notes = pq.read_metadata(stream).metadata or {}
    except (FileNotFoundError, pa.ArrowInvalid):
        return None
    return (
        {key.decode(): value.decode() for key, value in notes.items()}
        if notes.get(b"origin") == origin.encode()
        else None
    )
