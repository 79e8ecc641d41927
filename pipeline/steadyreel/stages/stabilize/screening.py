"""Scores a video without following it, which is all that one that is steady already needs."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from steadyreel.core.mesh import Floats
from steadyreel.core.thumbnail import thumbnail
from steadyreel.corpus.contract import Progress
from steadyreel.media.source import Source
from steadyreel.scores.meter import Meter
from steadyreel.scores.settings import ScoreSettings
from steadyreel.scores.steadiness import Steadiness

_FIRST_LOOK_FRAMES, _FIRST_LOOK_S = 8, 0.25


@dataclass(frozen=True)
class Screening:
    """Of the frames that were read."""

    times_s: Floats
    scores: Steadiness


def screen(
    source: Source, settings: ScoreSettings, threads: int, progress: Progress, goes_on: Callable[[Steadiness], object]
) -> Screening:
    """Reads to the end, or until the scores so far fail `goes_on`, which is asked each time that the frames double."""
    info = source.info
    next_look = max(_FIRST_LOOK_FRAMES, round(_FIRST_LOOK_S * info.frame_rate))
    meter, times_s = Meter(settings, info.aspect), []
    with closing(source.frames(threads)) as frames:
        for frame in frames:
            meter.add(thumbnail(frame.planes[0], info.bit_depth), frame.time_s)
            times_s.append(frame.time_s)
            progress(info.share_of(len(times_s)))
            if len(times_s) == next_look:
                next_look *= 2
                if not goes_on(so_far := deepcopy(meter).result()):  # a result ends the meter's open stretches
                    return Screening(np.array(times_s), so_far)
    return Screening(np.array(times_s), meter.result())
