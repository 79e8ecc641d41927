"""The compact generator, and what it remembers of one video."""

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath
from steadyreel.model.compact.aligner import Aligner, Alignment
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.encoder import Pyramid
from steadyreel.model.compact.evidence import PIXELS_PER_UNIT
from steadyreel.model.compact.settings import CompactSettings
from steadyreel.model.compact.steering import Steering
from steadyreel.model.contract import Generator

HISTORY_FRAMES = 7
_CUT_LOGIT = -3.0


class CompactGenerator(Generator):
    recipe = "compact"
    sees_colour = False

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        self.settings = settings
        self.aligner = Aligner(settings.hidden_channels)
        self.steering = Steering(settings.steering_units)

    def follow(self, framing: Framing) -> "CompactFollower":
        return CompactFollower(self, framing)


class CompactFollower:
    def __init__(self, generator: CompactGenerator, framing: Framing) -> None:
        self._generator = generator
        self._device = next(generator.parameters()).device
        self._basis = Basis.of([framing.aspect], self._device)
        self._history: Pyramid = {}
        self._path = OnlinePath(framing, self._pilot)
        self._steering_state: Tensor | None = None

    @torch.inference_mode()
    def measure(self, squares: Pixels, times_s: Floats) -> Motion:
        count, starting = len(squares), not self._history
        incoming = self._generator.aligner.encoder(torch.from_numpy(squares).to(self._device)[:, None])
        if starting:
            self._history = {side: maps[:1].expand(HISTORY_FRAMES, -1, -1, -1) for side, maps in incoming.items()}
        known = {side: torch.cat([self._history[side], maps]) for side, maps in incoming.items()}
        self._history = {side: maps[count:] for side, maps in known.items()}
        before = {side: maps[HISTORY_FRAMES - 1 : -1] for side, maps in known.items()}
        older = {side: maps[:count] for side, maps in known.items()}
        motion = _motion_of(self._generator.aligner(before, incoming, older, self._basis))
        motion.cut[0] |= starting
        motion.flow[motion.cut] = 0
        return motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        return self._path.steer(motion, times_s)

    @torch.inference_mode()
    def _pilot(self, held_offset: Floats, measured: Floats, velocity: Floats, ticks: float) -> Floats:
        seen = torch.from_numpy(np.array([held_offset, measured, velocity, np.full(4, ticks)], np.float32))
        chosen, self._steering_state = self._generator.steering(*seen.to(self._device), self._steering_state)
        return chosen.cpu().numpy()


def _motion_of(alignment: Alignment) -> Motion:
    flow_px = alignment.flow_px
    # A rough measurement of a large movement is still far better than none.
    bearable_px = 1 + 0.5 * flow_px.abs().mean(dim=(1, 2, 3))
    confidence = torch.sigmoid(alignment.same_shot + 2) / (1 + (alignment.log_error_px.exp() / bearable_px) ** 4)
    flow = flow_px.permute(0, 2, 3, 1) / PIXELS_PER_UNIT
    return Motion(*(each.cpu().numpy() for each in (flow, confidence, alignment.same_shot < _CUT_LOGIT)))
