"""Which earlier frames are a frame's history. Training and inference both ask here, so they agree at any rate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyreel.core.mesh import Floats


def frames_aged(times_s: Floats, frames: ArrayLike, ages_s: ArrayLike) -> NDArray[np.intp]:
    """For each of the frames and each age, the frame nearest to that long before it: (frames, ages).

    A positive age goes back at least one frame, and none goes back beyond the first.
    """
    now, ages = np.asarray(frames)[:, None], np.asarray(ages_s)
    nearest = np.searchsorted((times_s[:-1] + times_s[1:]) / 2, times_s[now] - ages)
    return np.where(ages > 0, np.clip(nearest, 0, np.maximum(now - 1, 0)), now)
