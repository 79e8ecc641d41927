"""Generates the steady frame: the warped frame, with the border that the warp leaves painted in.

The rest passes through one warp and nothing else, so it is sharp and in place however long the loop runs.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.encoder import CHANNELS, Pyramid
from steadyreel.model.paper.layers import doubling, halving, initialise
from steadyreel.model.paper.transformer import sampled, sampling_grid, warp

_INNER_LEVELS = 3  # 8², 4² and 2²
_BACKGROUND_SIDE = 16
_FEATHER_PX = 4  # a hard edge would be a feature that moves with the shake


class Decoder(nn.Module):
    """It paints brightness alone, since history is grey. Colour comes from the frame's nearest edge."""

    def __init__(self, width: int) -> None:
        super().__init__()
        skips = [*(channels + 1 for channels in CHANNELS.values()), *[4 * width] * _INNER_LEVELS]
        self.inner = nn.ModuleList(halving(*pair, normalised=False) for pair in pairwise(skips[-_INNER_LEVELS - 1 :]))
        outputs = [width * factor for factor in (1, 1, 2, 2, 4, 4)]
        inputs = [skip + output for skip, output in zip(skips, [*outputs, 0], strict=True)]
        self.layers = nn.ModuleList(doubling(*pair) for pair in reversed(list(zip(inputs[1:], outputs, strict=True))))
        self.last = nn.Conv2d(inputs[0], 1, 3, padding=1)
        initialise(self)
        nn.init.zeros_(self.last.weight)

    def forward(self, frame: Tensor, features: Pyramid, transform: Tensor) -> Tensor:
        """The steady form of frames (n, 1 or 3, 256, 256), from their encoder's maps."""
        # With a channel of ones, each skip also says where the frame ends.
        skips = [warp(functional.pad(features[side], (0, 0, 0, 0, 0, 1), value=1), transform) for side in CHANNELS]
        for layer in self.inner:
            skips.append(layer(skips[-1]))
        maps = skips.pop()
        for layer in self.layers:
            maps = torch.cat([layer(maps), skips.pop()], dim=1)
        blurred = _resized(functional.adaptive_avg_pool2d(frame, _BACKGROUND_SIDE), maps.shape[-1])
        painted = _resized(warp(blurred, transform, "border") + self.last(maps).float(), SQUARE_SIDE).clamp(-1, 1)
        grid = sampling_grid(transform, SQUARE_SIDE)
        from_edge = 1 - torch.maximum(*grid.detach().abs().unbind(3))[:, None]
        inside = (from_edge * (SQUARE_SIDE / 2 / _FEATHER_PX)).clamp(0, 1)
        return torch.lerp(painted, sampled(frame, grid, "border"), inside)


def _resized(maps: Tensor, side: int) -> Tensor:
    return functional.interpolate(maps, side, mode="bilinear")
