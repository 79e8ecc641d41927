"""One actor's share of `stabilize`: a generator that is loaded once, and whole videos in order."""

import time
from typing import Any

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.media.copy import copy_streams
from steadyreel.media.source import open_source
from steadyreel.media.verify import verify
from steadyreel.scores.columns import UNTOUCHED, score_columns
from steadyreel.stages.corpus.contract import Outcome, Progress, Resources, Task
from steadyreel.stages.stabilize.analysis import Analysis, analyse
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.rendering import render_stabilized
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.stages.stabilize.verdict import reason_not_to_render, reason_to_discard
from steadyreel.stages.stabilize.weights import Weights
from steadyreel.stages.video_columns import video_columns
from steadyreel.store.metrics_motion import write_motion

_ANALYSIS_SHARE = 0.3  # of a video's time, for the progress bar


class StabilizeWorker:
    def __init__(self, settings: StabilizeSettings, weights: Weights | None, resources: Resources) -> None:
        cv2.setNumThreads(resources.threads)
        self._settings, self._equipment = settings, Equipment.set_up(weights, resources.device, resources.threads)
        self._blas = ThreadpoolController().select(user_api="blas")

    def __call__(self, task: Task) -> Outcome:
        # The matrices are small: more threads would only spin, and round differently for each number of workers.
        with self._blas.limit(limits=1):
            return self._stabilize(task)

    def _stabilize(self, task: Task) -> Outcome:
        assert task.path is not None
        settings, began = self._settings, time.monotonic()
        lock, may_copy = settings.path.lock, settings.render == "auto"
        source = open_source(task.path, settings.limits, settings.encoding)
        analysis = analyse(source, settings, self._equipment, _part(task.progress, 0, _ANALYSIS_SHARE))
        reason = source.info.unwarpable or (reason_not_to_render(analysis, lock) if may_copy else None)
        analysed = time.monotonic()
        row: dict[str, Any] = video_columns(source, len(analysis.times_s)) | {"analysis_s": analysed - began}

        if reason is None:
            progress = _part(task.progress, _ANALYSIS_SHARE, 1)
            rendering = render_stabilized(
                source, analysis, task.scratch / "new.mp4", settings, self._equipment, progress
            )
            written, scores = rendering.written, score_columns(analysis.scores, rendering.scores, rendering.framing)
            reason = reason_to_discard(analysis.scores, rendering.scores, lock) if may_copy else None
        if reason is not None:
            written = copy_streams(source, task.scratch / "copy", settings.encoding)
            scores = score_columns(analysis.scores, analysis.scores, UNTOUCHED)
            if written.encoder:
                reason += "; it was encoded again, unwarped, since its stream cannot be copied"
        verify(source, written, analysis.times_s)
        row |= scores | {"render_s": time.monotonic() - analysed, "dropped_streams": list(written.dropped)}
        row["device"] = generator.device.type if (generator := self._equipment.generator) else "cpu"

        files = {f"videos/{task.name}{written.path.suffix}": written.path}
        if settings.save_motion:
            path = files[f"motion/{task.name}.parquet"] = task.scratch / "motion.parquet"
            warps = np.broadcast_to(LATTICE, analysis.warps.shape) if reason else _frame_warps(analysis)
            write_motion(path, analysis.times_s, warps)
        return Outcome("unchanged" if reason else "stabilized", reason, files, row)


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda share=None: progress(None if share is None else start + share * (end - start))


def _frame_warps(analysis: Analysis) -> Floats:
    pairs = zip(analysis.bars, analysis.warps, strict=True)
    return np.concatenate([bars.frame_warps(warp[None]).astype(np.float32) for bars, warp in pairs])
