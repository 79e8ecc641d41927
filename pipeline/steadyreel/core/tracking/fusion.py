"""Makes one motion of a generator's and the tracker's.

Their errors are mostly independent, so where they agree the mean is better than either. Where they do not, the tracker
has usually locked on to a subject or an overlay, and the generator is right. The exceptions are a still camera, and
footage that the generator itself doubts: it fits one smooth motion, and there is none when the camera travels or a
subject is near. Shares change gradually, since each change of mind would show as a jerk.
"""

import numpy as np
from numpy.typing import NDArray

from steadyreel.core.mesh import Floats
from steadyreel.core.motion import Motion

_KEPT = 0.93  # of the running means, each frame
_SOME_DOUBT, _FULL_DOUBT = 0.025, 0.06
_AGREEMENT, _DISAGREEMENT = 0.15, 0.35  # the difference of their accelerations, over the generator's


class MotionFusion:
    """Takes one video's frames in order."""

    def __init__(self) -> None:
        self._doubt = 0.0
        self._sizes = np.zeros(2)  # of the generator's acceleration, and of the tracker's difference from it
        self._before: Floats | None = None

    def fused(self, generated: Motion, tracked: Motion, needs: Floats, overlaid: NDArray[np.bool_]) -> Motion:
        """`needs` limit the generator's share.

        Where `overlaid`, traces of a watermark mislead the tracker more, so it only stands in for doubtful frames.
        """
        usual = np.array([self._tracker_share(generated[n : n + 1], tracked.flow[n]) for n in range(len(needs))])
        by_own_doubt = np.interp(1 - generated.confidence, [_SOME_DOUBT, _FULL_DOUBT], [0, 1])
        shares = 1 - needs * (1 - np.where(overlaid, by_own_doubt, usual) * tracked.confidence)
        return Motion(
            (generated.flow + shares[:, None, None, None] * (tracked.flow - generated.flow)).astype(np.float32),
            generated.confidence + shares * (tracked.confidence - generated.confidence),
            np.where(shares > 0.5, tracked.cut, generated.cut),
        )

    def _tracker_share(self, generated: Motion, tracked_flow: Floats) -> float:
        flows = np.array([generated.flow[0], tracked_flow - generated.flow[0]])[:, 2:-2, 2:-2]
        if generated.cut[0]:
            self._before = None
        else:
            self._doubt += (1 - _KEPT) * (1 - generated.confidence[0] - self._doubt)
            self._sizes = _KEPT * self._sizes + np.abs(flows - (0 if self._before is None else self._before)).mean(
                axis=(1, 2, 3)
            )
            self._before = flows
        by_agreement = np.interp(self._sizes[1] / (self._sizes[0] + 1e-9), [_AGREEMENT, _DISAGREEMENT], [0.5, 0])
        return float(max(by_agreement, np.interp(self._doubt, [_SOME_DOUBT, _FULL_DOUBT], [0, 1])))
