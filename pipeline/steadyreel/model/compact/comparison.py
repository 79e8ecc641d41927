"""One level of two frames' features, made ready for the transformers that compare them."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.core.mesh import LATTICE, bilinear_weights, pixel_centres
from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.core.warp import warp_planes

PIXELS_PER_UNIT = SQUARE_SIDE / 2


class Comparison:
    """The maps (n, channels, side, side) of the frame before, the incoming frame and an older frame.

    With `filters`, which halve a map, the first two are pictures, and are filtered only once they are aligned. That
    keeps fine detail, which would alias in a map that is filtered first and then shifted. `history` holds all three
    frames' features either way.
    """

    def __init__(
        self,
        before: Tensor,
        incoming: Tensor,
        history: tuple[Tensor, Tensor, Tensor],
        filters: Callable[[Tensor], Tensor] = lambda maps: maps,
    ) -> None:
        self._before, self._incoming, self._filters = before, incoming, filters
        self.source_side = before.shape[-1]
        # Twice the slope: halving it is left until the maps are small.
        self.slope_x = filters(functional.pad(before[..., 2:] - before[..., :-2], (1, 1)))
        self.slope_y = filters(functional.pad(before[..., 2:, :] - before[..., :-2, :], (0, 0, 1, 1)))
        self.xx, self.xy, self.yy = self.slope_x.square(), self.slope_x * self.slope_y, self.slope_y.square()
        with torch.no_grad():
            energy = self.xx + self.yy
            self.sharpness, self.channel_sharpness = energy.sum(dim=1), typical_log(energy)
            recent, lasting = history[1] - history[0], history[2] - history[0]
            self.change = recent.square_().addcmul_(lasting, lasting).sum(dim=1)  # low on what is fixed to the screen

    def residual(self, flow_px: Tensor) -> Tensor:
        """How the incoming frame, with a flow (n, 2, 9, 9) taken out, differs from the one before."""
        return self._filters(compensated(self._incoming, flow_px).sub_(self._before))


def compensated(maps: Tensor, flow_px: Tensor) -> Tensor:
    """Square maps (n, channels, side, side) with a flow (n, 2, 9, 9) into them taken out."""
    mesh = _vertices(flow_px.device) + flow_px / PIXELS_PER_UNIT
    if maps.is_cpu and maps.shape[-1] == SQUARE_SIDE:  # pictures need no gradient, and OpenCV takes half as long
        held = torch.empty_like(maps)
        for picture, warp, output in zip(maps.numpy(), mesh.permute(0, 2, 3, 1).numpy(), held.numpy(), strict=True):
            warp_planes(picture, warp, output)
        return held
    spread = upsampler(maps.shape[-1], flow_px.device)
    grid = (spread @ (mesh @ spread.T)).permute(0, 2, 3, 1)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)


def typical_log(energy: Tensor) -> Tensor:
    """The level (n, channels) that most of a map has, which a few strong edges do not sway."""
    return (energy[..., 1::5, 1::5] + 1e-5).log().mean(dim=(2, 3))


@lru_cache
def upsampler(side: int, device: torch.device) -> Tensor:
    """The matrix (side, 9) that spreads one side of a mesh over a map."""
    with torch.inference_mode(False):
        return torch.from_numpy(bilinear_weights(pixel_centres(side))).to(device)


@lru_cache
def _vertices(device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.from_numpy(LATTICE).float().permute(2, 0, 1).to(device)
