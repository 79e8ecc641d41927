"""Scores of the whole camera path, kept for comparison with the literature: stability and MV-MSE."""

import cv2
import numpy as np

from steadyreel.core.mesh import Floats
from steadyreel.core.tracking.consensus import Complexes, Flags

LOW_FREQUENCIES = 5
FEWEST_FRAMES = 2 * LOW_FREQUENCIES + 2  # a shorter path has only low frequencies, and would score 1
_STILL_PIXELS = 0.05
_LOW_PASS_SIGMA_S = 0.2


def stability(path_pixels: Floats) -> float | None:
    """Liu et al.'s share of a path's power that is in its five lowest non-zero frequencies. None if it stands still."""
    if path_pixels.std() < _STILL_PIXELS:
        return None
    power = np.abs(np.fft.rfft(path_pixels)[1:]) ** 2
    return float(power[:LOW_FREQUENCIES].sum() / power.sum())


def mv_mse(velocities: Complexes, cuts: Flags, interval_s: float) -> float:
    """The mean squared distance of the global motion, NaN where unknown, from its Gaussian average within each shot."""
    squares = []
    for shot in np.split(velocities, np.flatnonzero(cuts)):
        known = np.isfinite(shot)
        if known.any():
            columns = np.stack([shot.real, shot.imag, known], axis=1) * 1.0
            columns[~known] = 0
            sigma = _LOW_PASS_SIGMA_S / interval_s
            x, y, weight = cv2.GaussianBlur(columns, (1, 0), sigma, sigmaY=sigma, borderType=cv2.BORDER_CONSTANT)[
                known
            ].T
            squares.append(np.abs(shot[known] - (x + 1j * y) / weight) ** 2)
    return float(np.concatenate(squares).mean())
