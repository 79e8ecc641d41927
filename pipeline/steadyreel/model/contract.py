"""What every generator offers, whatever its recipe."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.motion import Motion
from steadyreel.model.gpu.graphs import CudaGraphed


class MotionEstimator(Protocol):
    """A generator's history and state for one video. No result depends on a later frame."""

    def measure(self, squares: Pixels, times_s: Floats) -> Motion:
        """Takes the next frames, (n, 256, 256) or in colour (n, 256, 256, 3), and gives the motion to take out."""
        ...

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        """The stabilizing warps (n, 9, 9, 2), inside the crop limit, of the frames just measured.

        Call it after every `measure` or never: the path step needs the motion alone.
        """
        ...


class Generator(nn.Module, ABC):
    """Built from its settings alone, a frozen dataclass, which therefore travels in the weights file."""

    recipe: ClassVar[str]
    sees_colour: ClassVar[bool]
    settings: Any
    in_float16: bool = False
    """Whether its step uses half precision on a GPU. The self-check turns that off where it costs accuracy."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @cached_property
    def graphed_step(self) -> CudaGraphed:
        return CudaGraphed(self.step)

    def step(self, *tensors: Any) -> Sequence[Tensor]:
        """What an estimator runs on its next frames and their history. It never waits for the device."""
        return self(*tensors)

    @abstractmethod
    def start_video(self, framing: Framing) -> MotionEstimator:
        """Starts a video. All that is remembered of it lives in the estimator."""
