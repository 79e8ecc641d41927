"""The shake that measured motion has, and would still have after given warps."""

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, half_sides, mode_fitter, motion_modes, sample, unwarp
from steadyreel.core.motion import Motion
from steadyreel.core.path.ticks import ticks_between
from steadyreel.core.units import HALF_DIAGONAL_PX

POSE_LEVERS = np.array([1, 1, 0.6, 0.6])  # how far each part of a pose moves a typical point
_CHUNK_FRAMES = 1024


def expected_shake(motion: Motion, times_s: Floats, aspect: float, warps: Floats | None = None) -> Floats:
    """Shake at each frame but the first and last, in the scores' unit. It is zero where the motion is unknown."""
    if len(motion) < 3:
        return np.zeros(0)
    fitter, poses = mode_fitter(aspect, 4), []
    for start in range(1, len(motion), _CHUNK_FRAMES):
        steps = motion.flow[start : start + _CHUNK_FRAMES]
        if warps is not None:
            before, after = warps[start - 1 : start - 1 + len(steps)], warps[start : start + len(steps)]
            steps = unwarp(after, before + sample(steps, before), rounds=2) - LATTICE
        poses.append(steps.reshape(len(steps), -1) @ fitter.T)
    ticks = ticks_between(times_s)[:, None]
    accelerations = np.diff(np.concatenate(poses) / ticks, axis=0) * 2 / (ticks[1:] + ticks[:-1])
    at_points = (motion_modes(aspect)[:4, 1::3, 1::3] * half_sides(aspect)).reshape(4, -1)
    shake = np.linalg.norm((accelerations @ at_points).reshape(len(accelerations), -1, 2), axis=2).mean(axis=1)
    known = np.where(motion.cut, 0, motion.confidence)[1:]
    return HALF_DIAGONAL_PX * shake * np.minimum(known[1:], known[:-1])
