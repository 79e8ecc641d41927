"""What two feature maps say about the offset between them, cell by cell: Lucas and Kanade's terms.

Flow here is in pixels of the 256-pixel square.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor, nn

from steadyreel.core.mesh import pixel_centres
from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.comparison import Comparison, typical_log

CELLS = 16
RELIABILITY_CHANNELS = 6
TINY = 1e-6


@dataclass(frozen=True)
class Evidence:
    structure: Tensor  # (n, 2, 2, 256): each cell's structure tensor, with a trace of at most 1
    weighted_offset: Tensor  # (n, 2, 256): the structure times the offset that is left
    offset: Tensor  # (n, 2, 16, 16): the offset that is left, damped where the structure is weak
    reliability: Tensor  # (n, RELIABILITY_CHANNELS, 16, 16): log ratios of each cell's texture and error

    @property
    def mismatch(self) -> Tensor:
        """How unlike the aligned frames are in the typical cell (n,), as a logarithm: below 0 for clean footage."""
        return self.reliability[:, 4].flatten(1).median(dim=1).values


class Pooling(nn.Module):
    """Sums pixels into cells, passing over those that match badly or that never change.

    It also chooses among the channels: fine detail separates overlays, and coarse detail survives noise.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.log_scales = nn.Parameter(torch.tensor([-3.0, -2.0, 0.0, -8.0, -4.0]))
        self.choose = nn.Sequential(nn.Linear(2 * channels, 16), nn.Tanh(), nn.Linear(16, channels))

    def forward(self, maps: Comparison, flow_px: Tensor) -> Evidence:
        residual = maps.residual(flow_px)
        with torch.no_grad():
            errors = residual.square()
            levels = torch.cat(
                [maps.channel_sharpness / 3 + 1.5, typical_log(errors) - maps.channel_sharpness + 1.5], dim=1
            )
        channel_weights = (3 * self.choose(levels)).softmax(dim=1)[:, None] * residual.shape[1]

        def mixed(term: Tensor) -> Tensor:
            return (channel_weights @ term.flatten(2)).view_as(maps.sharpness)

        error = errors.sum(dim=1)
        floor, contrast, mismatch, change_floor, stillness = self.log_scales.exp()
        change = maps.change + change_floor
        variance = torch.addcmul(floor, maps.sharpness, contrast).addcmul(error, mismatch)
        weight = change / (torch.addcmul(change, maps.sharpness, stillness) * variance)
        terms = (maps.xx, maps.xy, maps.yy, maps.slope_x * residual, maps.slope_y * residual)
        sums = torch.stack([_cells(weight * mixed(term)) for term in terms], dim=1)
        with torch.no_grad():
            weighed_error = _cells(weight * error)
            sharpness, raw_error, raw_change = _cells(maps.sharpness), _cells(error), _cells(maps.change)
        trace = sums[:, 0] + sums[:, 2] + 1e-3
        xx, xy, yy = (sums[:, :3] / trace[:, None]).unbind(1)
        weighted_offset = sums[:, 3:] * (-2 * SQUARE_SIDE / maps.source_side / trace[:, None])
        with torch.no_grad():
            corner = xx * yy - xy * xy
            offset = torch.stack(
                [
                    (yy + 0.02) * weighted_offset[:, 0] - xy * weighted_offset[:, 1],
                    (xx + 0.02) * weighted_offset[:, 1] - xy * weighted_offset[:, 0],
                ],
                1,
            )
            offset /= (corner + 0.02)[:, None]
            texture = sharpness + TINY
            ratios = (trace, corner.abs(), weighed_error / trace, sharpness, raw_error / texture, raw_change / texture)
            reliability = (torch.stack(ratios, dim=1) + 1e-4).log() / 3 + 1
        return Evidence(
            torch.stack([xx, xy, xy, yy], dim=1).view(len(xx), 2, 2, -1),
            weighted_offset.flatten(2),
            offset,
            reliability,
        )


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
