"""Draws each output frame: warp the picture, fill its holes from the neighbours, and put the graphics back."""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyreel.core.fill.filler import HoleFiller
from steadyreel.core.layout.graphic_mask import Graphic, mask_of
from steadyreel.core.layout.pane import WHOLE_FRAME
from steadyreel.core.mesh import Floats
from steadyreel.core.planes import FrameFormat, Plane
from steadyreel.core.warp import Interpolation, PlaneWarper, sharpened
from steadyreel.stages.stabilize.measure import MeasuredFrame

Samples = Sequence[np.ndarray]  # a frame's planes, at the output's size


class Painter:
    """Takes one video's frames in order."""

    def __init__(self, format: FrameFormat, warp_planes: PlaneWarper, interpolation: Interpolation) -> None:
        self._format, self._warp_planes, self._interpolation = format, warp_planes, interpolation
        self._filler = HoleFiller()

    def draw(self, planned: MeasuredFrame, window: Sequence[Samples], index: int, output: Samples) -> None:
        """`window` holds the frame, at `index`, among its neighbours."""
        pane, graphics = planned.layout.pane, planned.layout.graphics
        if pane != WHOLE_FRAME:
            for plane, output_plane in zip(window[index], output, strict=True):
                np.copyto(output_plane, plane)

        def planes_of(frame: Samples) -> list[Plane]:
            return self._format.planes([pane.picture(plane) for plane in frame])

        planes, outputs = planes_of(window[index]), planes_of(output)
        self._warp(planes, planned.warp, outputs)
        self._filler.fill(outputs, planned.warp, graphics, planned.neighbours, lambda at: planes_of(window[index + at]))
        if graphics:
            _put_back(graphics, planes, outputs)

    def _warp(self, planes: Sequence[Plane], warp: Floats, outputs: Sequence[Plane]) -> None:
        (first, *chroma), (new_first, *new_chroma) = planes, outputs
        samples = sharpened(first.samples, warp) if self._interpolation == "linear" else first.samples
        self._warp_planes([samples], warp, [new_first.samples], self._interpolation, first.offset_px)
        if chroma:
            sources, targets = ([plane.samples for plane in each] for each in (chroma, new_chroma))
            self._warp_planes(sources, warp, targets, self._interpolation, chroma[0].offset_px)
        for output in outputs if self._format.bit_depth > 8 else ():  # both kernels can overshoot
            cv2.threshold(output.samples, output.peak, 0, cv2.THRESH_TRUNC, output.samples)


def _put_back(graphics: tuple[Graphic, ...], planes: Sequence[Plane], outputs: Sequence[Plane]) -> None:
    for plane, output in zip(planes, outputs, strict=True):
        mask = mask_of(graphics, plane.samples.shape[:2])
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[top : top + height, left : left + width]
        if width:
            cv2.copyTo(plane.samples[box], mask[box], output.samples[box])
