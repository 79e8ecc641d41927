"""Blends a few neighbouring frames into one box of the output, wherever the frame itself has nothing to show."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from steadyreel.core.fill.holes import Box, Size, feather_px
from steadyreel.core.layout.masks import painted_over
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.planes import Plane
from steadyreel.core.warp import mesh_weights

_PREFERENCE = 4  # a layer's weight falls with this power of its cost
_LEAST_WEIGHT, _UNSEEN_SHARE, _HOPELESS_COST = 0.02, 0.01, 28.0


class Layer(NamedTuple):
    """One frame, as the output sees it. Each mesh has a value for each vertex of the output."""

    planes: Sequence[Plane]
    hidden: Pixels | None  # its graphics, at the size of the first plane
    warp: Floats  # (9, 9, 2)
    gains: Floats  # (9, 9)
    costs: Floats  # (9, 9)


class Grid:
    """Points spread evenly over a box."""

    def __init__(self, box: Box, size: Size, counts: Sequence[int]) -> None:
        self._size = np.array(size)
        self._across, self._down = (
            mesh_weights(length, 0.0)[start + (2 * np.arange(count) + 1) * span // (2 * count)]
            for start, span, count, length in zip(box[:2], box.size, counts, size, strict=True)
        )

    def spread(self, meshes: Floats) -> Floats:
        """Meshes (..., 9, 9) at the points (..., rows, columns)."""
        return self._down @ (meshes.astype(np.float32) @ self._across.T)

    def coverage(self, warps: Floats, masks: Sequence[Pixels | None]) -> Floats:
        """For each warp (n, 9, 9, 2): from 1 where its frame shows scenery, to 0 beyond it and on its graphics."""
        xs, ys = self.spread(np.moveaxis((warps + 1) * (self._size / 2) - 0.5, 3, 0))
        inside = cv2.remap(_fading(*self._size), np.vstack(xs), np.vstack(ys), cv2.INTER_LINEAR).reshape(xs.shape)
        for number, mask in enumerate(masks):
            if mask is not None:
                cv2.subtract(inside[number], cv2.remap(mask, xs[number], ys[number], cv2.INTER_LINEAR), inside[number])
        return inside * np.float32(1 / 255)


def blend(
    outputs: Sequence[Plane], box: Box, warp: Floats, hidden: Pixels | None, layers: Sequence[Layer], is_trail: bool
) -> None:
    """`outputs` hold the frame under its `warp`, and `hidden` masks its graphics."""
    height, width = outputs[0].samples.shape[:2]
    # Weights are smooth, but for the outline of a graphic.
    step = 1 if is_trail else max(1, feather_px((width, height)) // 3)
    grid = Grid(box, (width, height), [max(1, side // step) for side in box.size])
    warps, masks = [warp, *(each.warp for each in layers)], [hidden, *(each.hidden for each in layers)]
    shown, *covered = grid.coverage(np.array(warps), masks)
    weights = [
        coverage * grid.spread((layers[0].costs.mean() / layer.costs) ** _PREFERENCE + _LEAST_WEIGHT)
        for coverage, layer in zip(covered, layers, strict=True)
    ]
    scale = (1 - shown) / sum(weights, np.float32(1e-4))
    shares = [weight * scale for weight in weights]
    if is_trail:  # the path cannot keep clear of a trail, and a blur is better than the wrong scenery
        trusts = (1 / (1 + (each.costs / _HOPELESS_COST) ** _PREFERENCE) for each in layers)
        shares = [share * grid.spread(trust) for share, trust in zip(shares, trusts, strict=True)]
    kept = 1 - sum(shares, np.zeros_like(shown))
    factors = [kept, *(share * grid.spread(layer.gains) for share, layer in zip(shares, layers, strict=True))]
    # What no layer shows of a trail is painted over.
    unseen = (shown < 1 - _UNSEEN_SHARE) * np.uint8(255) if is_trail else None
    for numbers in filter(None, ([0], range(1, len(outputs)))):  # the chroma planes share their geometry
        _mix(outputs, numbers, box, layers, factors, unseen)


def _mix(
    outputs: Sequence[Plane],
    numbers: Sequence[int],
    box: Box,
    layers: Sequence[Layer],
    factors: Sequence[Floats],
    unseen: Pixels | None,
) -> None:
    """Sums the output's own samples and the layers', each times its factor, in some planes of one size."""
    _, offset_px, zero, peak = outputs[numbers[0]]
    size = np.array(outputs[numbers[0]].samples.shape[1::-1])
    left, top, right, bottom = np.round(np.tile(size / outputs[0].samples.shape[1::-1], 2) * box).astype(int).tolist()
    across, down = mesh_weights(size[0], offset_px[0])[left:right], mesh_weights(size[1], offset_px[1])[top:bottom]
    if not (len(across) and len(down)):
        return

    def enlarged(values: np.ndarray) -> np.ndarray:
        values = cv2.resize(values, (len(across), len(down)))
        return cv2.merge([values] * 3) if outputs[0].samples.ndim == 3 else values  # broadcasting is far slower

    targets = [outputs[number].samples[top:bottom, left:right] for number in numbers]
    rest, kept = enlarged(zero * (1 - np.sum(factors, axis=0)) + 0.5), enlarged(factors[0])
    bases = (
        targets if unseen is None else [painted_over(each, cv2.resize(unseen, each.shape[1::-1])) for each in targets]
    )
    totals = [base * kept + rest for base in bases]
    for layer, factor in zip(layers, map(enlarged, factors[1:]), strict=True):
        mesh_px = ((layer.warp + 1) * (size / 2) - 0.5 - offset_px).astype(np.float32)
        xs, ys = down @ (mesh_px.transpose(2, 0, 1) @ across.T)
        for number, total in zip(numbers, totals, strict=True):
            seen = cv2.remap(layer.planes[number].samples, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            total += seen * factor
    for target, total in zip(targets, totals, strict=True):
        target[...] = total.clip(0, peak, out=total)


@lru_cache(maxsize=2)
def _fading(width: int, height: int) -> Pixels:
    """255, fading to 0 at the outermost pixels, which cameras and scalers often darken."""
    down, across = (np.minimum(np.arange(length), np.arange(length)[::-1]) for length in (height, width))
    levels = [np.minimum(each * 255 // feather_px((width, height)), 255).astype(np.uint8) for each in (down, across)]
    return np.minimum(levels[0][:, None], levels[1])
