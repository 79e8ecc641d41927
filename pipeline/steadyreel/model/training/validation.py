"""Validation as a generator is really used: on whole held-out videos, from its own history alone.

Lengths are in pixels on a 1000-pixel diagonal. With true motion the scores are exact:

- `flow_error_px`: how far the motion that it measured is from the true one.
- `shake_before`, `shake_after`: the scenery's mean acceleration, per (1/30 s)², in the source and under the warps.

Any pair gives `itf_gain_db`, how much more alike the warps make neighbouring frames, and `itf_gain_stable_db`,
the same for the pair's stable video, which is the figure to approach.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise

import cv2
import numpy as np
import pyarrow as pa
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, Floats, Pixels, half_sides
from steadyreel.core.motion import Motion
from steadyreel.core.path.residual_shake import expected_shake
from steadyreel.core.units import HALF_DIAGONAL_PX
from steadyreel.model.contract import Generator
from steadyreel.model.data.frames import decoded, truth_of
from steadyreel.model.data.shards import Shards

_FRAMES_AT_ONCE = 32
_VIEW_SIDE = 128


def validate(generator: Generator, shards: Shards, frames: int) -> dict[str, float]:
    """Means over whole videos, taken until they amount to `frames`. Empty when nothing is held out."""
    lengths: dict[str, int] = defaultdict(int)
    for segment in shards.validation:
        lengths[segment.video] += segment.frames
    scores = defaultdict(list)
    was_training = generator.training
    generator.eval()
    for video, length in lengths.items():
        if frames > 0 and length >= 3:
            frames -= length
            for name, value in score_video(generator, shards.pieces(shards.validation, video)).items():
                scores[name].append(value)
    generator.train(was_training)
    return {name: float(np.mean(values)) for name, values in scores.items()}


@torch.no_grad()
def score_video(generator: Generator, pieces: Iterator[pa.Table]) -> dict[str, float]:
    first = next(pieces)
    framing = Framing(first["aspect"][0].as_py())
    estimator = generator.start_video(framing)
    columns = defaultdict(list)
    similarity: dict[str, list[float]] = defaultdict(list)
    for piece in chain([first], pieces):
        for start in range(0, len(piece), _FRAMES_AT_ONCE):
            part = piece[start : start + _FRAMES_AT_ONCE]
            times_s = np.array(part["time_s"])
            motion = estimator.measure(_pictures(part, "unstable", generator.sees_colour), times_s)
            warps = estimator.steer(motion, times_s)
            found = {"times_s": times_s, "measured": motion.flow, "warps": warps, "flow": truth_of(part, "flow")}
            for name, values in found.items():
                columns[name].append(values)
            unstable, plain = _pictures(part, "unstable"), np.broadcast_to(framing.min_crop * LATTICE, warps.shape)
            similarity["before"] += _neighbour_psnr(unstable, plain)
            similarity["after"] += _neighbour_psnr(unstable, warps)
            similarity["stable"] += _neighbour_psnr(_pictures(part, "stable"), plain)
    before, after, stable = (float(np.mean(values)) for values in similarity.values())
    scores = {"itf_gain_db": after - before, "itf_gain_stable_db": stable - before}
    times_s, measured, warps, flow = (np.concatenate(parts) for parts in columns.values())
    if np.isfinite(flow).all():
        to_px = half_sides(framing.aspect) * HALF_DIAGONAL_PX
        scores["flow_error_px"] = float(np.linalg.norm((measured - flow)[1:] * to_px, axis=-1).mean())
        truth = Motion(flow, confidence=np.ones(len(flow)), cut=np.arange(len(flow)) == 0)
        scores["shake_before"] = float(expected_shake(truth, times_s, framing.aspect).mean())
        scores["shake_after"] = float(expected_shake(truth, times_s, framing.aspect, warps).mean())
    return scores


def _pictures(table: pa.Table, side: str, colour: bool = False) -> Pixels:
    return np.stack([decoded(table, side, row, colour) for row in range(len(table))])


def _neighbour_psnr(greys: Pixels, warps: Floats) -> list[float]:
    meshes = torch.tensor(warps, dtype=torch.float32).permute(0, 3, 1, 2)
    grids = torch.nn.functional.interpolate(meshes, _VIEW_SIDE, mode="bilinear", align_corners=True)
    pictures = torch.from_numpy(greys)[:, None].float()
    views = torch.nn.functional.grid_sample(pictures, grids.permute(0, 2, 3, 1), "bilinear", "border", False)
    # Identical frames would otherwise count as infinitely alike.
    return [min(cv2.PSNR(earlier, later), 50.0) for earlier, later in pairwise(views[:, 0].numpy())]
