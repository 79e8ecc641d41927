"""Locks on to the stronger image of a double exposure.

Slopes find the average of two overlaid images, which is neither's motion. With every frequency given the same
weight (phase correlation) the two part into separate peaks. Motion blur gives a low ridge instead, and there the
average is what a viewer sees, so only tall peaks count, and only when several recent frames had one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.comparison import compensated

_REACH_PX = 3
_TAPER_PX = 24
_LEAST_MISMATCH = 0.1
_LEAST_PEAK = 0.14
_LEAST_DETECTIONS = 4  # among a frame and its history
_LEAST_SHIFT_PX = 0.25  # below this the slopes are the more exact


def without_double_exposure(
    flow_px: Tensor, before: Tensor, incoming: Tensor, mismatch: Tensor, detections: Tensor
) -> tuple[Tensor, Tensor]:
    """The corrected flow (n, 2, 9, 9), and `detections` moved on by n: 1 for each recent double exposure."""
    suspect, shift_px = mismatch > _LEAST_MISMATCH, flow_px.new_zeros(len(flow_px), 2)
    if not flow_px.is_cpu or suspect.any():  # clean frames need no search, but a CUDA graph cannot branch
        shift_px = _stronger_image_shift_px(before, compensated(incoming, flow_px)) * suspect[:, None]
    known = torch.cat([detections, shift_px.any(dim=1).float()])
    persistent = known.unfold(0, len(detections) + 1, 1).sum(dim=1) >= _LEAST_DETECTIONS
    return flow_px + (shift_px * persistent[:, None])[..., None, None], known[len(flow_px) :]


def _stronger_image_shift_px(before: Tensor, aligned: Tensor) -> Tensor:
    """How much further (n, 2) the stronger image moved between pictures (n, 1, 256, 256); 0 for a single image."""
    from_edge = torch.arange(SQUARE_SIDE, device=before.device) + 0.5
    taper = (torch.minimum(from_edge, SQUARE_SIDE - from_edge) / _TAPER_PX).clamp(max=1)
    first, second = (torch.fft.rfft2(each * taper * taper[:, None]) for each in (before, aligned))
    span = 2 * _REACH_PX + 5
    votes = torch.fft.irfft2(torch.sgn(second * first.conj())).roll((span // 2, span // 2), (2, 3))[..., :span, :span]
    blur = functional.pad(torch.full((1,), 2 / 3, device=before.device), (1, 1), value=1 / 6)
    votes = functional.conv2d(votes, (blur * blur[:, None])[None, None])[:, 0]
    peak, best = votes[:, 1:-1, 1:-1].flatten(1).max(dim=1)
    around = votes.unfold(1, 3, 1).unfold(2, 3, 1).flatten(1, 2)[torch.arange(len(best), device=best.device), best]
    lower, _, upper = torch.stack([around[:, 1], around[:, :, 1]], dim=1).unbind(2)
    whole = torch.stack([best % (span - 4), best // (span - 4)], dim=1) - _REACH_PX
    shift_px = whole + (upper - lower) / (2 * (2 * peak[:, None] - lower - upper)).clamp(min=1e-6)
    return shift_px * ((peak > _LEAST_PEAK) & (shift_px.norm(dim=1) > _LEAST_SHIFT_PX))[:, None]
