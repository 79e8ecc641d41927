"""Gives each measured frame its warp: a few seconds later, or online at once."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from steadyreel.core.fill.neighbours import NO_NEIGHBOURS
from steadyreel.core.mesh import Floats
from steadyreel.core.path.online import ViewWidener
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.planes import FrameFormat
from steadyreel.stages.stabilize.measure import MeasuredFrame


def plan(measured: Iterable[MeasuredFrame], format: FrameFormat, path: PathSettings) -> Generator[MeasuredFrame]:
    for pane, frames in groupby(measured, lambda frame: frame.layout.pane):
        if pane.is_collage or (path.online and path.edges == "crop"):
            yield from frames
        elif path.online:
            widener = ViewWidener(path.min_crop)
            for frame in frames:
                yield _with_warp(
                    frame,
                    widener.widened(frame.warp, frame.neighbours.margins, frame.time_s, bool(frame.motion.cut[0])),
                )
        else:
            yield from _planned_ahead(frames, pane.aspect(format.aspect), path, path.window_frames(format.fps))


def _planned_ahead(
    frames: Iterable[MeasuredFrame], aspect: float, path: PathSettings, window_frames: int
) -> Iterator[MeasuredFrame]:
    from steadyreel.core.path.plan import PathPlanner  # `Stabilizer` does without the solver

    planner, waiting = PathPlanner(aspect, path, window_frames), deque[MeasuredFrame]()
    for frame in frames:
        waiting.append(frame)
        for warp in planner.add(frame.motion, np.array([frame.time_s]), frame.neighbours.margins[None]):
            yield _with_warp(waiting.popleft(), warp)
    for warp in planner.finish():
        yield _with_warp(waiting.popleft(), warp)


def _with_warp(frame: MeasuredFrame, warp: Floats) -> MeasuredFrame:
    has_holes = frame.layout.graphics or np.abs(warp).max() > 1
    return replace(frame, warp=warp, neighbours=frame.neighbours if has_holes else NO_NEIGHBOURS)
