"""Takes out the wobble that a rigid view leaves: stretch, perspective, rolling shutter and parallax.

Bending a picture is worse than moving it, so only quick changes are taken out, and only up to a limit.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from steadyreel.core.mesh import Floats
from steadyreel.core.path.ticks import differences, velocity_changes
from steadyreel.core.units import TICKS_PER_S

_ROUNDS = 4


def steadying_bends(steps: Floats, ticks: Floats, smoothness_s: float, limit: float, given: Floats) -> Floats:
    """Offsets (frames, k) that take the acceleration out of steps (frames - 1, k), none larger than `limit`.

    The first rows are `given`.
    """
    first = len(given)
    changes = sparse.diags_array((2 / (ticks[1:] + ticks[:-1])) ** 0.5) @ velocity_changes(ticks)
    effect = (changes @ differences(len(steps) + 1)).tocsc()
    free = effect[:, first:]
    wanted = free.T @ (changes @ steps - effect[:, :first] @ given)
    normal = free.T @ free
    bands = np.array([np.pad(normal.diagonal(-band), (0, min(band, len(wanted)))) for band in range(3)])
    stiffness = np.r_[ticks[0], ticks][first:] / (smoothness_s * TICKS_PER_S) ** 4
    for _ in range(_ROUNDS):
        bends = solveh_banded(bands + np.outer([1, 0, 0], stiffness), wanted, lower=True, check_finite=False)
        excess = np.maximum(np.abs(bends).max(axis=1) / limit, 0.85)
        if excess.max() <= 1:
            break
        stiffness *= np.minimum(excess / 0.85, 3) ** 4
    return np.concatenate([given, bends / np.maximum(excess, 1)[:, None]])
