"""A last, supple fit for frames whose cells clearly say that the picture bent.

The transformers learn to be stiff, because that is best against noise. Real lenses and shutters often bend a
picture more. A supple fit is believed as far as it explains more of what the cells have left than chance would.
"""

import torch
from torch import Tensor

from steadyreel.model.compact.basis import ALL_MODES, GLOBAL_MODES, Basis
from steadyreel.model.compact.transformer import Finding

_WHOLE_STIFFNESS, _BUMP_STIFFNESS = 0.05, 0.3
_BY_CHANCE, _CERTAIN = 0.12, 0.28  # shares of the leftover that is explained
_OUTLIER_MEDIANS = 20.0


def refinement_amounts(finding: Finding, basis: Basis) -> Tensor:
    """What to add (n, modes) to the last transformer's amounts."""
    structure = finding.evidence.structure
    left = finding.evidence.pull - basis.pull(structure, finding.step)
    before = left.square().sum(dim=1, keepdim=True)
    belief = finding.agreement.sigmoid().flatten(1)[:, None]
    typical = ((belief * (before + 1e-6).log()).sum(dim=2, keepdim=True) / belief.sum(dim=2, keepdim=True)).exp()
    weight = belief / (1 + before / (_OUTLIER_MEDIANS * typical))
    stiffness = torch.full((1, ALL_MODES), _BUMP_STIFFNESS, device=left.device)
    stiffness[:, :GLOBAL_MODES] = _WHOLE_STIFFNESS
    amounts = basis.fit(structure, left, weight, stiffness)
    after = (left - basis.pull(structure, amounts)).square().sum(dim=1, keepdim=True)
    explained = 1 - (weight * after).sum(dim=2) / ((weight * before).sum(dim=2) + 1e-6)
    return amounts * ((explained - _BY_CHANCE) / (_CERTAIN - _BY_CHANCE)).clamp(0, 1)
