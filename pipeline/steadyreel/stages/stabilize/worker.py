"""One actor's share of `stabilize`: a generator that is loaded once, and whole videos in order."""

import time
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.media.copy import copy_streams
from steadyreel.media.source import Source, open_source
from steadyreel.media.verify import verify
from steadyreel.scores.columns import UNTOUCHED, score_columns
from steadyreel.stages.corpus.contract import Outcome, Progress, Resources, Task
from steadyreel.stages.stabilize.analysis import Analyser, Analysis, ReplannedError
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.rendering import Rendering, render_stabilized
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.stages.stabilize.verdict import is_plainly_shaky, reason_not_to_render, reason_to_discard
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
        source, progress = open_source(task.path, settings.limits, settings.encoding), _TwoPartProgress(task.progress)
        with closing(Analyser(source, settings, self._equipment, progress.of_analysis)) as analyser:
            reason = source.info.unwarpable
            # Where the opening leaves little doubt, rendering starts without waiting for the verdict on the whole.
            if reason is None and may_copy and (analyser.has_ended or not is_plainly_shaky(analyser.course)):
                reason = reason_not_to_render(analyser.result, lock)
            if reason is None:
                rendering = self._render(source, analyser, task.scratch / "new.mp4", progress.of_rendering)
            analysis = analyser.result

        if reason is None:
            written, scores = rendering.written, score_columns(analysis.scores, rendering.scores, rendering.framing)
            if may_copy:
                reason = reason_not_to_render(analysis, lock) or reason_to_discard(
                    analysis.scores, rendering.scores, lock
                )
        if reason is not None:
            written = copy_streams(source, task.scratch / "copy", settings.encoding)
            scores = score_columns(analysis.scores, analysis.scores, UNTOUCHED)
            if written.encoder:
                reason += "; it was encoded again, unwarped, since its stream cannot be copied"
        verify(source, written, analysis.times_s)
        row = video_columns(source, len(analysis.times_s)) | scores | {"dropped_streams": list(written.dropped)}
        row |= {"analysis_s": analyser.seconds, "render_s": time.monotonic() - began - analyser.seconds}
        row["device"] = generator.device.type if (generator := self._equipment.generator) else "cpu"

        files = {f"videos/{task.name}{written.path.suffix}": written.path}
        if settings.save_motion:
            path = files[f"motion/{task.name}.parquet"] = task.scratch / "motion.parquet"
            warps = np.broadcast_to(LATTICE, analysis.warps.shape) if reason else _frame_warps(analysis)
            write_motion(path, analysis.times_s, warps)
        return Outcome("unchanged" if reason else "stabilized", reason, files, row)

    def _render(self, source: Source, analyser: Analyser, path: Path, progress: Progress) -> Rendering:
        with suppress(ReplannedError):
            return render_stabilized(source, analyser, path, self._settings, self._equipment, progress)
        return render_stabilized(source, analyser, path, self._settings, self._equipment, progress)


class _TwoPartProgress:
    """Analysis and rendering may go on side by side."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._analysed, self._rendered = progress, 0.0, 0.0

    def of_analysis(self, share: float | None = None) -> None:
        self._analysed = share or self._analysed
        self.of_rendering()

    def of_rendering(self, share: float | None = None) -> None:
        self._rendered = share or self._rendered
        self._progress(_ANALYSIS_SHARE * self._analysed + (1 - _ANALYSIS_SHARE) * self._rendered)


def _frame_warps(analysis: Analysis) -> Floats:
    pairs = zip(analysis.bars, analysis.warps, strict=True)
    return np.concatenate([bars.frame_warps(warp[None]).astype(np.float32) for bars, warp in pairs])
