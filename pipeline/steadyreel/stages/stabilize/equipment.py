"""What a worker sets up once, and uses for every video."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from steadyreel.core.warp import PlaneWarper, warp_planes
from steadyreel.stages.stabilize.profile import Weights

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator


@dataclass(frozen=True)
class Equipment:
    generator: "Generator | None"  # None for the tracker
    warp_planes: PlaneWarper
    threads: int

    @property
    def batch_frames(self) -> int:
        return self.generator.batch_frames if self.generator else 8

    @classmethod
    def set_up(cls, weights: Weights | None, device: str, threads: int) -> Self:
        if weights is None:
            return cls(None, warp_planes, threads)
        import torch

        from steadyreel.model.gpu.warp import DeviceWarp

        generator = weights.load(device)
        # Sums split among threads round differently, and the compact generator's are too small to gain from it.
        torch.set_num_threads(1 if generator.recipe == "compact" else threads)
        return cls(generator, DeviceWarp(generator.device) if generator.device.type == "cuda" else warp_planes, threads)
