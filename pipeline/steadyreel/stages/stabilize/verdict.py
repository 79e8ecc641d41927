"""Whether a video is better left as it is. A reason is given if so."""

import numpy as np

from steadyreel.core.motion import Motion
from steadyreel.core.path.residual_shake import HALF_DIAGONAL_PX, expected_shake
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.analysis import Analysis
from steadyreel.stages.stabilize.course import Course

_STEADY_SHAKE = 0.3  # hard to see, and not worth a crop and a second generation of compression
_STEADY_WORST_SECOND = 1.0  # a long calm must not hide one bad moment
_WORTHWHILE_SHARE = 0.9
_STILL_PX, _MOVING_PX = 0.1, 2.0


def reason_by_scores(scores: Steadiness) -> str | None:
    if not scores.is_sure or scores.shake is None:
        return None
    return _reason_by_shake(scores.shake, _worst_second(scores))


def is_plainly_shaky(opening: Course, screened: Steadiness) -> bool:
    """Whether what has been seen so far makes it unlikely that the whole will give a reason."""
    motion = opening.motion
    shake = expected_shake(motion, opening.times_s, opening.aspect)
    has_bad_second = screened.is_sure and _worst_second(screened) >= _STEADY_WORST_SECOND
    return (has_bad_second or shake.sum() > 2 * _STEADY_SHAKE * len(shake)) and not _only_scrolls(motion)


def reason_not_to_render(analysis: Analysis, lock: bool) -> str | None:
    """Where the scores are unsure, the measured motion decides."""
    motion, times_s, scores = analysis.motion, analysis.times_s, analysis.scores
    measured = expected_shake(motion, times_s, analysis.aspect)
    if not measured.any():
        return "steady already: no motion can be seen in it" if len(measured) else "too short to shake"
    if lock:  # the user wants even smooth motion gone
        return None
    if _only_scrolls(motion):
        return "steady already: it only scrolls or slides between holds, as a screen recording does"
    seconds = (times_s[1:-1] - times_s[0]).astype(int)
    worst = (np.bincount(seconds, measured) / np.maximum(np.bincount(seconds), 1)).max()
    if reason := reason_by_scores(scores) if scores.is_sure else _reason_by_shake(measured.mean(), worst):
        return reason
    if expected_shake(motion, times_s, analysis.aspect, analysis.warps).sum() > _WORTHWHILE_SHARE * measured.sum():
        return "it would be no steadier within the crop limit: a lower --min-crop may help"
    return None


def reason_to_discard(before: Steadiness, after: Steadiness, lock: bool) -> str | None:
    if before.shake is None or after.shake is None or not (before.is_sure and after.is_sure):
        return None
    if after.shake >= max(before.shake, _STEADY_SHAKE * lock):
        return f"no steadier after correction: its shake went from {before.shake:.2f} to {after.shake:.2f}"
    return None


def _reason_by_shake(shake: float, worst_second: float) -> str | None:
    is_steady = shake < _STEADY_SHAKE and worst_second < _STEADY_WORST_SECOND
    return f"steady already: its shake is {shake:.2f}" if is_steady else None


def _worst_second(scores: Steadiness) -> float:
    return max((each for each in scores.timeline or [] if each is not None), default=0)


def _only_scrolls(motion: Motion) -> bool:
    """Often dead still, and otherwise moving along one axis with seldom a turn back. No hand does that."""
    steps_px = np.median(motion.flow[1:, 2::2, 2::2], axis=(1, 2)) * HALF_DIAGONAL_PX
    across, along = np.sort(np.abs(steps_px), axis=1).T
    moving = along > _MOVING_PX
    if not moving.any() or np.mean(along < _STILL_PX) < 1 / 3:
        return False
    turns_back = (steps_px[moving][1:] * steps_px[moving][:-1]).sum(axis=1) < 0
    return bool(np.mean(across[moving] < 0.1 * along[moving]) > 0.7 and turns_back.sum() < 0.2 * moving.sum())
