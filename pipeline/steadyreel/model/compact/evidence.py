"""What two feature maps say about the offset between them, cell by cell: Lucas and Kanade's terms.

Flow here is in pixels of the 256-pixel square.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.core.mesh import bilinear_weights, pixel_centres
from steadyreel.core.thumbnail import SQUARE_SIDE

CELLS = 16
PIXELS_PER_UNIT = SQUARE_SIDE / 2
TINY = 1e-6


@lru_cache
def upsampler(side: int, device: torch.device) -> Tensor:
    """The matrix (side, 9) that spreads one side of a mesh over a map."""
    with torch.inference_mode(False):
        return torch.from_numpy(bilinear_weights(pixel_centres(side))).to(device)


class Comparison:
    """One level of the frame before, the incoming frame and an older frame, with what every pass over them shares."""

    def __init__(self, before: Tensor, incoming: Tensor, older: Tensor) -> None:
        self.before, self.incoming = before, incoming
        self.side = before.shape[-1]
        # Twice the slope: halving it is left until the maps are small.
        self.slope_x = functional.pad(before[..., 2:] - before[..., :-2], (1, 1))
        self.slope_y = functional.pad(before[..., 2:, :] - before[..., :-2, :], (0, 0, 1, 1))
        self.xx, self.yy = _dot(self.slope_x, self.slope_x), _dot(self.slope_y, self.slope_y)
        self.xy = _dot(self.slope_x, self.slope_y)
        with torch.no_grad():
            self.sharpness = self.xx + self.yy
            recent, lasting = incoming - before, older - before
            self.change = _dot(recent, recent) + _dot(lasting, lasting)  # stays low on what is fixed to the screen

    def miss(self, sample_at: Tensor) -> Tensor:
        """How the incoming features, read at a mesh (n, 2, 9, 9) of unit coordinates, differ from those before."""
        spread = upsampler(self.side, sample_at.device)
        grid = (spread @ sample_at @ spread.T).permute(0, 2, 3, 1)
        return functional.grid_sample(self.incoming, grid, padding_mode="border", align_corners=False) - self.before


@dataclass(frozen=True)
class Evidence:
    """All are (n, k, 16, 16)."""

    structure: Tensor  # xx, xy, yy, scaled to a trace of at most 1: along which directions the cell pins motion down
    pull: Tensor  # x, y: the structure times the offset that is left
    offset: Tensor  # x, y: the offset that is left, where the structure pins it down
    clues: Tensor  # CLUES logarithms that hint at whether to believe the cell


CLUES = 6


class Pooling(nn.Module):
    """Sums pixels into cells, passing over those that match badly or that never change."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scales = nn.Parameter(torch.tensor([-3.0, -2.0, 0.0, -8.0, -4.0]))

    def forward(self, comparison: Comparison, sample_at: Tensor) -> Evidence:
        seen = comparison
        miss = seen.miss(sample_at)
        error = _dot(miss, miss)
        floor, contrast, mismatch, change_floor, stillness = self.log_scales.exp()
        change = seen.change + change_floor
        doubt = torch.addcmul(floor, seen.sharpness, contrast).addcmul(error.detach(), mismatch)
        weight = change / (torch.addcmul(change, seen.sharpness, stillness) * doubt)
        terms = (seen.xx, seen.xy, seen.yy, _dot(seen.slope_x, miss), _dot(seen.slope_y, miss))
        sums = torch.stack([_cells(weight * term) for term in terms], dim=1)
        with torch.no_grad():
            weighed_error = _cells(weight * error)
            sharpness, raw_error, raw_change = _cells(seen.sharpness), _cells(error), _cells(seen.change)
        trace = sums[:, 0] + sums[:, 2] + 1e-3
        structure = sums[:, :3] / trace[:, None]
        pull = sums[:, 3:] * (-2 * SQUARE_SIDE / seen.side / trace[:, None])
        with torch.no_grad():
            xx, xy, yy = structure.unbind(1)
            corner = xx * yy - xy * xy
            offset = torch.stack([(yy + 0.02) * pull[:, 0] - xy * pull[:, 1], (xx + 0.02) * pull[:, 1] - xy * pull[:, 0]], 1)
            offset /= (corner + 0.02)[:, None]
            texture = sharpness + TINY
            ratios = (trace, corner.abs(), weighed_error / trace, sharpness, raw_error / texture, raw_change / texture)
            clues = (torch.stack(ratios, dim=1) + 1e-4).log() / 3 + 1
        return Evidence(structure, pull, offset, clues)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1)


def _cells(maps: Tensor) -> Tensor:
    pool = _pooler(maps.shape[-1], maps.device)
    return pool @ (maps @ pool.T)


@lru_cache
def _pooler(side: int, device: torch.device) -> Tensor:
    """The matrix (16, side) that averages a map into cells, which overlap where they would be only a pixel or two."""
    with torch.inference_mode(False):
        distance = torch.from_numpy(pixel_centres(CELLS)[:, None] - pixel_centres(side)).abs() * side / 2
        weights = (max(side / CELLS / 2 + 0.5, 1.6) - distance).clamp(0, 1).float()
        weights[:, [0, -1]] *= 0.05  # the outermost pixels were made from padding
        return (weights / weights.sum(dim=1, keepdim=True)).to(device)
