"""Measures the scenery's motion between two frames with a chain of transformers, from coarse to fine."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.encoder import Encoder, Pyramid
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.transformer import Estimate, MeasuredEstimate, Transformer
from steadyreel.model.shift_search import likeliest_shift

# Each transformer's map side and number of modes.
_CHAIN = ((16, 4), (32, 8), (64, GLOBAL_MODES), (64, GLOBAL_MODES), (128, GLOBAL_MODES), (128, ALL_MODES))
_SEARCH_SIDE = 32


@dataclass(frozen=True)
class Alignment:
    estimates: list[MeasuredEstimate]  # after each transformer
    log_error_px: Tensor  # (n,): how far off the last flow is likely to be
    same_shot: Tensor  # (n,): logits

    @property
    def flow_px(self) -> Tensor:
        return self.estimates[-1].flow


class Aligner(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.encoder = Encoder()
        self.transformers = nn.ModuleList(Transformer(side, modes, channels) for side, modes in _CHAIN)
        self.review = nn.Sequential(nn.Linear(len(_CHAIN) * (channels + 1), 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, before: Pyramid, incoming: Pyramid, older: Pyramid, basis: Basis) -> Alignment:
        comparisons = self.encoder.compare(before, incoming, older)
        normalised = (_normalised(each[_SEARCH_SIDE].detach()) for each in (before, incoming))
        shift = likeliest_shift(*normalised) * (SQUARE_SIDE / _SEARCH_SIDE)
        estimate = Estimate(shift, basis.mesh(shift), shift.new_zeros(len(shift), self.channels, CELLS, CELLS))
        estimates, summaries = [], []
        for (side, _), transformer in zip(_CHAIN, self.transformers, strict=True):
            estimates.append(transformer(comparisons[side], basis, estimate))
            earlier, estimate = estimate, estimates[-1]
            moved_px = (estimate.flow - earlier.flow).detach().abs().mean(dim=(1, 2, 3))
            summaries += [estimate.hidden.mean(dim=(2, 3)), (moved_px[:, None] + 0.01).log() / 2]
        log_error_px, same_shot = self.review(torch.cat(summaries, dim=1)).unbind(1)
        return Alignment(estimates, log_error_px, same_shot)


def _normalised(features: Tensor) -> Tensor:
    centred = features - features.mean(dim=(2, 3), keepdim=True)
    return centred * centred.square().sum(dim=1, keepdim=True).clamp_(min=4e-4).rsqrt_()
