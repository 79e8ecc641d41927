"""The feature pyramid that all frames share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.comparison import Comparison

CHANNELS = {128: 4, 64: 4, 32: 8, 16: 8}  # by the side of the map
_KERNEL = 6
_LANES = 16

Pyramid = dict[int, Tensor]


class Encoder(nn.Module):
    """Each level filters the picture and the texture of the level before. The finest is linear."""

    def __init__(self) -> None:
        super().__init__()
        widths = [0, *CHANNELS.values()]
        self.filters = nn.ModuleList(_edge_filters(1 + before, after) for before, after in pairwise(widths))

    def forward(self, squares: Tensor) -> Pyramid:
        """Features of grey frames (n, 1, 256, 256), whatever their brightness and contrast."""
        picture = squares.float()
        spread, mean = torch.std_mean(picture[..., ::4, ::4], dim=(2, 3), keepdim=True)
        picture = (picture - mean).div_(spread + 0.5)
        pyramid, textures = {SQUARE_SIDE: picture}, list[Tensor]()
        for side, filters in zip(CHANNELS, self.filters, strict=True):
            if textures:
                picture = _halved(picture)
            seen = torch.cat([picture, *textures], dim=1) if textures else picture
            # Padding with zeros would draw an edge that never moves.
            padded = functional.pad(seen, [_KERNEL // 2 - 1] * 4, mode="replicate")
            pyramid[side] = _filtered(padded, filters.get_parameter("weight"))
            textures = [pyramid[side].abs()]
        return pyramid

    def compare(self, before: Pyramid, incoming: Pyramid, older: Pyramid) -> dict[int, Comparison]:
        """The frames' features level by level, by the side of the maps."""
        history = {side: (before[side], incoming[side], older[side]) for side in CHANNELS}
        finest, *coarser = CHANNELS
        return {
            finest: Comparison(before[SQUARE_SIDE], incoming[SQUARE_SIDE], history[finest], self.finest_filters),
            **{side: Comparison(before[side], incoming[side], history[side]) for side in coarser},
        }

    def finest_filters(self, differences: Tensor) -> Tensor:
        return _filtered(differences, self.filters.get_parameter("0.weight"), padding=_KERNEL // 2 - 1)


def _filtered(maps: Tensor, kernels: Tensor, padding: int = 0) -> Tensor:
    """A convolution with a stride of 2. CPUs compute 16 channels however few are wanted, so the rest take more rows."""
    rows = _LANES // len(kernels)
    shifted = [functional.pad(kernels, (0, 0, 2 * row, 2 * (rows - 1 - row))) for row in range(rows)]
    found = functional.conv2d(maps, torch.stack(shifted, dim=1).flatten(0, 1), stride=(2 * rows, 2), padding=padding)
    return found.unflatten(1, (-1, rows)).transpose(2, 3).flatten(2, 3)


def _halved(picture: Tensor) -> Tensor:
    """As `avg_pool2d`, which takes seven times as long on one channel."""
    rows = picture[..., ::2, :] + picture[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def _edge_filters(inputs: int, outputs: int) -> nn.Conv2d:
    """A halving convolution that starts as smooth edge detectors, with which offsets can be measured at once."""
    filters = nn.Conv2d(inputs, outputs, _KERNEL, stride=2, bias=False)
    y, x = torch.meshgrid([torch.arange(_KERNEL) - (_KERNEL - 1) / 2] * 2, indexing="ij")
    angles = torch.arange(outputs)[:, None, None] * torch.pi / outputs
    edges = (x * angles.cos() + y * angles.sin()) * torch.exp(-(x * x + y * y) / 4)
    edges *= 2 / edges.abs().sum(dim=(1, 2), keepdim=True)
    if inputs == 1:  # the finest level needs no smoothness, so half of its filters look for specks instead
        edges[1], edges[2:] = edges[2].clone(), 0
        for speck, centre in zip(edges[2:], (2, 3), strict=True):
            speck[centre - 1 : centre + 2, centre - 1 : centre + 2] = -0.2
            speck[centre, centre] = 1.6
    with torch.no_grad():
        filters.weight.normal_(0, 0.01)
        filters.weight[:, 0] += edges
    return filters
