"""Frames a second of one stream on a device, and how far its results are from the CPU's. Needs neither Ray nor PyAV.

PYTHONPATH=pipeline python -m benchmarks.gpu [DEVICE] [FRAMES]
"""

import argparse
import time
from collections.abc import Callable
from copy import deepcopy

import cv2
import numpy as np
import torch

from benchmarks.contenders import print_table
from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE
from steadyreel.core.motion import Motion
from steadyreel.core.synthetic.take import Take
from steadyreel.core.thumbnail import square, thumbnail
from steadyreel.model.compact.settings import SHIPPED_WEIGHTS
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.warp import DeviceWarp
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.weights import load_generator

_SIZE = (1920, 1080)
_DISTINCT_FRAMES = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("frames", nargs="?", type=int, default=960)
    parser.add_argument("--paper-weights", help="trained weights; without them the transforms are nudged at random")
    flags = parser.parse_args()
    device, count = torch.device(flags.device), flags.frames
    take = Take.random(np.random.default_rng(0), _SIZE, _DISTINCT_FRAMES, carrier="hand", shake_size=0.02, plain=True)
    pictures = list(take.unstable_frames())
    lumas = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
    compact = load_generator(SHIPPED_WEIGHTS)
    paper = load_generator(flags.paper_weights) if flags.paper_weights else untrained_paper_generator(PaperSettings())

    rows = []
    for generator, frames in ((paper, pictures), (compact, [thumbnail(luma) for luma in lumas])):
        squares, on_device = np.stack([square(frame) for frame in frames]), deepcopy(generator).to(device)
        flows = [_measured(each, squares.__getitem__, len(squares)).flow for each in (generator, on_device)]
        worst_px = float(np.abs((flows[0] - flows[1]) * _SIZE / 2).max())
        rows.append([generator.recipe, _rate(on_device, squares.__getitem__, count), worst_px])

    warp_planes, chroma = DeviceWarp(device), [np.ascontiguousarray(lumas[0][::2, ::2])] * 2
    new_luma, *new_chroma = (np.empty_like(plane) for plane in (lumas[0], *chroma))

    def warped_and_reduced(numbers: np.ndarray) -> np.ndarray:
        for number in numbers:
            warp_planes([lumas[number]], 0.9 * LATTICE, [new_luma])
            warp_planes(chroma, 0.9 * LATTICE, new_chroma)
        return np.stack([square(thumbnail(lumas[number])) for number in numbers])

    rows.append(["compact and a 1080p warp, with the copies", _rate(on_device, warped_and_reduced, count), ""])
    print_table([f"on {device}", "frames a second", "worst difference from the CPU at 1080p, px"], rows)


def untrained_paper_generator(settings: PaperSettings) -> Generator:
    torch.manual_seed(0)
    generator = PaperGenerator(settings).eval().requires_grad_(False)
    for parameter in generator.localisers.parameters():  # as built, every transform is the identity
        parameter += 1e-4 * torch.randn_like(parameter)
    return generator


def _measured(generator: Generator, squares_of: Callable[[np.ndarray], np.ndarray], count: int) -> Motion:
    estimator = generator.start_video(Framing(16 / 9))
    batches = np.array_split(np.arange(count), -(-count // generator.batch_frames))
    return Motion.joined([estimator.measure(squares_of(each % _DISTINCT_FRAMES), each / 30) for each in batches])


def _rate(generator: Generator, squares_of: Callable[[np.ndarray], np.ndarray], count: int) -> int:
    _measured(generator, squares_of, min(count, 96))  # records the graphs
    began = time.perf_counter()
    _measured(generator, squares_of, count)
    return round(count / (time.perf_counter() - began))


if __name__ == "__main__":
    main()
