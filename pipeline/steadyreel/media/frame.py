"""One picture, in its own YUV planes."""

import threading
from functools import cached_property

import av
import numpy as np
from av.video.reformatter import VideoReformatter

_local = threading.local()


class Frame:
    """A decoded or blank frame, as stored: not turned the way it is displayed."""

    def __init__(self, picture: av.VideoFrame, time_s: float, duration_s: float) -> None:
        self.picture = picture
        self.time_s = time_s
        self.duration_s = duration_s

    @cached_property
    def planes(self) -> tuple[np.ndarray, ...]:
        """Views of Y, U and V, as uint8 or uint16. A decoder still refers to its frames: write only into blanks."""
        sample = np.dtype(np.uint8 if self.picture.format.components[0].bits == 8 else np.uint16)
        return tuple(
            np.ndarray((plane.height, plane.width), sample, plane, strides=(plane.line_size, sample.itemsize))
            for plane in self.picture.planes
        )

    def rgb(self, width: int | None = None, height: int | None = None) -> np.ndarray:
        """The picture as 8-bit RGB (height, width, 3), resized if a size is given."""
        if not hasattr(_local, "scaler"):
            _local.scaler = VideoReformatter()  # Setting one up costs more than a conversion.
        scaled = _local.scaler.reformat(self.picture, width, height, "rgb24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(scaled.to_ndarray())
