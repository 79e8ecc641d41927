"""Time between frames, in ticks of 1/30 s, so that smoothing means the same at every frame rate."""

from itertools import accumulate

import numpy as np
from scipy import sparse

from steadyreel.core.mesh import Floats
from steadyreel.core.units import TICKS_PER_S


def next_ticks(ticks_before: float, gap_s: float) -> float:
    """The ticks that a gap counts as. Rounded timestamps jitter while the camera's clock does not."""
    ticks = min(max(gap_s * TICKS_PER_S, 0.1), 6.0)
    return ticks_before + 0.05 * (ticks - ticks_before) if abs(ticks - ticks_before) < 0.15 * ticks else ticks


def ticks_between(times_s: Floats) -> Floats:
    return np.array(list(accumulate(np.diff(times_s).tolist(), next_ticks, initial=0.0))[1:])


def velocity_changes(ticks: Floats) -> sparse.csr_array:
    """The matrix (steps - 1, steps) from steps between frames to the change in velocity from each to the next."""
    return sparse.diags_array(
        [-1 / ticks[:-1], 1 / ticks[1:]], offsets=[0, 1], shape=(len(ticks) - 1, len(ticks))
    ).tocsr()


def differences(count: int) -> sparse.csr_array:
    """The matrix (count - 1, count) from values to the steps between them."""
    return (sparse.eye_array(count - 1, count, k=1) - sparse.eye_array(count - 1, count)).tocsr()
