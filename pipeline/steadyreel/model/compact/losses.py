"""What the aligner is trained against."""

import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.model.compact.aligner import Alignment
from steadyreel.model.compact.comparison import upsampler
from steadyreel.model.compact.evidence import CELLS

_ROUGH_PASS_WEIGHT = 0.25


def alignment_losses(alignment: Alignment, true_flow_px: Tensor) -> dict[str, Tensor]:
    """`true_flow_px` (n, 2, 9, 9) is for the first n pairs; any others join frames of different videos."""
    count = len(true_flow_px)
    spread = upsampler(CELLS, true_flow_px.device)
    true_at_cells = spread @ true_flow_px @ spread.T
    errors_px, agreements = [], []
    for belief in alignment.beliefs:
        miss_px = spread @ belief.flow[:count] @ spread.T - true_at_cells
        # An error that a whole region shares shows as shake, so it counts a second time.
        shared_px = functional.avg_pool2d(miss_px, CELLS // 2)
        errors_px.append((_length(miss_px).mean(dim=(1, 2)) + _length(shared_px).mean(dim=(1, 2))) / 2)
        cell_error_px = _length(belief.cell_flow[:count] - true_at_cells)
        agrees = 1 / (1 + (cell_error_px / (0.25 + errors_px[-1].detach().median())) ** 2)
        agreements.append(functional.binary_cross_entropy_with_logits(belief.agreement[:count], agrees))
    # The root keeps hopeless pairs from drowning out the last tenth of a pixel on good ones.
    costs = (torch.stack(errors_px) + 0.01).sqrt().mean(dim=1)
    same_shot = (torch.arange(len(alignment.same_shot), device=true_flow_px.device) < count).float()
    return {
        "flow": costs[-1] + _ROUGH_PASS_WEIGHT * costs[:-1].sum(),
        "cells": 0.3 * torch.stack(agreements).mean(),
        "doubt": 0.03 * functional.smooth_l1_loss(alignment.log_error_px[:count], errors_px[-1].detach().log()),
        "cuts": 0.1 * functional.binary_cross_entropy_with_logits(alignment.same_shot, same_shot),
    }


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(dim=1) + 1e-6).sqrt()
