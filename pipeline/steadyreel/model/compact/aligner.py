"""Measures the scenery's motion between two frames with a chain of transformers, from coarse to fine."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.encoder import Encoder, Pyramid
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.transformer import Belief, Finding, Transformer
from steadyreel.model.shift_search import likeliest_shift

_CHAIN = (
    (16, 4),
    (32, 8),
    (64, GLOBAL_MODES),
    (64, GLOBAL_MODES),
    (128, GLOBAL_MODES),
    (128, ALL_MODES),
)  # side, modes
_SEARCH_SIDE = 32


@dataclass(frozen=True)
class Alignment:
    beliefs: list[Finding]  # after each transformer
    log_error_px: Tensor  # (n,): how far off the last flow is likely to be
    same_shot: Tensor  # (n,): logits

    @property
    def flow_px(self) -> Tensor:
        return self.beliefs[-1].flow


class Aligner(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.encoder = Encoder()
        self.transformers = nn.ModuleList(Transformer(side, modes, channels) for side, modes in _CHAIN)
        self.review = nn.Sequential(nn.Linear(len(_CHAIN) * (channels + 1), 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, before: Pyramid, incoming: Pyramid, older: Pyramid, basis: Basis) -> Alignment:
        comparisons = self.encoder.compare(before, incoming, older)
        directions = (_directions(each[_SEARCH_SIDE].detach()) for each in (before, incoming))
        shift = likeliest_shift(*directions) * (SQUARE_SIDE / _SEARCH_SIDE)
        belief = Belief(shift, basis.mesh(shift), shift.new_zeros(len(shift), self.channels, CELLS, CELLS))
        beliefs, summaries = [], []
        for (side, _), transformer in zip(_CHAIN, self.transformers, strict=True):
            beliefs.append(transformer(comparisons[side], basis, belief))
            earlier, belief = belief, beliefs[-1]
            moved_px = (belief.flow - earlier.flow).detach().abs().mean(dim=(1, 2, 3))
            summaries += [belief.hidden.mean(dim=(2, 3)), (moved_px[:, None] + 0.01).log() / 2]
        log_error_px, same_shot = self.review(torch.cat(summaries, dim=1)).unbind(1)
        return Alignment(beliefs, log_error_px, same_shot)


def _directions(features: Tensor) -> Tensor:
    centred = features - features.mean(dim=(2, 3), keepdim=True)
    return centred * centred.square().sum(dim=1, keepdim=True).clamp_(min=4e-4).rsqrt_()
