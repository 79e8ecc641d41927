"""One stream's frames a second, and how far its results are from the CPU's. Each figure includes the copies."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import psutil

from benchmarks.contenders import print_table
from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, Floats, Pixels
from steadyreel.core.motion import BATCH_FRAMES
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.planes import FrameFormat
from steadyreel.core.synthetic.take import Take
from steadyreel.core.thumbnail import square, thumbnail
from steadyreel.core.warp import PlaneWarper, warp_planes
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.self_check import TOLERANCE_PX, SelfCheck, warp_difference_px
from steadyreel.stages.stabilize.draw import Painter
from steadyreel.stages.stabilize.measure import measure
from steadyreel.stages.stabilize.plan import plan
from steadyreel.stages.stabilize.preview import previews
from tests.generators import generator_of

_SIZE = (1920, 1080)
_HEAD = ["frames a second", "target", "most px from the CPU at 1080p", "target"]


class _Parts(NamedTuple):
    on_cpu: Generator
    generator: Generator
    warper: PlaneWarper


@dataclass(eq=False)
class _Frame:
    planes: tuple[Pixels, Pixels, Pixels]
    time_s: float


def shaky_pictures(count: int, shake_size: float = 0.02) -> list[Pixels]:
    """RGB, at half of 1080p's size, which is quicker to make."""
    take = Take.random(np.random.default_rng(1), (960, 540), count, carrier="hand", shake_size=shake_size, plain=True)
    return list(take.unstable_frames())


def compact(device: str, is_tiny: bool) -> None:
    _on_checked_parts(generator_of("compact"), device, is_tiny, _report_compact)


def paper(device: str, is_tiny: bool) -> None:
    _on_checked_parts(generator_of("paper"), device, is_tiny, partial(_report_paper, "`paper`"))


def published(device: str, is_tiny: bool) -> None:
    """Xu et al.'s network at full width. Random weights cost what trained ones do."""
    generator = generator_of("regressing", width=2 if is_tiny else 64)
    _on_checked_parts(generator, device, is_tiny, partial(_report_paper, "The published network"))


def filled_warp(device: str, is_tiny: bool) -> None:
    _on_checked_parts(generator_of("compact"), device, is_tiny, _report_drawing)


def _report_compact(parts: _Parts, is_tiny: bool) -> None:
    on_cpu, generator, warper = parts
    pictures = shaky_pictures(4 if is_tiny else 64)
    frames, squares = _in_1080p(pictures), _squares(pictures, generator)
    new_luma, *new_chroma = (np.empty_like(plane) for plane in frames[0].planes)

    def warped(numbers: np.ndarray) -> Pixels:
        for luma, *chroma in (frames[number % len(frames)].planes for number in numbers):
            warper([luma], 0.9 * LATTICE, [new_luma], "linear", (0, 0))
            warper(chroma, 0.9 * LATTICE, new_chroma, "linear", (-0.25, 0))
        return squares[numbers % len(squares)]

    worst_px = _difference_px(on_cpu, generator, squares, steers=False)
    alone = _rate(generator, lambda numbers: squares[numbers % len(squares)], False, is_tiny)
    together = _rate(generator, warped, False, is_tiny)
    rows = [
        ["`compact`", alone, 1500, worst_px, TOLERANCE_PX],
        ["`compact` and a 1080p warp", together, 600, warp_difference_px(warper), TOLERANCE_PX],
    ]
    print_table([f"on {generator.device.type}", *_HEAD], rows)


def _report_paper(name: str, parts: _Parts, is_tiny: bool) -> None:
    """Steered too, since that is where the paper's generator sees its own frames."""
    on_cpu, generator, _ = parts
    squares = _squares(shaky_pictures(4 if is_tiny else 40), generator)
    rate = _rate(generator, lambda numbers: squares[numbers % len(squares)], True, is_tiny)
    row = [name, rate, 500, _difference_px(on_cpu, generator, squares, steers=True), TOLERANCE_PX]
    print_table([f"on {generator.device.type}", *_HEAD], [row])


