"""Measures the scenery's motion between two frames with a chain of transformers, from coarse to fine."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.encoder import Encoder, Pyramid
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.transformer import Belief, Finding, Transformer

_CHAIN = (
    (16, 4),
    (32, 8),
    (64, GLOBAL_MODES),
    (64, GLOBAL_MODES),
    (128, GLOBAL_MODES),
    (128, ALL_MODES),
)  # side, modes
_SEARCH_SIDE, _SEARCH_REACH = 32, 8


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
        shift = _likeliest_shift_px(before[_SEARCH_SIDE], incoming[_SEARCH_SIDE])
        belief = Belief(shift, basis.mesh(shift), shift.new_zeros(len(shift), self.channels, CELLS, CELLS))
        beliefs, summaries = [], []
        for (side, _), transformer in zip(_CHAIN, self.transformers, strict=True):
            beliefs.append(transformer(comparisons[side], basis, belief))
            earlier, belief = belief, beliefs[-1]
            moved_px = (belief.flow - earlier.flow).detach().abs().mean(dim=(1, 2, 3))
            summaries += [belief.hidden.mean(dim=(2, 3)), (moved_px[:, None] + 0.01).log() / 2]
        log_error_px, same_shot = self.review(torch.cat(summaries, dim=1)).unbind(1)
        return Alignment(beliefs, log_error_px, same_shot)


@torch.no_grad()
def _likeliest_shift_px(before: Tensor, incoming: Tensor) -> Tensor:
    """The whole-cell shift (n, 2) that most of the picture votes for, which may be too large to find by slopes."""
    padded = [_SEARCH_SIDE + _SEARCH_REACH] * 2
    spectra = [torch.fft.rfft2(_directions(features), s=padded) for features in (before, incoming)]
    votes = torch.fft.irfft2((spectra[0].conj() * spectra[1]).sum(dim=1), s=padded)
    span = 2 * _SEARCH_REACH + 1
    votes = votes.roll((_SEARCH_REACH, _SEARCH_REACH), (1, 2))[:, :span, :span]
    votes[:, _SEARCH_REACH, _SEARCH_REACH] += 1e-3  # a blank picture has not moved
    best = votes.flatten(1).argmax(dim=1)
    return (torch.stack([best % span, best // span], dim=1) - _SEARCH_REACH) * (SQUARE_SIDE / _SEARCH_SIDE)


def _directions(features: Tensor) -> Tensor:
    centred = features - features.mean(dim=(2, 3), keepdim=True)
    return centred * centred.square().sum(dim=1, keepdim=True).clamp_(min=4e-4).rsqrt_()
