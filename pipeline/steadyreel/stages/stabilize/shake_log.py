"""What is remembered of each planned frame, for the verdict, the row and the motion file."""

import time
from collections.abc import Generator, Iterator

import numpy as np

from steadyreel.core.crop import share_outside
from steadyreel.core.layout.graphic_mask import share_covered
from steadyreel.core.mesh import Floats
from steadyreel.core.motion import Motion
from steadyreel.core.path.residual_shake import expected_shake
from steadyreel.core.units import HALF_DIAGONAL_PX
from steadyreel.stages.stabilize.measure import MeasuredFrame

_BATCH_FRAMES = 64


class ShakeLog:
    """Frames are reduced in batches, to a few numbers each."""

    def __init__(self, frame_aspect: float, keeps_warps: bool) -> None:
        self._frame_aspect, self._keeps_warps = frame_aspect, keeps_warps
        self._batch: list[MeasuredFrame] = []  # opens with the two frames before it, for the acceleration
        self._rows = [np.empty((0, 4), np.float32)]
        self.times_s: list[float] = []
        self.warps: list[Floats] = []
        """In the whole frame's coordinates."""
        self.collage_frames = 0
        self._filled = self._graphics = 0.0  # sums over the frames of shares of the frame
        self.seconds = 0.0
        """Spent on making the plans."""

    def recording(self, plans: Iterator[MeasuredFrame]) -> Generator[MeasuredFrame]:
        began = time.monotonic()
        for planned in plans:
            self.seconds += time.monotonic() - began
            self._add(planned)
            yield planned
            began = time.monotonic()

    @property
    def before(self) -> Floats:
        """The measured shake at each frame but the first and the last."""
        return self._table()[:, 0]

    @property
    def after(self) -> Floats:
        """What the warps should leave of it."""
        return self._table()[:, 1]

    @property
    def steps_px(self) -> Floats:
        """How far (x, y) the scenery moved out of each of those frames."""
        return self._table()[:, 2:]

    @property
    def columns(self) -> dict[str, float]:
        return {"filled": self._filled / len(self.times_s), "graphics": self._graphics / len(self.times_s)}

    def _add(self, planned: MeasuredFrame) -> None:
        self._batch.append(planned)
        self.times_s.append(planned.time_s)
        pane, graphics = planned.layout.pane, planned.layout.graphics
        self.collage_frames += pane.is_collage
        self._filled += pane.area * share_outside(planned.warp)
        self._graphics += pane.area * share_covered(graphics)
        if self._keeps_warps:
            self.warps.append(planned.layout.pane.frame_warp(planned.warp).astype(np.float32))
        if len(self._batch) >= _BATCH_FRAMES:
            self._reduce()

    def _table(self) -> Floats:
        self._reduce()
        return np.concatenate(self._rows)

    def _reduce(self) -> None:
        if len(batch := self._batch) < 3:
            return
        self._batch = batch[-2:]
        motion, times_s = Motion.joined([each.motion for each in batch]), np.array([each.time_s for each in batch])
        aspect, warps = batch[-1].layout.pane.aspect(self._frame_aspect), np.array([each.warp for each in batch])
        shakes = [expected_shake(motion, times_s, aspect, each) for each in (None, warps)]
        steps_px = np.median(motion.flow[2:, 2::2, 2::2], axis=(1, 2)) * HALF_DIAGONAL_PX
        self._rows.append(np.column_stack([*shakes, steps_px]).astype(np.float32))
