"""What a recipe asks of the shards, and the batches that it gets."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal, Self

import torch
from torch import Tensor

Side = Literal["unstable", "stable"]


@dataclass(frozen=True)
class Pick:
    """Some frames of one of a pair's two videos. Those that would lie before the video's start are its first."""

    side: Side
    offsets: tuple[int, ...]  # in frames, from the run's first
    ages_s: tuple[float, ...] = (0.0,)  # each offset gives one frame for each of these times before it
    colour: bool = False


@dataclass(frozen=True)
class Needs:
    """A batch holds `runs` runs of consecutive frames, from different videos. Only the frames picked are decoded."""

    runs: int
    picks: Mapping[str, Pick]
    truth: bool = False  # the recipe cannot learn without true transforms and flow

    @property
    def run_length(self) -> int:
        return 1 + max(max(pick.offsets) for pick in self.picks.values())


@dataclass(frozen=True)
class Frames:
    """The frames of one Pick. n counts its offsets times its ages, offset by offset."""

    pixels: Tensor  # uint8 (runs, n, 1 or 3, 256, 256): grey or RGB, full range
    numbers: Tensor  # int64 (runs, n): each frame's place in its video
    times_s: Tensor  # float32 (runs, n)
    transforms: Tensor  # float32 (runs, n, 3, 3): the true stabilizing transform; NaN if unknown
    flow: Tensor  # float32 (runs, n, 9, 9, 2): the unstable video's true Motion.flow into the frame; NaN if unknown

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device, non_blocking=True) for field in fields(self)))


@dataclass(frozen=True)
class Batch:
    frames: Mapping[str, Frames]  # under the names in Needs.picks
    aspect: Tensor  # float32 (runs,): width over height before the squeeze

    def to(self, device: torch.device) -> Self:
        moved = {name: frames.to(device) for name, frames in self.frames.items()}
        return type(self)(moved, self.aspect.to(device, non_blocking=True))
