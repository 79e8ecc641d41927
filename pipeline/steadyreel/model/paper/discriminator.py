"""Xu et al.'s discriminator and its least-squares losses (Mao et al.), for any recipe."""

import torch
from torch import Tensor, nn

from steadyreel.model.paper.layers import halving, initialise, per_channel_norm


class Discriminator(nn.Module):
    """Eight convolutions that say, patch by patch, whether a frame is steady beside the frames given as its condition.

    Pictures run from -1 to 1 and are 128 pixels a side or more. Real is labelled 1, and generated 0.
    """

    def __init__(self, condition_channels: int, frame_channels: int = 3, width: int = 64) -> None:
        super().__init__()
        widths = [condition_channels + frame_channels, *(width * factor for factor in (1, 2, 4, 8, 8, 8))]
        self.layers = nn.Sequential(
            *(halving(widths[level], widths[level + 1], normalised=level > 0) for level in range(6)),
            nn.Conv2d(widths[-1], widths[-1], 3, padding=1, bias=False),
            per_channel_norm(widths[-1]),
            nn.LeakyReLU(0.2),
            nn.Conv2d(widths[-1], 1, 3, padding=1),
        )
        initialise(self)

    def forward(self, condition: Tensor, frame: Tensor) -> Tensor:
        return self.layers(torch.cat([condition, frame], dim=1)).float()

    def own_loss(self, condition: Tensor, real: Tensor, generated: Tensor) -> Tensor:
        """What the discriminator lowers."""
        on_real, on_generated = self(torch.cat([condition, condition]), torch.cat([real, generated.detach()])).chunk(2)
        return (on_real - 1).square().mean() + on_generated.square().mean()

    def generator_loss(self, condition: Tensor, generated: Tensor) -> Tensor:
        """What the generator lowers."""
        return (self(condition, generated) - 1).square().mean()