def _report_drawing(parts: _Parts, is_tiny: bool) -> None:
    """Drawing alone: sharpening, the warp and the filling of edges, by plans that the tracker made beforehand."""
    frames, format = (
        _in_1080p(shaky_pictures(6 if is_tiny else 64, shake_size=0.06)),
        FrameFormat(16 / 9, 30, chroma_offset=(0, 0.5)),
    )
    rows = []
    for edges in ("crop", "fill"):
        path = PathSettings(online=True, edges=edges)
        plans = list(
            plan(measure(previews(frames, format, (), False, True), format, path, None, BATCH_FRAMES), format, path)
        )
        rates, drawn = [], []
        for each in (parts.warper, warp_planes):
            painter = Painter(format, each, "linear")
            outputs = [[np.zeros_like(plane) + 1 for plane in frame.planes] for frame in frames]
            began = time.perf_counter()
            for number, (planned, output) in enumerate(zip(plans, outputs, strict=True)):
                painter.draw(planned, [frame.planes for frame in frames], number, output)
            rates.append(round(len(frames) / (time.perf_counter() - began)))
            drawn.append([output[0] for output in outputs])
        with_holes = sum(np.abs(planned.warp).max() > 1.001 for planned in plans)
        rows.append(
            [
                f"`--edges {edges}`",
                f"{with_holes} of {len(plans)}",
                *rates,
                float(np.mean(list(map(cv2.absdiff, *drawn)))),
            ]
        )
    print_table(["drawing 1080p", "frames with holes", "frames a second", "with OpenCV", "mean levels apart"], rows)


def _on_checked_parts(on_cpu: Generator, device: str, is_tiny: bool, report: Callable[[_Parts, bool], None]) -> None:
    """Measures the parts that a worker would use, and then fails if any of them is a replacement."""
    check, began = SelfCheck(device, False), time.perf_counter()
    parts = _Parts(on_cpu, *check.generator_and_warper(on_cpu))
    took_s, memory = time.perf_counter() - began, psutil.Process().memory_info()
    print(f"The self-check took {took_s:.1f} s. Shared libraries aside, the process holds ", end="")
    print(f"{(memory.rss - memory.shared) / 1e9:.1f} GB of the host's memory.\n")
    report(parts, is_tiny)
    if check.fallbacks:
        raise SystemExit("\n".join(check.fallbacks))


def _in_1080p(pictures: list[Pixels]) -> list[_Frame]:
    in_yuv = (cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV)) for picture in pictures)
    return [_Frame((cv2.resize(y, _SIZE), u, v), number / 30) for number, (y, u, v) in enumerate(in_yuv)]


def _squares(pictures: list[Pixels], generator: Generator) -> Pixels:
    seen = (
        pictures if generator.sees_colour else [thumbnail(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in pictures]
    )
    return np.stack([square(each) for each in seen])


def _follower(generator: Generator, steers: bool) -> Callable[[Pixels, np.ndarray], Floats]:
    """Takes a new video's batches with their frames' numbers, and gives their flow, or their warps if it steers."""
    estimator = generator.start_video(Framing(16 / 9))

    def follow(squares: Pixels, numbers: np.ndarray) -> Floats:
        motion = estimator.measure(squares, numbers / 30)
        return estimator.steer(motion, numbers / 30) if steers else motion.flow

    return follow


def _difference_px(on_cpu: Generator, generator: Generator, squares: Pixels, steers: bool) -> float:
    batches = np.split(np.arange(len(squares)), range(BATCH_FRAMES, len(squares), BATCH_FRAMES))
    followers = [_follower(each, steers) for each in (on_cpu, generator)]
    wanted, got = (np.concatenate([follow(squares[numbers], numbers) for numbers in batches]) for follow in followers)
    return float(np.abs((wanted - got) * _SIZE / 2).max())


def _rate(generator: Generator, squares_of: Callable[[np.ndarray], Pixels], steers: bool, is_tiny: bool) -> int:
    """Over three seconds, after the batches that record the graphs."""
    follow, numbers = _follower(generator, steers), np.arange(BATCH_FRAMES)
    for least_batches, least_s in ((1, 0), (1, 0)) if is_tiny else ((8, 0), (1, 3)):
        began, batches = time.perf_counter(), 0
        while batches < least_batches or time.perf_counter() - began < least_s:
            follow(squares_of(numbers), numbers)
            numbers, batches = numbers + len(numbers), batches + 1
    return round(batches * len(numbers) / (time.perf_counter() - began))
