"""One spatial transformer whose localiser measures: it weighs each cell's offset, then fits motion by least squares."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.core.mesh import pixel_centres
from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.comparison import PIXELS_PER_UNIT, Comparison, upsampler
from steadyreel.model.compact.encoder import CHANNELS
from steadyreel.model.compact.evidence import CELLS, RELIABILITY_CHANNELS, Evidence, Pooling

_DESCRIPTION = RELIABILITY_CHANNELS + 8
_POLLS, _VOTER_STRIDE = 3, 3
_GLOBAL_STIFFNESS, _BUMP_STIFFNESS = 0.05, 0.3
_BY_CHANCE, _CERTAIN = 0.12, 0.28  # shares of the residual that a refinement explains
_OUTLIER_MEDIANS = 20.0


@dataclass(frozen=True)
class Estimate:
    """What passes from one transformer to the next."""

    coefficients: Tensor  # (n, modes) of the basis
    flow: Tensor  # (n, 2, 9, 9), in pixels of the square
    hidden: Tensor  # (n, channels, 16, 16)


@dataclass(frozen=True)
class MeasuredEstimate(Estimate):
    """An estimate, with the measurements that a transformer made it from."""

    evidence: Evidence
    step: Tensor  # (n, modes): what it added to the coefficients
    cell_flow: Tensor  # (n, 2, 16, 16): each cell's own flow
    agreement: Tensor  # (n, 16, 16): logits that a cell's flow is the scenery's


class Transformer(nn.Module):
    """The layers' names are keys of the weights file. `survey` is global context, and `standing` weighs the votes."""

    centres: Tensor

    def __init__(self, side: int, modes: int, channels: int) -> None:
        super().__init__()
        self.side, self.modes = side, modes
        self.pooling = Pooling(CHANNELS[side])
        self.look = nn.Conv2d(_DESCRIPTION + channels, channels, 3, padding=1)
        self.survey = nn.Linear(2 * channels, channels + 1)
        self.standing = nn.Conv2d(channels + 2, _POLLS, 1)
        self.heed = nn.Conv2d(_POLLS, channels, 1)
        self.look_around = nn.Conv2d(channels, channels, 3, padding=2, dilation=2)
        self.decide = nn.Conv2d(channels, 4, 1)
        stiffness = torch.tensor([-9.0] * 2 + [-7.0, -6.0] + [-4.0] * 8 + [-1.0])
        self.log_stiffness = nn.Parameter(stiffness)  # one for each global mode, and one for all bumps
        nn.init.zeros_(self.decide.weight)
        centres = torch.from_numpy(pixel_centres(CELLS)).float()
        self.register_buffer("centres", torch.stack(torch.meshgrid(centres, centres, indexing="xy")), persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, comparison: Comparison, basis: Basis, estimate: Estimate) -> MeasuredEstimate:
        # Each transformer learns to correct its input, so no gradient runs back through the sampling positions.
        flow = estimate.flow.detach()
        evidence = self.pooling(comparison, flow)
        spread = upsampler(CELLS, flow.device)
        at_cells = spread @ flow @ spread.T

        inputs = torch.cat([self._describe(evidence, at_cells), estimate.hidden], dim=1)
        hidden = functional.relu(self.look(inputs.contiguous(memory_format=torch.channels_last)))
        hidden = hidden + self.heed(self._consensus(evidence, hidden))
        # In two steps: a GPU goes through one large window cell by cell, and `amax` is slow on a CPU.
        peaks = functional.max_pool2d(functional.max_pool2d(hidden, 4), CELLS // 4).flatten(1)
        overall = self.survey(torch.cat([hidden.mean(dim=(2, 3)), peaks], dim=1))
        hidden = hidden + functional.leaky_relu(self.look_around(hidden) + overall[:, 1:, None, None], 0.1)
        trust, gain, tolerance, agreement = self.decide(hidden).unbind(1)

        start = functional.pad(estimate.coefficients.detach(), (0, self.modes - estimate.coefficients.shape[1]))
        coefficients = self._fit(
            basis,
            start,
            evidence,
            weight=4 * torch.sigmoid(2 * trust - 1),
            step_gain=2.5 * torch.sigmoid(gain),
            tolerance_px=torch.exp(tolerance.clamp(-4, 4)) * (48 / self.side),
            damping=torch.exp(overall[:, :1].clamp(-8, 8) - 3),
        )
        return MeasuredEstimate(
            coefficients,
            basis.mesh(coefficients),
            hidden,
            evidence,
            coefficients - start,
            at_cells + evidence.offset,
            agreement,
        )

    @torch.no_grad()
    def _describe(self, evidence: Evidence, at_cells: Tensor) -> Tensor:
        """What the network sees of each cell (n, _DESCRIPTION, 16, 16)."""
        offset = evidence.offset * (self.side / 48)
        lengths = torch.stack([offset, at_cells, at_cells + evidence.offset], dim=1).square().sum(dim=2)
        room = 1 - (self.centres + at_cells / PIXELS_PER_UNIT).abs().amax(dim=1, keepdim=True)
        parts = (
            evidence.reliability,
            offset / (0.5 + offset.abs()),
            (lengths + 1e-3).log() / 4,
            (8 * room).clamp(-1, 1),
            self.centres.abs().expand_as(offset),
        )
        return torch.cat(parts, dim=1)

    def _consensus(self, evidence: Evidence, hidden: Tensor) -> Tensor:
        """How much of the picture moves as each cell does, under a few learned weightings of the voting cells."""
        with torch.no_grad():
            points = evidence.offset.flatten(2) * (self.side / 24)
            voters = points[..., ::_VOTER_STRIDE]
            gaps = torch.baddbmm(points.square().sum(dim=1, keepdim=True), voters.mT, points, alpha=-2)
            likeness = gaps.add_(voters.square().sum(dim=1)[..., None]).clamp_(min=0).add_(1).reciprocal_()
        places = self.centres.abs().expand(len(hidden), -1, -1, -1)
        standing = torch.cat([each.flatten(2)[..., ::_VOTER_STRIDE] for each in (hidden, places)], dim=1)
        votes = (2 * self.standing.weight.flatten(1) @ standing).softmax(dim=2)
        support = votes @ likeness
        return 3 * (support / support.amax(dim=2, keepdim=True) - 0.7).view(-1, _POLLS, CELLS, CELLS)

    def _fit(
        self,
        basis: Basis,
        start: Tensor,
        evidence: Evidence,
        weight: Tensor,
        step_gain: Tensor,
        tolerance_px: Tensor,
        damping: Tensor,
    ) -> Tensor:
        """Two rounds of reweighted least squares: cells that disagree with the first fit count less in the second."""
        structure, weighted_offset = evidence.structure, evidence.weighted_offset * step_gain.flatten(1)[:, None]
        weight, tolerance_px = weight.flatten(1)[:, None], tolerance_px.flatten(1)[:, None]
        stiffness = self.log_stiffness.exp()[torch.arange(self.modes, device=start.device).clamp(max=GLOBAL_MODES)]
        damped, prior = stiffness + damping, -stiffness * start
        with torch.no_grad():
            first = basis.fit(structure, weighted_offset, weight, damped, prior)
            residual = (weighted_offset - basis.weighted_offset(structure, first)).square().sum(dim=1, keepdim=True)
        return start + basis.fit(
            structure, weighted_offset, weight / (1 + residual / tolerance_px.square()), damped, prior
        )


def mesh_refinement(estimate: MeasuredEstimate, basis: Basis) -> Tensor:
    """What to add (n, modes) to the last transformer's fit, from a second fit with less regularisation.

    Training makes the transformers stiff, which is best against noise, but real lenses and shutters bend a picture
    more. The second fit counts as far as it explains more of the residual than chance would.
    """
    structure = estimate.evidence.structure
    residual = estimate.evidence.weighted_offset - basis.weighted_offset(structure, estimate.step)
    before = residual.square().sum(dim=1, keepdim=True)
    trust = estimate.agreement.sigmoid().flatten(1)[:, None]
    typical = ((trust * (before + 1e-6).log()).sum(dim=2, keepdim=True) / trust.sum(dim=2, keepdim=True)).exp()
    weight = trust / (1 + before / (_OUTLIER_MEDIANS * typical))
    stiffness = torch.full((1, ALL_MODES), _BUMP_STIFFNESS, device=residual.device)
    stiffness[:, :GLOBAL_MODES] = _GLOBAL_STIFFNESS
    coefficients = basis.fit(structure, residual, weight, stiffness)
    after = (residual - basis.weighted_offset(structure, coefficients)).square().sum(dim=1, keepdim=True)
    explained = 1 - (weight * after).sum(dim=2) / ((weight * before).sum(dim=2) + 1e-6)
    return coefficients * ((explained - _BY_CHANCE) / (_CERTAIN - _BY_CHANCE)).clamp(0, 1)
