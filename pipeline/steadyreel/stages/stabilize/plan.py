"""Gives each measured frame its warp, a few seconds after it was measured."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np

from steadyreel.core.path.plan import PathPlanner
from steadyreel.core.path.settings import PathSettings
from steadyreel.stages.stabilize.measure import MeasuredFrame
from steadyreel.stages.stabilize.preview import FrameFormat


def plan(measured: Iterable[MeasuredFrame], format: FrameFormat, path: PathSettings) -> Generator[MeasuredFrame]:
    if path.online:
        yield from measured
        return
    for bars, frames in groupby(measured, lambda frame: frame.bars):
        planner = PathPlanner(bars.aspect(format.aspect), path, path.window_frames(format.fps))
        waiting = deque[MeasuredFrame]()
        for frame in frames:
            waiting.append(frame)
            for warp in planner.add(frame.motion, np.array([frame.time_s])):
                yield replace(waiting.popleft(), warp=warp)
        for warp in planner.finish():
            yield replace(waiting.popleft(), warp=warp)
