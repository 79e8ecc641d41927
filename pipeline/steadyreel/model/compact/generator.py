"""The compact generator, and what it remembers of one video."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath
from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.aligner import Aligner
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.double_exposure import without_double_exposure
from steadyreel.model.compact.encoder import Pyramid
from steadyreel.model.compact.settings import CompactSettings
from steadyreel.model.compact.steering import Steering, SteeringState
from steadyreel.model.compact.transformer import mesh_refinement
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.graphs import CudaGraphed, uploaded

HISTORY_FRAMES = 7


class CompactGenerator(Generator):
    recipe = "compact"
    sees_colour = False

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        self.settings = settings
        self.aligner = Aligner(settings.hidden_channels)
        self.steering = Steering(settings.steering_units)

    def start_video(self, framing: Framing) -> "CompactEstimator":
        return CompactEstimator(self, framing)

    def step(self, squares: Tensor, mixes: Tensor, *history: Tensor) -> list[Tensor]:
        """Flow, confidence and cuts of the next frames (n, 1, 256, 256), and then the history after them.

        The history is the last frames' double exposure flags, then each level of their pyramids. It starts out empty.
        """
        count, incoming, basis = len(squares), self.aligner.encoder(squares), Basis(mixes)
        detections, *earlier = history or _history_before(incoming)
        known = {side: torch.cat([old, incoming[side]]) for side, old in zip(incoming, earlier, strict=True)}
        before = {side: maps[-count - 1 : -1] for side, maps in known.items()}
        alignment = self.aligner(before, incoming, {side: maps[:count] for side, maps in known.items()}, basis)
        last = alignment.estimates[-1]
        flow_px = last.flow + basis.mesh(mesh_refinement(last, basis))
        flow_px, detections = without_double_exposure(
            flow_px, before[SQUARE_SIDE], incoming[SQUARE_SIDE], last.evidence.mismatch, detections
        )
        return [*alignment.motion(flow_px), detections, *(maps[count:] for maps in known.values())]

    @cached_property
    def graphed_steering(self) -> CudaGraphed:
        return CudaGraphed(self.steering_step)

    def steering_step(self, rows: Tensor, *state: Tensor) -> list[Tensor]:
        """The view's velocity from `Steering`'s four inputs (4, n, 4), and then the state after it."""
        *inputs, ticks = rows
        velocity, next_state = self.steering(*inputs, ticks[:, :1], SteeringState(*state) if state else None)
        return [velocity, *next_state]


def _history_before(first: Pyramid) -> list[Tensor]:
    """The first frame stands for all before it. Pictures are compared only with the last, and features further back."""
    repeated = [
        maps[:1].expand(1 if side == SQUARE_SIDE else HISTORY_FRAMES, -1, -1, -1) for side, maps in first.items()
    ]
    return [first[SQUARE_SIDE].new_zeros(HISTORY_FRAMES), *repeated]


class CompactEstimator:
    def __init__(self, generator: CompactGenerator, framing: Framing) -> None:
        self._generator = generator
        self._device = generator.device
        self._basis = Basis.of([framing.aspect], self._device)
        self._history: list[Tensor] = []
        self._path = OnlinePath(framing, self._pilot)
        self._steering_state: list[Tensor] = []
        self._axes = [0, 1, 2, 3] if framing.aspect >= 1 else [1, 0, 2, 3]  # the steering takes the long side first

    @torch.inference_mode()
    def measure(self, squares: Pixels, times_s: Floats) -> Motion:
        starting, frames = not self._history, uploaded(squares, self._device)[:, None]
        flow, confidence, cut, *self._history = self._generator.graphed_step(frames, *self._basis, *self._history)
        motion = Motion(flow.cpu().numpy(), confidence.cpu().numpy(), cut.cpu().numpy())
        motion.cut[0] |= starting
        motion.flow[motion.cut] = 0
        return motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        return self._path.steer(motion, times_s)

    @torch.inference_mode()
    def _pilot(self, held_offset: Floats, measured: Floats, velocity: Floats, ticks: float) -> Floats:
        rows = np.array([held_offset, measured, velocity, np.full(4, ticks)], np.float32)[:, None, self._axes]
        chosen, *self._steering_state = self._generator.graphed_steering(
            uploaded(rows, self._device), *self._steering_state
        )
        return chosen.cpu().numpy()[0, self._axes]
