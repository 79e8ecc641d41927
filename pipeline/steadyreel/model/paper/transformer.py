"""Spatial transformers (Jaderberg et al.): warping a map by a transform, and the published localiser.

Transforms are (batch, 3, 3) in core/mesh.py's sense. Warping by A and then by B is warping once by A @ B.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.model.paper.layers import initialise

_SUMMARY_SIDE, _SUMMARY_CHANNELS = 4, 16
# Adam moves all 256 weights of an output by the full rate at once, which on unit inputs is pixels a step.
_SUMMARY_SCALE = 0.1


def warp(maps: Tensor, transforms: Tensor, padding: str = "zeros") -> Tensor:
    return sampled(maps, sampling_grid(transforms, maps.shape[-1]), padding)


def sampling_grid(transforms: Tensor, side: int) -> Tensor:
    """The point (batch, side, side, 2) that each pixel of a square shows. `affine_grid` takes far longer."""
    centres = (torch.arange(side, device=transforms.device)[:, None] + 0.5) * (2 / side) - 1
    across, down, shift = transforms[:, None, :2].unbind(3)
    return (across * centres)[:, None] + (down * centres + shift)[:, :, None]


def sampled(maps: Tensor, grid: Tensor, padding: str) -> Tensor:
    with torch.autocast(maps.device.type, enabled=False):  # half precision cannot place a sample within a pixel
        return functional.grid_sample(maps.float(), grid, padding_mode=padding, align_corners=False)


def compose(first: Tensor, second: Tensor) -> Tensor:
    with torch.autocast(first.device.type, enabled=False):
        return first @ second


class AffineHead(nn.Linear):
    """The linear layer that ends a localiser. It starts by giving the identity, whatever its input."""

    last_row: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 6)
        nn.init.zeros_(self.weight)
        self.bias = nn.Parameter(torch.eye(3)[:2].flatten().clone())
        self.register_buffer("last_row", torch.eye(3)[2:], persistent=False)

    def forward(self, summary: Tensor) -> Tensor:
        with torch.autocast(summary.device.type, enabled=False):
            rows = super().forward(summary.float()).view(-1, 2, 3)
        return torch.cat([rows, self.last_row.expand(len(rows), 1, 3)], dim=1)


class RegressingLocaliser(nn.Module):
    """Joins the two streams, reduces them to 4×4×16 by convolutions, and maps that linearly to a transform."""

    def __init__(self, inputs: int, side: int, width: int) -> None:
        super().__init__()
        hidden = max(_SUMMARY_CHANNELS, width // 2)
        self.summarise = nn.Sequential()
        while (side := side // 2) > _SUMMARY_SIDE:
            # Normalised over all channels together: a channel's own mean is what tells of a shift.
            self.summarise += nn.Sequential(
                nn.Conv2d(inputs, hidden, 4, 2, 1), nn.GroupNorm(1, hidden), nn.LeakyReLU(0.2)
            )
            inputs = hidden
        self.summarise += nn.Sequential(nn.Conv2d(inputs, _SUMMARY_CHANNELS, 4, 2, 1), nn.LeakyReLU(0.2))
        self.head = AffineHead(_SUMMARY_SIDE**2 * _SUMMARY_CHANNELS)
        initialise(self)

    def forward(self, frame: Tensor, history: Tensor) -> Tensor:
        return self.head(self.summarise(torch.cat([frame, history], dim=1)).flatten(1) * _SUMMARY_SCALE)
