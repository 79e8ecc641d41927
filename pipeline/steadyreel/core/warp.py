"""Applies a warp to pixels."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyreel.core.mesh import MESH_SIDE, Floats, bilinear_weights, pixel_centres, sample

Interpolation = Literal["linear", "cubic"]
PlaneWarper = Callable[[Sequence[np.ndarray], Floats, Sequence[np.ndarray], Interpolation, tuple[float, float]], None]
_FLAGS = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
_CUBIC_SLIP_PX = 0.048  # OpenCV's cubic kernel misplaces samples by up to this, which would show as shake
_LEAST_TILED_SIDE = 500  # below this, a call for each tile costs more than it saves
# A strip's coordinates stay in the cache, and are too few for BLAS to wake threads that would then fight with torch's.
_STRIP_PIXELS = 28_000
_PHASE_PROBES = np.random.default_rng(0).random((256, 2))
_SHARPENING = 1.2  # at 1 the finest detail, which the variance says little about, is still a tenth short
_CORNER_ERROR_PX = 1 / 16  # a tile's worst, before its edges are rounded to whole pixels
_CELLS = MESH_SIDE - 1


def warp_planes(
    sources: Sequence[np.ndarray],
    warp: Floats,
    outputs: Sequence[np.ndarray],
    interpolation: Interpolation = "linear",
    offset_px: tuple[float, float] = (0.0, 0.0),
    border: int = cv2.BORDER_REPLICATE,
) -> None:
    """Fills `outputs` with `sources` seen through a warp (9, 9, 2). The sources share a size, as do the outputs.

    `offset_px` is how far the samples sit from their pixels' centres, as subsampled chroma may.
    """
    # OpenCV warps four channels quicker than two planes, and has no vector code for two channels.
    if len(sources) == 2 and sources[0].ndim == 2:
        packed = np.empty((*outputs[0].shape, 4), outputs[0].dtype)
        _warp(cv2.merge([*sources, *sources]), warp, packed, interpolation, offset_px, border)
        cv2.split(packed, [*outputs, *map(np.empty_like, outputs)])
        return
    for source, output in zip(sources, outputs, strict=True):
        _warp(source, warp, output, interpolation, offset_px, border)


def _warp(
    source: np.ndarray,
    warp: Floats,
    output: np.ndarray,
    interpolation: Interpolation,
    offset_px: tuple[float, float],
    border: int,
) -> None:
    height, width = output.shape[:2]
    source_size = np.array(source.shape[1::-1])
    mesh_px = (warp + 1) * (source_size / 2) - 0.5 - offset_px
    if interpolation == "linear" and min(width, height) >= _LEAST_TILED_SIDE:
        tiles, flags = tiles_of(mesh_px, width, height, offset_px), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for (left, top, right, bottom), transform in zip(tiles.boxes.tolist(), tiles.transforms, strict=True):
            tile = output[top:bottom, left:right]
            cv2.warpAffine(source, transform, (right - left, bottom - top), tile, flags, border)
        return
    mesh_rows = mesh_px.astype(np.float32).transpose(2, 0, 1) @ mesh_weights(width, offset_px[0]).T  # (xy, 9, width)
    down = mesh_weights(height, offset_px[1])
    strip_rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, strip_rows):
        strip = slice(top, top + strip_rows)
        places = down[strip] @ mesh_rows
        if interpolation == "cubic":
            places -= _CUBIC_SLIP_PX * np.sin(np.float32(2 * np.pi) * (places - np.floor(places)))
        xs, ys = places
        cv2.remap(source, xs, ys, _FLAGS[interpolation], output[strip], border)


def sharpened(picture: np.ndarray, warp: Floats) -> np.ndarray:
    """The picture with just the fine detail added that a linear warp will take away again.

    A sample that lies a share f between two pixels is blurred with a variance of f (1 - f), and the taps
    (-a, 1 + 2a, -a) have a variance of -2a. So a warp by whole pixels gets none, and there is no halo.
    """
    size = np.array(picture.shape[1::-1])
    probes = (_PHASE_PROBES * size).astype(int)
    between = ((sample(warp[None], (probes[None] + 0.5) * 2 / size - 1)[0] + 1) * size / 2 - 0.5) % 1
    amounts = _SHARPENING * (between * (1 - between)).mean(axis=0) / 2
    if amounts.max() < 0.005:
        return picture
    across, down = (np.array([-amount, 1 + 2 * amount, -amount], np.float32) for amount in amounts)
    if picture.dtype != np.uint16:
        return cv2.sepFilter2D(picture, -1, across, down, borderType=cv2.BORDER_REPLICATE)
    # Signed samples are filtered nine times as fast, and no video fills the sixteenth bit.
    signed = cv2.sepFilter2D(picture.view(np.int16), -1, across, down, borderType=cv2.BORDER_REPLICATE)
    return cv2.threshold(signed, 0, 0, cv2.THRESH_TOZERO, signed)[1].view(np.uint16)


def warped(picture: np.ndarray, warp: Floats, interpolation: Interpolation = "linear") -> np.ndarray:
    """A grey or colour picture seen through a warp."""
    output = np.empty(picture.shape, picture.dtype)
    warp_planes([picture], warp, [output], interpolation)
    return output


@lru_cache(maxsize=32)
def mesh_weights(count: int, offset_px: float) -> Floats:
    """The matrix (count, 9) that spreads one side of a mesh over a row or column of samples."""
    return bilinear_weights(pixel_centres(count) + 2 * offset_px / count)


class Tiles(NamedTuple):
    boxes: NDArray[np.integer]  # (n, 4): left, top, right and bottom in the output
    transforms: Floats  # (n, 2, 3): from a tile's own pixels to the source's


def tiles_of(mesh_px: Floats, width: int, height: int, offset_px: tuple[float, float]) -> Tiles:
    """The mesh (9, 9, 2) is in pixels of the source. The output's samples sit `offset_px` from its pixels' centres."""
    across, down = np.diff(mesh_px, axis=1), np.diff(mesh_px, axis=0)
    twists = np.diff(across, axis=0)
    errors_px = np.linalg.norm(twists, axis=2).ravel() / 4
    strips = np.ceil(errors_px / _CORNER_ERROR_PX).clip(1, height // _CELLS).astype(int)
    cells = np.repeat(np.arange(len(strips)), strips)
    row, column = divmod(cells, _CELLS)
    strip = np.arange(len(cells)) - (np.cumsum(strips) - strips)[cells]
    cell_size = np.array([width, height]) / _CELLS
    starts = np.round(np.column_stack([column, row + strip / strips[cells]]) * cell_size - offset_px)
    ends = np.round(np.column_stack([column + 1, row + (strip + 1) / strips[cells]]) * cell_size - offset_px)

    # Each tile takes the mesh's value and slopes at its middle.
    u, v = (((starts + ends) / 2 + offset_px) / cell_size - np.column_stack([column, row])).T[..., None]
    across, down, twists = across[row, column], down[row, column], twists[row, column]
    middles = mesh_px[row, column] + across * u + (down + twists * u) * v
    slopes = np.stack([across + twists * v, down + twists * u], axis=2) / cell_size
    origins = middles[..., None] - slopes @ ((ends - starts - 1) / 2)[..., None]
    return Tiles(np.hstack([starts, ends]).astype(int), np.concatenate([slopes, origins], axis=2))
