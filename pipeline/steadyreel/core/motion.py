"""The camera's motion from frame to frame, as a generator or the tracker measured it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadyreel.core.mesh import Floats

BATCH_FRAMES = 8  # the most that are measured at once


@dataclass(frozen=True)
class Motion:
    """One entry a frame, for the step that leads to it. A video's first frame has no flow and counts as a cut."""

    flow: Floats  # (frames, 9, 9, 2): how far the scenery at each vertex of the frame before moved, in unit coordinates
    confidence: Floats  # (frames,): 0 when the flow is a guess, 1 when it is sure
    cut: NDArray[np.bool_]  # (frames,): the frame starts a new shot

    def __len__(self) -> int:
        return len(self.flow)

    def __getitem__(self, frames: slice) -> Self:
        return type(self)(self.flow[frames], self.confidence[frames], self.cut[frames])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.flow for part in parts]),
            np.concatenate([part.confidence for part in parts]),
            np.concatenate([part.cut for part in parts]),
        )
