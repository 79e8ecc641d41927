"""Runs a generator over the frames that need it, and joins its motion with the tracker's."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.motion import Motion
from steadyreel.core.thumbnail import SQUARE_SIDE, square
from steadyreel.core.tracking.fusion import MotionFusion
from steadyreel.core.tracking.second_opinion import SecondOpinionGate
from steadyreel.stages.stabilize.preview import Preview

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import MotionEstimator


class GeneratorLike(Protocol):
    """A generator, which need not be loaded until a video is started on it."""

    recipe: ClassVar[str]
    sees_colour: ClassVar[bool]

    def start_video(self, framing: Framing) -> "MotionEstimator": ...


class LazyCompactGenerator:
    """Imports torch only when a video needs it. That takes over a second."""

    recipe: ClassVar[str] = "compact"
    sees_colour: ClassVar[bool] = False

    def __init__(self, load: Callable[[], GeneratorLike]) -> None:
        self._load = cache(load)

    def start_video(self, framing: Framing) -> "MotionEstimator":
        return self._load().start_video(framing)


class GeneratorPass:
    """Takes a pane's frames in order.

    The compact generator compares neighbouring frames, so it can skip those that the tracker is sure of. The paper's
    feeds on its own output, and sees them all.
    """

    def __init__(self, generator: GeneratorLike, framing: Framing) -> None:
        self._generator, self._framing = generator, framing
        self._gate = SecondOpinionGate() if generator.recipe == "compact" else None
        self._network = None if self._gate else generator.start_video(framing)  # None between runs
        self._fusion = MotionFusion()
        self._latest: Sequence[Preview] = ()  # the last frame skipped

    def steering(self) -> "MotionEstimator":
        """What steers the online path. Ask before the first frame."""
        return self._network or self._generator.start_video(self._framing)

    def joined(self, batch: Sequence[Preview], tracked: Motion, stray_shares: Floats) -> Motion:
        all_tracks = [preview.tracks for preview in batch]
        overlaid = np.array([preview.layout.watermark is not None for preview in batch])
        needs = np.ones(len(batch))
        if self._gate:
            thumbnails = (preview.scenery.thumbnail for preview in batch)
            needs[:] = [*map(self._gate.need, thumbnails, all_tracks, stray_shares.tolist(), overlaid.tolist())]
        most_shares = needs * [not tracks.still for tracks in all_tracks]
        parts, frames = [], slice(0, 0)
        for is_needed, run in groupby(needs > 0):
            frames = slice(frames.stop, frames.stop + len(list(run)))
            if is_needed:
                generated = self._measured(batch[frames])
                parts.append(self._fusion.fused(generated, tracked[frames], most_shares[frames], overlaid[frames]))
            else:
                self._network, self._latest = None, batch[frames][-1:]
                parts.append(tracked[frames])
        return Motion.joined(parts)

    def _measured(self, previews: Sequence[Preview]) -> Motion:
        if self._network is None:  # to the generator, each run is a video that starts with the frame before
            self._network, self._fusion = self._generator.start_video(self._framing), MotionFusion()
            self._measured(self._latest)
        times_s = np.array([preview.frame.time_s for preview in previews])
        return self._network.measure(np.stack([self._square(preview) for preview in previews]), times_s)

    def _square(self, preview: Preview) -> Pixels:
        scenery = preview.scenery
        if self._generator.sees_colour:
            scenery = preview.layout.scenery(preview.frame.rgb(SQUARE_SIDE, SQUARE_SIDE))
        return square(preview.layout.pane.picture(scenery.painted))
