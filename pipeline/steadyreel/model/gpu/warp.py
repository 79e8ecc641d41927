"""`core.warp.warp_planes` on a GPU, for frames large enough to repay the copies."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.core.mesh import Floats
from steadyreel.core.warp import Interpolation, mesh_weights, warp_planes
from steadyreel.model.gpu.graphs import uploaded

_LEAST_SAMPLES = 400_000


class DeviceWarp:
    """Its buffers are reused, so it serves one thread at a time."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        # A stream of its own lets the copies overlap the work of other actors and threads.
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._staging = lru_cache(maxsize=4)(self._new_staging)
        self._weights = lru_cache(maxsize=8)(lambda *key: torch.from_numpy(mesh_weights(*key)).to(device))

    def __call__(
        self,
        sources: Sequence[np.ndarray],
        warp: Floats,
        outputs: Sequence[np.ndarray],
        interpolation: Interpolation = "linear",
        offset_px: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """Sources and outputs are planes (height, width) of one size, with at most 15 bits a sample."""
        if interpolation != "linear" or sources[0].size * len(sources) < _LEAST_SAMPLES:
            warp_planes(sources, warp, outputs, interpolation, offset_px)
            return
        height, width = sources[0].shape
        staging = self._staging((len(sources), height, width), sources[0].itemsize)
        planes = staging.numpy().view(sources[0].dtype)
        np.stack(sources, out=planes)
        mesh = (warp - 2 * np.divide(offset_px, (width, height))).astype(np.float32)
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            vertices = uploaded(mesh, self._device).permute(2, 0, 1)
            grid = self._weights(height, offset_px[1]) @ (vertices @ self._weights(width, offset_px[0]).T)
            pixels = staging.to(self._device, non_blocking=True).float()
            seen = functional.grid_sample(pixels[None], grid.permute(1, 2, 0)[None], "bilinear", "border", False)
            staging.copy_(seen[0].round_().to(staging.dtype))
        for plane, output in zip(planes, outputs, strict=True):
            np.copyto(output, plane)

    def _new_staging(self, shape: tuple[int, int, int], sample_bytes: int) -> Tensor:
        sample = torch.uint8 if sample_bytes == 1 else torch.int16
        return torch.empty(shape, dtype=sample, pin_memory=self._stream is not None)
