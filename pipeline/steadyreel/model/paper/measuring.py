"""A localiser that measures: Lucas and Kanade's least squares finds the offset, and training how much of it to undo.

The published localiser has to discover how to compare two pictures. Here that is built in, so it learns in minutes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.model.paper.layers import grey
from steadyreel.model.paper.transformer import warp
from steadyreel.model.shift_search import likeliest_shift

PICTURE_SIDES = (32, 32, 32, 64, 64, 64)  # one pass at each
_FEATURE_SIDES = (16, 16)
_GAIN_SCALE = 10.0  # STN0's gain has far to go, and Adam's rate suits weights of about 0.02
_MOST_LOOP_GAIN = 0.9
_UNRELATED, _ALIKE = 0.15, 0.45  # correlations after alignment, between which an offset comes to be believed


class FeatureMeasurer(nn.Module):
    """The transform is the identity plus the offset between the streams times a learned gain, which starts at 0."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, frame: Tensor, history: Tensor) -> Tensor:
        with torch.autocast(frame.device.type, enabled=False):
            return torch.eye(3, device=frame.device) + self._correction(frame, history)

    def _correction(self, frame: Tensor, history: Tensor) -> Tensor:
        return self.gain * affine_offsets(frame, history, _FEATURE_SIDES)


class PictureMeasurer(FeatureMeasurer):
    """STN0's kind. It measures from the newest steady frame, less the intended pan that the history shows.

    True history rewards a gain near 1, but generated history would then feed its errors back ever larger. So the gain
    is bounded to where they fade.
    """

    def __init__(self, ages_s: tuple[float, ...]) -> None:
        super().__init__()
        self._reach = ages_s[0] / (ages_s[-1] - ages_s[0]) if len(ages_s) > 1 else 0.0
        self.most_gain = _MOST_LOOP_GAIN / (1 + 2 * self._reach)

    def _correction(self, frame: Tensor, history: Tensor) -> Tensor:
        pictures = torch.cat([grey(frame), history], dim=1)
        later, earlier = (part.flatten(0, 1)[:, None] for part in (pictures[:, :-1], pictures[:, 1:]))
        offsets = affine_offsets(later, earlier, PICTURE_SIDES).view(len(frame), -1, 3, 3)
        shake = offsets[:, 0] - self._reach * offsets[:, 1:].sum(dim=1)
        return self.most_gain * torch.tanh(_GAIN_SCALE * self.gain) * shake


@torch.no_grad()
def affine_offsets(moving: Tensor, fixed: Tensor, sides: tuple[int, ...]) -> Tensor:
    """The transforms that warp maps (n, channels, s, s) onto others, less the identity; 0 where none does."""
    identity = torch.eye(3, device=moving.device)
    both = functional.adaptive_avg_pool2d(torch.cat([moving, fixed]).float(), max(sides))
    levels = {side: _texture(functional.adaptive_avg_pool2d(both, side)).chunk(2) for side in set(sides)}
    offsets = both.new_zeros(len(moving), 3, 3)
    source, target = levels[sides[0]]
    offsets[:, :2, 2] = likeliest_shift(target, source) * (2 / sides[0])
    for side in sides:
        source, target = levels[side]
        warped = warp(torch.cat([source, torch.ones_like(source[:, :1])], dim=1), identity + offsets)
        aligned, inside = warped[:, :-1], warped[:, -1:] > 0.99
        offsets[:, :2] += _gauss_newton_step(aligned, target, inside)
    likeness = functional.cosine_similarity((aligned * inside).flatten(1), (target * inside).flatten(1))
    return offsets.clamp(-1, 1) * ((likeness - _UNRELATED) / (_ALIKE - _UNRELATED)).clamp(0, 1)[:, None, None]


def _texture(maps: Tensor) -> Tensor:
    """Smoothed, rid of brightness, and evened in contrast so that no bar or caption outweighs the scenery."""

    def blurred(values: Tensor, size: int) -> Tensor:
        return functional.avg_pool2d(values, size, 1, size // 2, count_include_pad=False)

    detail = blurred(maps, 3) - blurred(maps, 7)
    energy = blurred(detail.square(), 5)
    return detail / (energy + 0.1 * energy.mean(dim=(1, 2, 3), keepdim=True) + 1e-6).sqrt()


def _gauss_newton_step(aligned: Tensor, target: Tensor, inside: Tensor) -> Tensor:
    """The damped change (n, 2, 3) to the transform that brings the aligned map nearer to the target."""
    side, residual = aligned.shape[-1], target - aligned
    centres = (torch.arange(side, device=aligned.device) + 0.5) * (2 / side) - 1
    points = torch.stack([*torch.meshgrid(centres, centres, indexing="xy"), centres.new_ones(side, side)])
    slope_y, slope_x = torch.gradient((target + aligned) / 2, spacing=2 / side, dim=(2, 3))
    # Where the two differ far more than is usual, something moves by itself.
    error = functional.avg_pool2d(residual.square().mean(dim=1, keepdim=True), 3, 1, 1)
    weight = inside / (1 + error / (error.mean(dim=(2, 3), keepdim=True) / 2 + 1e-4))
    design = torch.cat([slope[:, None] * points[:, None] for slope in (slope_x, slope_y)], dim=1)
    weighed = (design * weight[:, None]).flatten(2)
    normal = weighed @ design.flatten(2).mT
    damping = 0.003 * normal.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1
    damped = normal + damping * torch.eye(6, device=aligned.device)
    return torch.linalg.solve_ex(damped, weighed @ residual.flatten(1)[..., None]).result.view(-1, 2, 3)
