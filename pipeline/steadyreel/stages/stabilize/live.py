"""Stabilizes frames as they arrive, with neither Ray nor PyAV."""

import os
from typing import Literal

import cv2
import numpy as np

from steadyreel.core.bars import BarFinder, Bars
from steadyreel.core.mesh import LATTICE, Floats, Pixels, Region
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.thumbnail import square, thumbnail
from steadyreel.core.warp import Interpolation, warp_planes
from steadyreel.errors import UsageError
from steadyreel.model.methods import Watcher
from steadyreel.stages.stabilize.profile import Weights
from steadyreel.stages.stabilize.settings import MethodSettings


class Stabilizer:
    """Takes one video's frames in order, and returns each at once, stabilized and at its own size.

    The settings mean what the flags of `steadyreel stabilize --online` do. `fps` stands in for missing times.
    """

    last_warp: Floats
    """(9, 9, 2): the point of the latest frame that each vertex of its output shows, from -1 to 1."""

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
        ignore: Region | None = None,
        interpolation: Interpolation = "linear",
        device: str = "cuda",
    ) -> None:
        if not fps > 0:
            raise UsageError(f"fps must be above 0, not {fps}")
        self._fps = fps
        self._following = MethodSettings(method, os.fspath(weights) if weights else None, ignore, interpolation)
        self._path = PathSettings(min_crop, smoothness, lock, online=True, warp=warp)
        self._generator = Weights.find(self._following.weights).load(device) if method == "generator" else None
        self.reset()

    def reset(self) -> None:
        """Forget the video so far, to start another with the generator that is loaded."""
        self._shape: tuple[int, ...] | None = None
        self._bars: Bars | None = None
        self._finder = BarFinder(black=0)
        self._time_s = -1 / self._fps
        self.last_warp = LATTICE.copy()

    def __call__(self, frame: Pixels, time_s: float | None = None) -> Pixels:
        """`frame` is uint8: RGB (height, width, 3) or grey (height, width)."""
        self._check(frame)
        self._time_s = self._time_s + 1 / self._fps if time_s is None else time_s
        frame = np.ascontiguousarray(frame)
        luma = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        bars = self._finder.add(luma)
        if bars != self._bars:
            aspect = bars.aspect(frame.shape[1] / frame.shape[0])
            ignore = bars.region(self._following.ignore) if self._following.ignore else None
            self._bars, self._watcher = bars, Watcher(self._generator, self._path, aspect, ignore)
        picture, times_s, colours = bars.picture(frame), np.array([self._time_s]), []
        if self._generator is not None and self._generator.sees_colour:
            colours = [square(picture if frame.ndim == 3 else np.dstack([picture] * 3))]
        motion = self._watcher.measure([bars.picture(thumbnail(luma))], times_s, colours)
        warps = self._watcher.steer(motion, times_s)
        self.last_warp = bars.frame_warps(warps)[0]
        output = np.empty_like(frame) if picture.shape == frame.shape else frame.copy()
        warp_planes([picture], warps[0], [bars.picture(output)], self._following.interpolation)
        return output

    def _check(self, frame: Pixels) -> None:
        is_picture = isinstance(frame, np.ndarray) and frame.size and frame.ndim >= 2 and frame.shape[2:] in ((), (3,))
        if not is_picture or frame.dtype != np.uint8:
            given = f"{frame.dtype} {frame.shape}" if isinstance(frame, np.ndarray) else type(frame).__name__
            raise UsageError(f"a frame is a uint8 array of (height, width, 3) or (height, width), not {given}")
        if self._shape not in (None, frame.shape):
            raise UsageError(f"frames were {self._shape} and now are {frame.shape}: call reset() for a new video")
        self._shape = frame.shape
