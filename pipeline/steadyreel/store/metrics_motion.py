"""What `--save-motion` writes: a Parquet file for each video, with a row for each frame."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.core.mesh import MESH_SIDE, Floats
from steadyreel.errors import UsageError

MOTION_VERSION = 1
_VERSION_KEY = b"steadyreel.motion_version"
_FRAMES_PER_GROUP = 4096


def write_motion(path: Path, times_s: Floats, warps: Floats) -> None:
    """Writes each frame's number, time and warp (frames, 9, 9, 2), the last flattened to 162 numbers."""
    flat = pa.array(np.ascontiguousarray(warps, np.float32).ravel())
    columns = {
        "frame": np.arange(len(warps), dtype=np.int64),
        "time_s": np.asarray(times_s, np.float64),
        "warp": pa.FixedSizeListArray.from_arrays(flat, MESH_SIDE * MESH_SIDE * 2),
    }
    table = pa.table(columns, metadata={_VERSION_KEY: str(MOTION_VERSION)})
    pq.write_table(table, path, compression="zstd", use_dictionary=False, row_group_size=_FRAMES_PER_GROUP)


def read_motion(path: Path) -> tuple[Floats, Floats]:
    """The times (frames,) and warps (frames, 9, 9, 2) in a motion file."""
    table = pq.read_table(path)
    version = (table.schema.metadata or {}).get(_VERSION_KEY)
    if version is None:
        raise UsageError(f"{path} is not a motion file")
    if int(version) > MOTION_VERSION:
        raise UsageError(f"{path} was written by a newer steadyreel: upgrade to read it")
    warps = table["warp"].combine_chunks().flatten().to_numpy()
    return table["time_s"].to_numpy(), warps.reshape(-1, MESH_SIDE, MESH_SIDE, 2)
