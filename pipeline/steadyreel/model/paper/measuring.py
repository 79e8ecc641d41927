"""A localiser that measures: Lucas and Kanade's least squares finds offsets, and training finds what to do with them.

The published localiser has to discover how to compare two pictures. This one is told, so it learns in minutes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.model.layers import grey
from steadyreel.model.paper.transformer import warp

_PICTURE_SIDES = (16, 16, 16, 32, 32, 64, 64)  # one pass at each, from coarse to fine
_FEATURE_SIDES = (16, 16)
_GAIN_SCALE = 10.0  # gains must reach about 1, where Adam's rate suits weights of about 0.02


class MeasuringLocaliser(nn.Module):
    """The transform is the identity plus each measured offset times a learned gain, which starts at 0.

    Given pictures, it measures from the frame to the newest steady frame, and from each of those to the one before,
    which tells of the motion that was meant. Given features, it measures once between the two streams.
    """

    def __init__(self, pictures: int | None = None) -> None:
        super().__init__()
        self._sees_pictures = pictures is not None
        self.gains = nn.Parameter(torch.zeros(pictures or 1))

    def forward(self, frame: Tensor, history: Tensor) -> Tensor:
        with torch.autocast(frame.device.type, enabled=False):
            if self._sees_pictures:
                later = torch.cat([grey(frame), history[:, :-1]], dim=1)
                offsets = affine_offsets(later.flatten(0, 1)[:, None], history.flatten(0, 1)[:, None], _PICTURE_SIDES)
            else:
                offsets = affine_offsets(frame, history, _FEATURE_SIDES)
            weighed = offsets.view(len(frame), -1, 3, 3) * (self.gains * _GAIN_SCALE)[:, None, None]
            return torch.eye(3, device=frame.device) + weighed.sum(dim=1)


@torch.no_grad()
def affine_offsets(moving: Tensor, fixed: Tensor, sides: tuple[int, ...]) -> Tensor:
    """The transforms that warp maps (n, channels, s, s) onto others, less the identity: (n, 3, 3)."""
    identity = torch.eye(3, device=moving.device)
    offsets = moving.new_zeros(len(moving), 3, 3, dtype=torch.float32)
    both = functional.adaptive_avg_pool2d(torch.cat([moving, fixed]).float(), max(sides))
    levels = {side: _texture(functional.adaptive_avg_pool2d(both, side)).chunk(2) for side in set(sides)}
    for side in sides:
        source, target = levels[side]
        centres = (torch.arange(side, device=moving.device) + 0.5) * (2 / side) - 1
        points = torch.stack([*torch.meshgrid(centres, centres, indexing="xy"), centres.new_ones(side, side)])
        seen = warp(torch.cat([source, torch.ones_like(source[:, :1])], dim=1), identity + offsets)
        miss, inside = target - seen[:, :-1], seen[:, -1:] > 0.99
        slope_y, slope_x = torch.gradient((target + seen[:, :-1]) / 2, spacing=2 / side, dim=(2, 3))
        # Where the two differ far more than is usual, something moves by itself.
        error = functional.avg_pool2d(miss.square().mean(dim=1, keepdim=True), 3, 1, 1)
        weight = inside / (1 + error / (error.mean(dim=(2, 3), keepdim=True) / 2 + 1e-4))
        design = torch.cat([slope[:, None] * points[:, None] for slope in (slope_x, slope_y)], dim=1)
        weighed = (design * weight[:, None]).flatten(2)
        normal = weighed @ design.flatten(2).mT
        trace = normal.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]
        damped = normal + (0.003 * trace + 1) * torch.eye(6, device=moving.device)
        offsets[:, :2] += torch.linalg.solve_ex(damped, weighed @ miss.flatten(1)[..., None]).result.view(-1, 2, 3)
    return offsets.clamp(-1, 1)


def _texture(maps: Tensor) -> Tensor:
    """Smoothed, and rid of brightness and contrast."""
    near, wide = (functional.avg_pool2d(maps, size, 1, size // 2, count_include_pad=False) for size in (3, 7))
    detail = near - wide
    return detail / (detail.std(dim=(1, 2, 3), keepdim=True) + 1e-3)
