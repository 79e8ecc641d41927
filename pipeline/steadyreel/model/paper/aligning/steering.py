"""Chooses the transform from what the localisers measured. It has no memory but the history frames."""

import torch
from torch import Tensor, nn

from steadyreel.model.paper.aligning.room import AXES, Room

_UNITS = 32


class Steering(nn.Module):
    """A weighted sum of the measurements, whose weights a small network sets. One network serves all six axes.

    The weights start at 0, which changes no frame.
    """

    def __init__(self, history_length: int) -> None:
        super().__init__()
        self.look = nn.Linear(history_length + 1, _UNITS)
        self.of_axis = nn.Parameter(torch.zeros(AXES - 1, _UNITS))  # x and y share the first
        self.gains = nn.Sequential(nn.SiLU(), nn.Linear(_UNITS, _UNITS), nn.SiLU(), nn.Linear(_UNITS, history_length))
        for parameter in self.gains[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, offsets: Tensor, doubt: Tensor, room: Room) -> Tensor:
        """The pose (..., n, 6) from `offsets` (..., n, 6, history): from the newest steady frame to the incoming one,
        and then from each older steady frame to the next. `doubt` (..., n) is the log of the first's likely error."""
        # Odd in the offsets, so that left and right are treated alike.
        both = torch.stack([offsets, -offsets]).asinh()
        inputs = torch.cat([both, doubt[..., None, None].expand(*both.shape[:-1], 1)], dim=-1)
        gains = self.gains(self.look(inputs) + torch.cat([self.of_axis[:1], self.of_axis])).sum(dim=0)
        return room.confined((gains * offsets).sum(dim=-1))
