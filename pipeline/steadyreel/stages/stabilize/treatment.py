"""Finds out whether a video needs stabilizing, and does it, with as little decoding as it can."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from steadyreel.core.mesh import Floats
from steadyreel.corpus.contract import Progress
from steadyreel.media.source import Source
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.analysis import Analyser, Analysis, ReplannedError
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.rendering import Rendering, render_stabilized
from steadyreel.stages.stabilize.screening import screen
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.stages.stabilize.verdict import (
    is_plainly_shaky,
    reason_by_scores,
    reason_not_to_render,
    reason_to_discard,
)

_ANALYSIS_SHARE = 0.3  # of a video's time, for the progress bar


@dataclass(frozen=True)
class Mended:
    analysis: Analysis
    rendering: Rendering


@dataclass(frozen=True)
class LeftAlone:
    reason: str
    times_s: Floats
    scores: Steadiness


def treat(
    source: Source, destination: Path, settings: StabilizeSettings, equipment: Equipment, progress: Progress
) -> tuple[Mended | LeftAlone, float]:
    """What became of the video, and the seconds spent on measuring it."""
    began, parts = time.monotonic(), _TwoPartProgress(progress)
    lock, may_copy = settings.path.lock, settings.render == "auto"

    def reason_not_to_follow(scores: Steadiness) -> str | None:
        return source.info.unwarpable or reason_by_scores(scores)

    screened = Steadiness(frames=0)
    if source.info.unwarpable or (may_copy and not lock):
        screening = screen(source, settings.scoring, equipment.threads, parts.of_analysis, reason_not_to_follow)
        if reason := reason_not_to_follow(screened := screening.scores):
            return LeftAlone(reason, screening.times_s, screened), time.monotonic() - began
    screening_s = time.monotonic() - began

    with closing(Analyser(source, settings, equipment, parts.of_analysis)) as analyser:
        # Where there is little doubt, rendering starts without waiting for the verdict on the whole.
        must_wait = may_copy and (analyser.has_ended or not is_plainly_shaky(analyser.course, screened))
        reason = reason_not_to_render(analyser.result, lock) if must_wait else None
        if reason is None:
            render = partial(render_stabilized, source, analyser, destination, settings, equipment, parts.of_rendering)
            rendering = _twice_if_replanned(render)
        analysis = analyser.result
    if may_copy and not must_wait:
        reason = reason_not_to_render(analysis, lock)
    if may_copy and reason is None:
        reason = reason_to_discard(analysis.scores, rendering.scores, lock)
    result = LeftAlone(reason, analysis.times_s, analysis.scores) if reason else Mended(analysis, rendering)
    return result, screening_s + analyser.seconds


def _twice_if_replanned(render: Callable[[], Rendering]) -> Rendering:
    with suppress(ReplannedError):  # not in an `except` block, whose traceback would keep the first encoder's memory
        return render()
    return render()


class _TwoPartProgress:
    """Analysis and rendering may go on side by side, and either may start again."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._analysed, self._rendered = progress, 0.0, 0.0

    def of_analysis(self, share: float | None = None) -> None:
        self._analysed = max(share or 0, self._analysed)
        self.of_rendering()

    def of_rendering(self, share: float | None = None) -> None:
        self._rendered = max(share or 0, self._rendered)
        self._progress(_ANALYSIS_SHARE * self._analysed + (1 - _ANALYSIS_SHARE) * self._rendered)
