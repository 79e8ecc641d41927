"""The learned online path: a recurrent network that chooses how the steadied view moves."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_AXES = 4
_MEMORY_TICKS = (2.0, 6.0, 18.0, 54.0)
_TERMS = 2 + len(_MEMORY_TICKS)


class SteeringState(NamedTuple):
    hidden: Tensor  # (n * 4, units)
    trends: Tensor  # (n, 4, memories): the camera's velocity, averaged over each of _MEMORY_TICKS
    deviation: Tensor  # (n, 4): the velocity's mean deviation from its trend


class Steering(nn.Module):
    """A spring and dampers whose gains the network sets at each frame. One network serves all four axes."""

    memory_ticks: Tensor
    usual_gains: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.look = nn.Linear(_TERMS + 3 + _AXES, units)
        self.of_axis = nn.Parameter(torch.zeros(_AXES, units))
        self.memory = nn.GRUCell(units, units)
        self.gains = nn.Linear(2 * units, _TERMS + 1)
        nn.init.zeros_(self.gains.weight)
        nn.init.zeros_(self.gains.bias)
        self.register_buffer("memory_ticks", torch.tensor(_MEMORY_TICKS), persistent=False)
        self.register_buffer("usual_gains", torch.tensor([-5.5, -3.5, -4.5, -4.5, -4.0, -4.0]), persistent=False)

    def forward(
        self, held_offset: Tensor, measured: Tensor, velocity: Tensor, ticks: Tensor, state: SteeringState | None
    ) -> tuple[Tensor, SteeringState]:
        """The next velocity of n views at once. All are (n, 4) but `ticks`, which is (n, 1)."""
        if state is None:
            hidden = measured.new_zeros(measured.numel(), self.memory.hidden_size)
            state = SteeringState(
                hidden, measured.new_zeros(*measured.shape, len(_MEMORY_TICKS)), torch.zeros_like(measured)
            )
        decay = 1 - torch.exp(-ticks[..., None] / self.memory_ticks)
        trends = torch.lerp(state.trends, measured[..., None], decay)
        deviation = torch.lerp(state.deviation, (measured - trends[..., 2]).abs(), decay[..., 2])
        offset = held_offset - velocity * ticks  # if the velocity were kept
        velocity_errors = torch.cat([measured[..., None], trends], dim=2) - velocity[..., None]
        # Signs are taken relative to the offset's, so that left and right are treated alike.
        side = torch.where(offset < 0, -1.0, 1.0)[..., None]
        nearness = offset.abs().clamp(max=1.5)
        inputs = [
            torch.asinh(30 * side * torch.cat([velocity_errors, velocity[..., None]], dim=2)),
            torch.stack([3 * nearness - 1.5, torch.asinh(30 * deviation), ticks.log().expand_as(offset)], dim=2),
            nearness[:, None].expand(-1, _AXES, -1),
        ]
        features = torch.tanh(self.look(torch.cat(inputs, dim=2)) + self.of_axis).flatten(0, 1)
        hidden = self.memory(features, state.hidden)
        chosen = self.gains(torch.cat([hidden, features], dim=1)).view(-1, _AXES, _TERMS + 1)
        # The gains sum to at most 1, so the path cannot oscillate whatever the network gives.
        logits = chosen[..., 1:] + self.usual_gains + ticks.log()[..., None]
        gains = torch.cat([chosen[..., :1], logits], dim=2).softmax(dim=2)[..., 1:]
        corrections = torch.cat([(offset / ticks)[..., None], velocity_errors], dim=2)
        return velocity + (gains * corrections).sum(dim=2), SteeringState(hidden, trends, deviation)
