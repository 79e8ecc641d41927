"""The table that holds a pair's frames, one row a frame. Frame files and shards both have this schema."""

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.core.mesh import MESH_SIDE, Floats, Pixels
from steadyreel.core.thumbnail import square

_TRUTH_SHAPES = {"transform": (3, 3), "flow": (MESH_SIDE, MESH_SIDE, 2)}
_JPEG_QUALITY = 93  # keeps motion measurable to a few hundredths of a pixel

SCHEMA = pa.schema(
    [
        ("video", pa.string()),
        ("aspect", pa.float64()),  # width over height before the squeeze
        ("frame", pa.int64()),
        ("time_s", pa.float64()),
        ("unstable", pa.binary()),  # a 256x256 JPEG
        ("stable", pa.binary()),
        *((name, pa.list_(pa.float32(), int(np.prod(shape)))) for name, shape in _TRUTH_SHAPES.items()),  # or NaN
    ]
)


def frames_writer(path: str) -> pq.ParquetWriter:
    # JPEG does not compress, and a page of its own for each few frames would only slow reading.
    return pq.ParquetWriter(path, SCHEMA, compression="none", use_dictionary=["video"], write_statistics=False)


def encoded(rgb: Pixels) -> bytes:
    """An RGB picture of any size as it is stored."""
    bgr = cv2.cvtColor(square(rgb), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def decoded(table: pa.Table, side: str, row: int, colour: bool) -> Pixels:
    """One picture, (256, 256) or in RGB (256, 256, 3). Grey is the quicker: it skips the chroma."""
    data = np.frombuffer(table[side][row].as_buffer(), np.uint8)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE), np.uint8)


def frames_table(
    video: str,
    aspect: float,
    times_s: list[float],
    unstable: list[bytes],
    stable: list[bytes],
    transforms: Floats | None = None,
    flow: Floats | None = None,
) -> pa.Table:
    count = len(times_s)
    truth = []
    for values, shape in zip((transforms, flow), _TRUTH_SHAPES.values(), strict=True):
        known = np.full((count, *shape), np.nan) if values is None else values
        truth.append(pa.FixedSizeListArray.from_arrays(known.astype(np.float32).ravel(), int(np.prod(shape))))
    return pa.table([[video] * count, [aspect] * count, range(count), times_s, unstable, stable, *truth], schema=SCHEMA)


def truth_of(table: pa.Table, name: str) -> Floats:
    """The column "transform" as (frames, 3, 3), or "flow" as (frames, 9, 9, 2)."""
    return table[name].combine_chunks().flatten().to_numpy().reshape(-1, *_TRUTH_SHAPES[name])


def has_truth(table: pa.Table) -> bool:
    return bool(np.isfinite(truth_of(table, "transform")).all())
