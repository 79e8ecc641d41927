"""Measures the camera's motion, and how far each frame's neighbours can extend it."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, groupby, tee

import numpy as np

from steadyreel.core.fill.neighbours import NO_NEIGHBOURS, Neighbours, Sight, neighbours_of
from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.motion import Motion
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.planes import FrameFormat
from steadyreel.stages.stabilize.estimator import Estimator
from steadyreel.stages.stabilize.generator_pass import GeneratorLike
from steadyreel.stages.stabilize.preview import Layout, Preview


@dataclass(frozen=True, slots=True)
class MeasuredFrame:
    """Motion, neighbours and warp are in the coordinates of the pane."""

    time_s: float
    layout: Layout
    motion: Motion  # of this one frame
    neighbours: Neighbours
    warp: Floats  # the online steering's, or else the lattice, until the frame is planned


def measure(
    previews: Iterable[Preview],
    format: FrameFormat,
    path: PathSettings,
    generator: GeneratorLike | None,
    batch_frames: int,
) -> Generator[MeasuredFrame]:
    for pane, shown in groupby(previews, lambda preview: preview.layout.pane):
        aspect = pane.aspect(format.aspect)
        estimates, again = tee(_estimates(shown, Estimator(generator, path, pane, format.aspect), batch_frames))
        black, fills = format.black >> (format.bit_depth - 8), path.edges == "fill"
        sights = (Sight(pane.picture(small), frame.layout.graphics, frame.motion) for frame, small in again)
        found = neighbours_of(sights, aspect, black, for_edges=fills, looks_ahead=not path.online)
        for (frame, _), neighbours in zip(estimates, found, strict=True):
            yield replace(frame, neighbours=neighbours)


def _estimates(
    previews: Iterable[Preview], estimator: Estimator, batch_frames: int
) -> Iterator[tuple[MeasuredFrame, Pixels]]:
    for batch in batched(previews, batch_frames):
        times_s = np.array([preview.frame.time_s for preview in batch])
        motion = estimator.measure(batch)
        for index, (preview, warp) in enumerate(zip(batch, estimator.steer(motion, times_s), strict=True)):
            frame = MeasuredFrame(preview.frame.time_s, preview.layout, motion[index : index + 1], NO_NEIGHBOURS, warp)
            yield frame, preview.scenery.thumbnail
