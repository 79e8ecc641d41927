"""Runs the paper's generator along a video, with the frames that it generates as their own history."""

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing, confine
from steadyreel.core.mesh import LATTICE, Floats, Pixels, warps_of
from steadyreel.core.motion import Motion
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.graphs import uploaded
from steadyreel.model.history import frames_aged
from steadyreel.model.paper.layers import grey, signed

_MOST_AT_ONCE = 8


class PaperEstimator:
    def __init__(self, generator: Generator, framing: Framing) -> None:
        self._generator, self._framing = generator, framing
        self._device = generator.device
        self._steady: list[Tensor] = []  # grey, on the device, back to the oldest that is still history
        self._times_s: Floats = np.empty(0)
        self._latest: Floats = np.empty((0, 3, 3))  # the transforms of the frames last measured

    def measure(self, squares: Pixels, times_s: Floats) -> Motion:
        """The motion that the transforms imply: whatever they take out, the camera is taken to have done."""
        previous = self._latest[-1:]
        self._latest = self.transforms(squares, times_s)
        before = np.concatenate([previous if len(previous) else self._latest[:1], self._latest[:-1]])
        flow = warps_of(self._latest @ np.linalg.pinv(before)) - LATTICE
        return Motion(flow, np.ones(len(flow)), (np.arange(len(flow)) == 0) & (len(previous) == 0))

    def steer(self, motion: Motion, times_s: Floats) -> Floats:
        crop = self._framing.min_crop
        return confine(warps_of(self._latest @ np.diag([crop, crop, 1])), crop)

    @torch.inference_mode()
    def transforms(self, squares: Pixels, times_s: Floats) -> Floats:
        """The next frames' transforms (n, 3, 3) as the network gives them, with no zoom and no limit."""
        frames = uploaded(squares, self._device)
        known = len(self._steady)
        self._times_s = np.concatenate([self._times_s, times_s])
        history = frames_aged(self._times_s, known + np.arange(len(frames)), self._generator.settings.history_ages_s)
        # The first frame stands for all that came before it.
        steady = self._steady or [grey(signed(frames[0].permute(2, 0, 1)))]
        found, done = [], 0
        while done < len(frames):
            # History starts seven frames back, so that many frames wait on none of each other and go as one batch.
            ready = min(int(np.sum(history[done:, 0] < len(steady))), _MOST_AT_ONCE)
            wanted = torch.cat([steady[number] for number in history[done : done + ready].ravel()])
            transforms, made = self._generator.graphed_step(
                frames[done : done + ready], wanted.unflatten(0, (ready, -1))
            )
            steady += made[len(steady) - known - done :].unbind()
            found.append(transforms)
            done += ready
        oldest = history[-1, -1]
        self._steady, self._times_s = steady[oldest:], self._times_s[oldest:]
        return torch.cat(found).cpu().double().numpy()
