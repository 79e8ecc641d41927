"""The learned online path: a recurrent network that chooses how the steadied view moves, one axis at a time."""

import torch
from torch import Tensor, nn

_GAINS = 3


class Steering(nn.Module):
    """A spring and a damper whose strengths the network sets at each frame. Units are `core.path.online.Pilot`'s."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.memory = nn.GRUCell(6, units)
        self.gains = nn.Linear(units + 6, _GAINS)
        with torch.no_grad():
            self.gains.weight *= 0.1
            self.gains.bias.copy_(torch.tensor([-2.5, -5.0, -5.0]))

    def forward(
        self, held_offset: Tensor, measured: Tensor, velocity: Tensor, ticks: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The view's next velocity (n,), and the next state."""
        slip = measured - velocity
        offset = held_offset - velocity * ticks  # where coasting would lead
        # Signs are taken relative to the offset's, so that left and right are treated alike.
        side = torch.where(offset < 0, -1.0, 1.0)
        signed = torch.stack([offset, torch.asinh(20 * slip), torch.asinh(20 * velocity)], dim=1)
        seen = torch.cat([signed * side[:, None], signed[:, 1:2], signed[:, :1], ticks.log()[:, None]], dim=1)
        state = self.memory(seen, state)
        damper, spring, bumper = torch.sigmoid(
            self.gains(torch.cat([state, seen], dim=1)) + ticks.log()[:, None]
        ).unbind(1)
        outward = torch.where(slip * side > 0, slip, 0.0)
        return velocity + (damper * slip + bumper * outward + spring * offset) / (1 + damper * bumper), state
