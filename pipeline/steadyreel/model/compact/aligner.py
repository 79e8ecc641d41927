"""Measures the scenery's motion between two frames with a chain of transformers, from coarse to fine."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.comparison import PIXELS_PER_UNIT, Comparison
from steadyreel.model.compact.encoder import Encoder, Pyramid
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.transformer import Estimate, MeasuredEstimate, Transformer
from steadyreel.model.shift_search import likeliest_shift

# Each transformer's map side and number of modes.
_CHAIN = ((16, 4), (32, 8), (64, GLOBAL_MODES), (64, GLOBAL_MODES), (128, GLOBAL_MODES), (128, ALL_MODES))
_SEARCH_SIDE = 32
_CUT_LOGIT = -3.0


@dataclass(frozen=True)
class Alignment:
    estimates: list[MeasuredEstimate]  # after each transformer
    log_error_px: Tensor  # (n,): how far off the last flow is likely to be
    same_shot: Tensor  # (n,): logits

    @property
    def flow_px(self) -> Tensor:
        return self.estimates[-1].flow

    def motion(self, flow_px: Tensor) -> list[Tensor]:
        """The fields of a `Motion`, for this alignment's flow or a refinement of it."""
        # A rough measurement of a large movement is still far better than none.
        tolerance_px = 1 + 0.5 * flow_px.abs().mean(dim=(1, 2, 3))
        confidence = torch.sigmoid(self.same_shot + 2) / (1 + (self.log_error_px.exp() / tolerance_px) ** 4)
        return [(flow_px / PIXELS_PER_UNIT).permute(0, 2, 3, 1).contiguous(), confidence, self.same_shot < _CUT_LOGIT]


class Aligner(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.transformers = nn.ModuleList(Transformer(side, modes, channels) for side, modes in _CHAIN)
        self.review = Review(len(_CHAIN), channels)

    def forward(self, before: Pyramid, incoming: Pyramid, older: Pyramid, basis: Basis) -> Alignment:
        comparisons = self.encoder.compare(before, incoming, older)
        chain = zip(self.transformers, (comparisons[side] for side, _ in _CHAIN), strict=True)
        return aligned(chain, self.review, before, incoming, basis)


class Review(nn.Sequential):
    """Judges a chain's work from what each of its transformers saw and did."""

    def __init__(self, transformers: int, channels: int) -> None:
        super().__init__(nn.Linear(transformers * (channels + 1), 32), nn.ReLU(), nn.Linear(32, 2))
        self.channels = channels


def aligned(
    chain: Iterable[tuple[nn.Module, Comparison]],
    review: Review,
    before: Pyramid,
    incoming: Pyramid,
    basis: Basis,
    reach_share: float = 0.25,
) -> Alignment:
    """Searches for a rough shift, and has each transformer improve on it from its own comparison of the frames."""
    shift = likeliest_shift(_normalised(before), _normalised(incoming), reach_share) * (SQUARE_SIDE / _SEARCH_SIDE)
    estimate = Estimate(shift, basis.mesh(shift), shift.new_zeros(len(shift), review.channels, CELLS, CELLS))
    estimates, summaries = [], []
    for transformer, comparison in chain:
        estimates.append(transformer(comparison, basis, estimate))
        earlier, estimate = estimate, estimates[-1]
        moved_px = (estimate.flow - earlier.flow).detach().abs().mean(dim=(1, 2, 3))
        summaries += [estimate.hidden.mean(dim=(2, 3)), (moved_px[:, None] + 0.01).log() / 2]
    log_error_px, same_shot = review(torch.cat(summaries, dim=1)).unbind(1)
    return Alignment(estimates, log_error_px, same_shot)


def _normalised(pyramid: Pyramid) -> Tensor:
    features = pyramid[_SEARCH_SIDE].detach()
    centred = features - features.mean(dim=(2, 3), keepdim=True)
    return centred * centred.square().sum(dim=1, keepdim=True).clamp_(min=4e-4).rsqrt_()
