"""Draws one output frame from its source frame and its plan."""

from collections.abc import Sequence

import numpy as np

from steadyreel.core.bars import NO_BARS
from steadyreel.core.warp import Interpolation, PlaneWarper
from steadyreel.stages.stabilize.measure import MeasuredFrame
from steadyreel.stages.stabilize.preview import FrameFormat


def draw(
    planes: Sequence[np.ndarray],
    planned: MeasuredFrame,
    outputs: Sequence[np.ndarray],
    format: FrameFormat,
    warp_planes: PlaneWarper,
    interpolation: Interpolation,
) -> None:
    assert planned.warp is not None
    if planned.bars != NO_BARS:
        for plane, output in zip(planes, outputs, strict=True):
            np.copyto(output, plane)
    (luma, *chroma), (new_luma, *new_chroma) = ([*map(planned.bars.picture, each)] for each in (planes, outputs))
    warp_planes([luma], planned.warp, [new_luma], interpolation, (0, 0))
    if chroma:
        luma_per_chroma = np.round(np.divide(luma.shape, chroma[0].shape))[::-1]
        offset_x, offset_y = (np.add(format.chroma_offset, 0.5) / luma_per_chroma - 0.5).tolist()
        warp_planes(chroma, planned.warp, new_chroma, interpolation, (offset_x, offset_y))
