"""Scores one video, and its original if it has one, decoding each once."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath

import cv2

from steadyreel.core.mesh import Pixels
from steadyreel.core.thumbnail import thumbnail
from steadyreel.corpus.contract import Outcome, Resources, Task
from steadyreel.errors import RejectedError
from steadyreel.media.columns import video_columns
from steadyreel.media.frame import Frame
from steadyreel.media.in_step import has_same_frames, in_step
from steadyreel.media.info import VideoInfo
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import Source, open_source
from steadyreel.scores.columns import score_columns
from steadyreel.scores.framing import FramingMeter, FramingScores
from steadyreel.scores.meter import Meter
from steadyreel.stages.evaluate.pairing import ORIGINAL
from steadyreel.stages.evaluate.settings import EvaluateSettings
from steadyreel.stages.stabilize.memory import scoring_bytes

_CPU_CODECS = EncodeSettings(hardware_codecs="off")  # the stage reserves no GPU


class Evaluator:
    def __init__(self, settings: EvaluateSettings, resources: Resources) -> None:
        self._settings, self._resources = settings, resources
        cv2.setNumThreads(1)  # thumbnails are too small to share out

    def __call__(self, task: Task) -> Outcome:
        assert task.path
        scores, why_alone = self._settings.scores, task.details.why_alone
        opened = partial(open_source, limits=self._settings.limits, settings=_CPU_CODECS, progress=task.progress)
        video = opened(task.path)
        with _blaming_the_original():
            original = opened(task.companions[ORIGINAL]) if ORIGINAL in task.companions else None
        infos = [source.info for source in (video, original) if source]
        threads = self._resources.affordable_threads(partial(scoring_bytes, infos), task.spare_threads)
        after = Meter(scores, video.info.aspect)
        frames = _metered(video, after, threads, task)
        if original:
            before = Meter(scores, original.info.aspect)
            originals = _blamed(_metered(original, before, threads, task))
            framing, aspects = FramingMeter(scores), (original.info.upright_aspect, video.info.upright_aspect)
            by_order = has_same_frames(video.info, original.info)
            for number, (frame, its_original) in enumerate(in_step(frames, originals, by_order)):
                if its_original and framing.wants(number):
                    framing.add(_upright(its_original, original.info), _upright(frame, video.info), aspects)
            deque(originals, maxlen=0)
            steadiness = after.result()
            columns = score_columns(before.result(), steadiness, framing.result())
        else:
            deque(frames, maxlen=0)
            steadiness = after.result()
            columns = score_columns(None, steadiness, FramingScores(0.0, reason=why_alone) if why_alone else None)

        columns |= video_columns(video, steadiness.frames)
        columns |= {"original": task.details.original, "category": PurePosixPath(task.name).parent.name or None}
        return Outcome("scored", why_alone or steadiness.unmeasured.get("shake"), row=columns)


def _metered(source: Source, meter: Meter, threads: int, task: Task) -> Iterator[Frame]:
    for number, frame in enumerate(source.frames(threads)):
        meter.add(thumbnail(frame.planes[0], source.info.bit_depth), frame.time_s)
        task.progress(source.info.share_of(number))
        yield frame


def _upright(frame: Frame, info: VideoInfo) -> Pixels:
    """Some stabilizers turn the pixels and drop the rotation tag."""
    return info.upright(thumbnail(frame.planes[0], info.bit_depth)).copy()


@contextmanager
def _blaming_the_original() -> Iterator[None]:
    try:
        yield
    except RejectedError as error:
        raise RejectedError(f"its original cannot be read: {error}", error.code) from None


def _blamed(frames: Iterator[Frame]) -> Iterator[Frame]:
    with _blaming_the_original():
        yield from frames
