"""Tries each part of the GPU path against the CPU's result, and hands out the plain part for one that fails."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from itertools import product

import numpy as np
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, Floats, Pixels
from steadyreel.core.motion import BATCH_FRAMES
from steadyreel.core.synthetic.take import Take
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import PlaneWarper, warp_planes
from steadyreel.errors import UsageError
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.graphs import CudaGraphed, first_line
from steadyreel.model.gpu.warp import DeviceWarp

TOLERANCE_PX = 0.1
_SIZE = (1920, 1080)  # the pixels in which differences are counted
_FRAMES = 12  # enough for `paper` to see its own frames as history
_FIRST_BATCH_FRAMES = 4
_LEVELS_PER_PX = 40

_NO_GRAPHS = "the GPU runs without CUDA graphs, which is slower"
_NO_FLOAT16 = "the generator runs in float32, which is slower, since float16 failed its check"
_NO_GENERATOR = "the generator runs on the CPU, since it failed its check on the GPU"
_NO_WARP = "frames are warped on the CPU, since the warp failed its check on the GPU"


class SelfCheck:
    def __init__(self, device: str, is_strict: bool) -> None:
        """`is_strict`: a part that fails is a UsageError."""
        self._device, self._is_strict = torch.device(device), is_strict
        self._faults: dict[str, str] = {}

    @property
    def fallbacks(self) -> list[str]:
        """What was replaced so far, and why. A graph for a new size of batch can still fail after the check."""
        graphs = {_NO_GRAPHS: CudaGraphed.off_because} if CudaGraphed.off_because else {}
        faults = self._faults if _NO_GENERATOR in self._faults else graphs | self._faults
        return [f"{what}: {why}" for what, why in faults.items()]

    def generator_and_warper(self, on_cpu: Generator) -> tuple[Generator, PlaneWarper]:
        warper, generator = self._warper(), self.generator(on_cpu)
        # Some CUDA errors break all that follows them in the process.
        return generator, self._warper() if generator is on_cpu else warper

    def generator(self, on_cpu: Generator, batch_frames: int = BATCH_FRAMES) -> Generator:
        """The quickest copy on the device that passes, or else the one given. It will take batches of that size."""
        squares = _squares(on_cpu.sees_colour)
        wanted = _followed(deepcopy(on_cpu), squares, _FRAMES - _FIRST_BATCH_FRAMES)
        on_device, first_fault = on_cpu, None

        def difference_px(in_float16: bool) -> float:
            nonlocal on_device
            on_device = deepcopy(on_cpu).to(self._device)
            on_device.in_float16 = in_float16
            _followed(on_device, squares[::-1], batch_frames)  # records the graphs, on other frames than are compared
            return float(np.abs((_followed(on_device, squares, batch_frames) - wanted) * _SIZE / 2).max())

        for with_graphs, in_float16 in product((True, False), dict.fromkeys((on_cpu.in_float16, False))):
            if not with_graphs:
                CudaGraphed.off_because = CudaGraphed.off_because or first_fault
            if fault := _fault_of(partial(difference_px, in_float16)):
                first_fault = first_fault or fault
                continue
            if CudaGraphed.off_because:
                self._note(_NO_GRAPHS, "CUDA graphs", CudaGraphed.off_because)
            if first_fault and in_float16 != on_cpu.in_float16:
                self._note(_NO_FLOAT16, "float16", first_fault)
            return on_device
        self._note(_NO_GENERATOR, "the generator", str(fault))
        return on_cpu

    def _warper(self) -> PlaneWarper:
        if fault := _fault_of(lambda: warp_difference_px(DeviceWarp(self._device))):
            self._note(_NO_WARP, "the warp", fault)
        return warp_planes if fault else DeviceWarp(self._device)

    def _note(self, fallback: str, part: str, fault: str) -> None:
        if self._is_strict:
            raise UsageError(f"--device cuda: {part} failed the check on the GPU ({fault}); `auto` would do without")
        self._faults[fallback] = fault


def warp_difference_px(warper: PlaneWarper) -> float:
    """How far from the CPU's it puts a sample at worst. On a zigzag of one slope, levels measure distance."""
    width, height = _SIZE
    across, down = (np.abs(np.arange(side) % 12 - 6) * _LEVELS_PER_PX for side in _SIZE)
    zigzags = np.stack([np.tile(across, (height, 1)), np.tile(down[:, None], (1, width))])
    warp = 0.9 * LATTICE + 0.02 * LATTICE[..., ::-1] ** 2  # its cells are parallelograms, which OpenCV draws exactly
    worst = 0
    for sample in (np.uint8, np.uint16):
        planes, (wanted, got) = list(zigzags.astype(sample)), np.zeros((2, *zigzags.shape), sample)
        warp_planes(planes, warp, list(wanted), "linear", (-0.25, 0))
        warper(planes, warp, list(got), "linear", (-0.25, 0))
        worst = max(worst, int(np.abs(wanted.astype(np.int32) - got).max()))
    return worst / _LEVELS_PER_PX


def _fault_of(difference_px: Callable[[], float]) -> str | None:
    try:
        found_px = difference_px()
    except Exception as error:  # torch raises AssertionError, OSError and more where a library or a kernel is missing
        return first_line(error)
    return None if found_px <= TOLERANCE_PX else f"it is {found_px:.2f} px from the CPU's result"


def _followed(generator: Generator, squares: Pixels, batch_frames: int) -> Floats:
    """The frames' flow and online warps (2, n, 9, 9, 2). The last batch is filled up with frames that do not count."""
    estimator, results = generator.start_video(Framing(_SIZE[0] / _SIZE[1])), []
    later = (np.arange(start, start + batch_frames) for start in range(_FIRST_BATCH_FRAMES, _FRAMES, batch_frames))
    for numbers in (np.arange(_FIRST_BATCH_FRAMES), *later):
        motion = estimator.measure(squares[numbers % _FRAMES], numbers / 30)
        results.append([motion.flow, estimator.steer(motion, numbers / 30)])
    return np.concatenate(results, axis=1)[:, :_FRAMES]


@cache
def _squares(in_colour: bool) -> Pixels:
    take = Take.random(np.random.default_rng(0), (320, 180), _FRAMES, carrier="hand", shake_size=0.02, plain=True)
    return np.stack(
        [square(each if in_colour else each.mean(axis=2).astype(np.uint8)) for each in take.unstable_frames()]
    )
