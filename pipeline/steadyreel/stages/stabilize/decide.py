"""Whether a video is better left as it is: asked before measuring, before rendering and after it."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from itertools import chain
from typing import NamedTuple

import numpy as np

from steadyreel.errors import ReasonCode
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.measure import MeasuredFrame
from steadyreel.stages.stabilize.shake_log import ShakeLog
from steadyreel.stages.stabilize.video import Video

_STEADY_SHAKE = 0.3  # hard to see, and not worth a second generation of compression
_STEADY_WORST_SECOND = 1.0  # a long calm must not hide one bad moment
_WORTHWHILE_SHARE = 0.9
_STILL_PX, _MOVING_PX = 0.1, 2.0
_FIRST_LOOK_FRAMES, _FIRST_LOOK_S = 8, 0.25


class Verdict(NamedTuple):
    """Why a video stays unchanged."""

    code: ReasonCode
    reason: str


class Screening(NamedTuple):
    """Of the frames that were read, which are all of them if there is a verdict."""

    verdict: Verdict | None
    times_s: list[float]
    scores: Steadiness


def screen(video: Video) -> Screening:
    """Only scores the video, which is all that a steady one needs. It stops as soon as there is shake or doubt."""
    settings, unwarpable = video.settings, video.source.info.unwarpable
    forced = Verdict(ReasonCode.UNWARPABLE, unwarpable) if unwarpable else None
    if settings.render == "never":
        forced = Verdict(ReasonCode.RENDER_NEVER, "rendering is turned off for it (--render never)")
    if not forced and (settings.render == "always" or settings.path.lock):
        return Screening(None, [], Steadiness(frames=0))
    next_look = max(_FIRST_LOOK_FRAMES, round(_FIRST_LOOK_S * video.format.fps))
    meter, times_s = Meter(settings.scoring, video.format.aspect), []
    with closing(video.previews(meter)) as previews:
        for preview in previews:
            times_s.append(preview.frame.time_s)
            video.report(len(times_s))
            if len(times_s) == next_look and not forced:
                next_look *= 2
                so_far = deepcopy(meter).result()  # on a copy, since a result ends the meter's open windows
                if not _steady_by_scores(so_far):
                    return Screening(None, times_s, so_far)
    scores = meter.result()
    return Screening(forced or _steady_by_scores(scores), times_s, scores)


def decide(
    video: Video, plans: Iterator[MeasuredFrame], log: ShakeLog, screened: Steadiness, meter: Meter
) -> Verdict | Iterator[MeasuredFrame]:
    """Reads plans until the camera has plainly shaken, and gives them all back; or to the end, for a verdict."""
    if video.settings.render == "always":
        return plans
    has_bad_second = screened.is_sure and _worst_second(screened) >= _STEADY_WORST_SECOND
    read, next_look = deque[MeasuredFrame](), _FIRST_LOOK_FRAMES
    for planned in plans:
        read.append(planned)
        if len(read) == next_look:
            next_look *= 2
            if (has_bad_second or log.before.mean() > 2 * _STEADY_SHAKE) and not _only_scrolls(log):
                break
    else:
        if verdict := _verdict_on_motion(log, meter.result(), video.settings.path.lock):
            return verdict
    return chain((read.popleft() for _ in range(len(read))), plans)


def check(video: Video, log: ShakeLog, before: Steadiness, after: Steadiness) -> Verdict | None:
    """The verdict on the whole video, now that all of it has been measured and rendered."""
    lock = video.settings.path.lock
    if video.settings.render == "always":
        return None
    if verdict := _verdict_on_motion(log, before, lock):
        return verdict
    if before.shake is None or after.shake is None or not (before.is_sure and after.is_sure):
        return None
    if after.shake < max(before.shake, _STEADY_SHAKE * lock):
        return None
    change = f"its shake went from {before.shake:.2f} to {after.shake:.2f}"
    return Verdict(ReasonCode.NO_STEADIER, f"no steadier after correction: {change}")


def _verdict_on_motion(log: ShakeLog, scores: Steadiness, lock: bool) -> Verdict | None:
    """Where the scores are unsure, the measured motion decides."""
    shake = log.before
    if not len(shake):
        return Verdict(ReasonCode.TOO_SHORT, "too short to shake")
    if log.collage_frames > len(shake) / 2 and shake.mean() < _STEADY_SHAKE:
        return Verdict(ReasonCode.COLLAGE, "it is a collage of moving pictures, which no one warp suits")
    if not shake.any():
        return Verdict(ReasonCode.STEADY, "steady already: no motion can be seen in it")
    if lock:  # the user wants even smooth motion gone
        return None
    if _only_scrolls(log):
        scrolls = "steady already: it only scrolls or slides between holds, as a screen recording does"
        return Verdict(ReasonCode.SCROLLING, scrolls)
    seconds = np.subtract(log.times_s[1:-1], log.times_s[0]).astype(int)
    worst = (np.bincount(seconds, shake) / np.maximum(np.bincount(seconds), 1)).max()
    if verdict := _steady_by_scores(scores) if scores.is_sure else _steady_by_shake(float(shake.mean()), worst):
        return verdict
    if log.after.sum() > _WORTHWHILE_SHARE * shake.sum():
        limited = "it would be no steadier within the crop limit: a lower --min-crop may help"
        return Verdict(ReasonCode.NO_STEADIER, limited)
    return None


def _steady_by_scores(scores: Steadiness) -> Verdict | None:
    if not scores.is_sure or scores.shake is None:
        return None
    return _steady_by_shake(scores.shake, _worst_second(scores))


def _steady_by_shake(shake: float, worst_second: float) -> Verdict | None:
    is_steady = shake < _STEADY_SHAKE and worst_second < _STEADY_WORST_SECOND
    return Verdict(ReasonCode.STEADY, f"steady already: its shake is {shake:.2f}") if is_steady else None


def _worst_second(scores: Steadiness) -> float:
    return max((each for each in scores.timeline or [] if each is not None), default=0)


def _only_scrolls(log: ShakeLog) -> bool:
    """Often dead still, and otherwise moving along one axis with seldom a turn back. No hand does that."""
    steps_px = log.steps_px
    across, along = np.sort(np.abs(steps_px), axis=1).T
    moving = along > _MOVING_PX
    if not moving.any() or np.mean(along < _STILL_PX) < 1 / 3:
        return False
    turns_back = (steps_px[moving][1:] * steps_px[moving][:-1]).sum(axis=1) < 0
    return bool(np.mean(across[moving] < 0.1 * along[moving]) > 0.7 and turns_back.sum() < 0.2 * moving.sum())
