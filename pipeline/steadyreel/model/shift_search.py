"""Finds a shift between two maps by correlation, where it may be too large to find by slopes."""

import torch
from torch import Tensor


def likeliest_shift(before: Tensor, after: Tensor, reach_share: float = 0.25) -> Tensor:
    """How far (n, 2) most of the maps (n, channels, side, side) moved, in whole pixels up to that share of the side."""
    reach = int(before.shape[-1] * reach_share)
    padded, span = [before.shape[-1] + reach] * 2, 2 * reach + 1
    spectrum = (torch.fft.rfft2(before, padded).conj() * torch.fft.rfft2(after, padded)).sum(dim=1)
    votes = torch.fft.irfft2(spectrum, padded).roll((reach, reach), (1, 2))[:, :span, :span]
    votes[:, reach, reach] += 1e-3  # a blank picture has not moved
    best = votes.flatten(1).argmax(dim=1)
    return torch.stack([best % span, best // span], dim=1) - reach
