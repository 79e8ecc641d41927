"""Stabilizes frames as they arrive, with neither Ray nor PyAV."""

import os
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from steadyreel.core.fill.neighbours import REACH_FRAMES
from steadyreel.core.mesh import LATTICE, Floats, Pixels, Region
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.planes import FrameFormat
from steadyreel.core.thumbnail import shrunk
from steadyreel.core.warp import Interpolation, warp_planes
from steadyreel.errors import UsageError
from steadyreel.runtime.gpu import DeviceChoice, local_device
from steadyreel.stages.stabilize.draw import Painter
from steadyreel.stages.stabilize.measure import measure
from steadyreel.stages.stabilize.plan import plan
from steadyreel.stages.stabilize.preview import previews
from steadyreel.stages.stabilize.profile import Weights
from steadyreel.stages.stabilize.settings import ProcessingSettings, as_regions

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator


@dataclass(eq=False)
class _LiveFrame:
    planes: tuple[Pixels]
    time_s: float

    def rgb(self, width: int, height: int) -> Pixels:
        small = shrunk(self.planes[0], width, height)
        return small if small.ndim == 3 else np.dstack([small] * 3)


def _generator_on(choice: DeviceChoice, weights: Weights) -> "Generator":
    from steadyreel.model.gpu.self_check import SelfCheck

    device, generator = local_device(choice), weights.load("cpu")
    if device == "cpu":
        return generator
    check = SelfCheck(device, is_strict=choice == "cuda")
    generator = check.generator(generator, batch_frames=1)
    for fallback in check.fallbacks:
        warnings.warn(fallback, stacklevel=3)
    return generator


class Stabilizer:
    """Takes one video's frames in order, and returns each at once, stabilized and at its own size.

    The settings mean what the flags of `steadyreel stabilize --online` do. `fps` stands in for missing times.
    """

    last_warp: Floats
    """(9, 9, 2): the point of the latest frame that each vertex of its output shows, from -1 to 1 inside it."""

    def __init__(
        self,
        fps: float = 30.0,
        *,
        method: Literal["generator", "tracker"] = "generator",
        weights: str | os.PathLike[str] | None = None,
        min_crop: float = PathSettings.min_crop,
        smoothness: float = PathSettings.smoothness,
        lock: bool = False,
        warp: Literal["mesh", "perspective", "affine", "similarity"] = PathSettings.warp,
        edges: Literal["fill", "crop"] = PathSettings.edges,
        graphics: Literal["keep", "move"] = ProcessingSettings.graphics,
        ignore: Region | Sequence[Region] | None = None,
        interpolation: Interpolation = "linear",
        device: DeviceChoice = "auto",
    ) -> None:
        if not fps > 0:
            raise UsageError(f"fps must be above 0, not {fps}")
        self._fps = fps
        self._processing = ProcessingSettings(
            method, os.fspath(weights) if weights else None, as_regions(ignore), graphics, interpolation
        )
        self._path = PathSettings(min_crop, smoothness, lock, online=True, edges=edges, warp=warp)
        self._generator = None
        if method == "generator":
            self._generator = _generator_on(device, Weights.find(self._processing.weights))
        # On matrices this small, threads only spin against OpenCV's and the caller's. Only a large generator gains.
        is_large = self._generator is not None and self._generator.recipe != "compact"
        self._idle_pools = ThreadpoolController().select(user_api=["blas"] if is_large else ["blas", "openmp"])
        self.reset()

    def reset(self) -> None:
        """Forget the video so far, to start another with the generator that is loaded."""
        self._shape: tuple[int, ...] | None = None
        self._time_s = -1 / self._fps
        self.last_warp = LATTICE.copy()

    def __call__(self, frame: Pixels, time_s: float | None = None) -> Pixels:
        """`frame` is uint8: RGB (height, width, 3) or grey (height, width)."""
        self._check(frame)
        if self._shape is None:
            self._start(frame.shape)
        self._time_s = self._time_s + 1 / self._fps if time_s is None else time_s
        # A copy, since the caller may reuse its buffer while later frames are still filled from this one.
        self._latest = _LiveFrame((np.array(frame, order="C"),), self._time_s)
        self._recent.append(self._latest.planes)
        with self._idle_pools.limit(limits=1):
            planned, output = next(self._plans), np.empty(frame.shape, np.uint8)
            self._painter.draw(planned, self._recent, len(self._recent) - 1, [output])
        self.last_warp = planned.layout.pane.frame_warp(planned.warp).copy()
        return output

    def _start(self, shape: tuple[int, ...]) -> None:
        """Sets up the streams of `--online`. They never look ahead, so each plan takes just the latest frame."""
        processing, format = self._processing, FrameFormat(shape[1] / shape[0], self._fps)
        frames = iter(lambda: self._latest, None)
        seen = previews(frames, format, processing.ignore, processing.graphics == "keep", online=True)
        self._plans = plan(measure(seen, format, self._path, self._generator, batch_frames=1), format, self._path)
        self._painter = Painter(format, warp_planes, processing.interpolation)
        self._shape, self._recent = shape, deque[tuple[Pixels]](maxlen=REACH_FRAMES + 1)

    def _check(self, frame: Pixels) -> None:
        is_picture = isinstance(frame, np.ndarray) and frame.size and frame.ndim >= 2 and frame.shape[2:] in ((), (3,))
        if not is_picture or frame.dtype != np.uint8:
            given = f"{frame.dtype} {frame.shape}" if isinstance(frame, np.ndarray) else type(frame).__name__
            raise UsageError(f"a frame is a uint8 array of (height, width, 3) or (height, width), not {given}")
        if self._shape not in (None, frame.shape):
            raise UsageError(f"frames were {self._shape} and now are {frame.shape}: call reset() for a new video")
