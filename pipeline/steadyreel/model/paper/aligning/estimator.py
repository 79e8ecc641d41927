"""Runs the aligning generator along a video, with the frames that it generates as their own history."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing, confine
from steadyreel.core.mesh import Floats, Pixels, warps_of
from steadyreel.core.motion import Motion
from steadyreel.model.gpu.graphs import uploaded
from steadyreel.model.history import frames_aged
from steadyreel.model.paper.aligning.room import AXES, Room, home_of
from steadyreel.model.paper.layers import signed

if TYPE_CHECKING:
    from steadyreel.model.paper.aligning.generator import AligningGenerator

_MOST_AT_ONCE = 6


class AligningEstimator:
    """`measure` turns the localisers on neighbouring frames, for the path step and the filled edges.

    `steer` is the paper's loop. It takes nothing from the motion but where the cuts are.
    """

    def __init__(self, generator: "AligningGenerator", framing: Framing) -> None:
        self._generator, self._framing = generator, framing
        self._room = Room.of([framing], generator.device)
        self._squares: Pixels | None = None  # the frames last measured
        self._shot = _Shot(generator, self._room)

    @torch.inference_mode()
    def measure(self, squares: Pixels, times_s: Floats) -> Motion:
        starting = self._squares is None
        before, self._squares = squares[:1] if self._squares is None else self._squares[-1:], squares
        frames = uploaded(np.concatenate([before, squares]), self._generator.device)[:, None]
        motion = Motion(*(each.cpu().numpy() for each in self._generator.graphed_motion(frames, self._room.mixes)))
        motion.cut[0] |= starting
        motion.flow[motion.cut] = 0
        return motion

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        assert self._squares is not None
        parts = []
        for start, stop in pairwise(sorted({0, *np.flatnonzero(motion.cut), len(motion)})):
            if motion.cut[start]:
                self._shot = _Shot(self._generator, self._room)
            parts.append(self.transforms(self._squares[start:stop], times_s[start:stop]))
        return confine(warps_of(np.concatenate(parts) @ home_of(self._framing)), self._framing.min_crop)

    def transforms(self, squares: Pixels, times_s: Floats) -> Floats:
        """The next frames' transforms (n, 3, 3) as the network gives them, with no zoom."""
        return self._shot.transforms(squares, times_s)


class _Shot:
    """The history since the last cut. The first frame stands for all before it.

    The offset between the second and third steady frames is the one that lay between the first two, six frames ago.
    So each is measured once and kept, and a frame takes two alignments however long its history is.
    """

    def __init__(self, generator: "AligningGenerator", room: Room) -> None:
        self._generator, self._room = generator, room
        self._ages_s = np.array(generator.settings.history_ages_s)
        self._times_s: Floats = np.empty(0)
        self._steady: list[Tensor] = []  # each (1, 256, 256)
        self._gaps: list[Tensor] = []  # each (6,): between the newest two frames of that frame's history

    @torch.inference_mode()
    def transforms(self, squares: Pixels, times_s: Floats) -> Floats:
        frames, ages_s, known = uploaded(squares, self._generator.device)[:, None], self._ages_s, len(self._steady)
        self._times_s = np.concatenate([self._times_s, times_s])
        numbers = known + np.arange(len(frames))
        history = frames_aged(self._times_s, numbers, ages_s[:2])
        gaps_from = frames_aged(self._times_s, numbers, ages_s[1:-1] - ages_s[0])
        timing = uploaded(
            _timing(self._times_s[history], times_s[:, None] - ages_s[:2], float(self._times_s[0])), frames.device
        )
        steady, gaps = self._steady or [signed(frames[0])], self._gaps or [timing.new_zeros(AXES)]
        newest_needed, found, done = np.c_[history, gaps_from].max(axis=1), [], 0
        while done < len(frames):
            # No frame depends on the few before it, so those go as one batch.
            ready = slice(done, done + min(int(np.sum(newest_needed[done:] < len(steady))), _MOST_AT_ONCE))
            transforms, made, measured = self._generator.graphed_step(
                frames[ready],
                _gathered(steady, history[ready])[:, :, 0],
                _gathered(gaps, gaps_from[ready]).mT,
                timing[ready],
                *self._room,
            )
            unseen = len(steady) - known - done  # 1 where the first frame stood in for its own result
            steady += made[unseen:].unbind()
            gaps += measured[unseen:].unbind()
            found.append(transforms)
            done = ready.stop
        oldest = frames_aged(self._times_s, numbers[-1:], ages_s[-1:])[0, 0]
        self._steady, self._gaps, self._times_s = steady[oldest:], gaps[oldest:], self._times_s[oldest:]
        return torch.cat(found).cpu().double().numpy()


def _gathered(items: list[Tensor], numbers: np.ndarray) -> Tensor:
    # The extra item gives the result its shape when no number is wanted.
    return torch.stack([items[number] for number in (0, *numbers.ravel())])[1:].unflatten(0, numbers.shape)


def _timing(taken_s: Floats, wanted_s: Floats, start_s: float) -> Floats:
    """Matrices (n, 2, 2) from the offsets to history as it was taken to those at the times wanted, both (n, 2).

    Where the rate is uneven, or puts those times between two frames, a pan would otherwise jerk back and forth.
    """
    timing = np.tile(np.eye(taken_s.shape[1], dtype=np.float32), (len(taken_s), 1, 1))
    if taken_s.shape[1] == 2:
        taken_s = np.where(wanted_s < start_s, wanted_s, taken_s)
        wanted_gap_s = wanted_s[:, 0] - wanted_s[:, 1]
        gap_s = np.maximum(taken_s[:, 0] - taken_s[:, 1], wanted_gap_s / 2)
        timing[:, 1] = np.c_[np.clip((taken_s[:, 0] - wanted_s[:, 0]) / gap_s, -1, 1), wanted_gap_s / gap_s]
    return timing
