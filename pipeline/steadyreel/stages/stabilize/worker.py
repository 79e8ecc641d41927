"""One actor's share of `stabilize`: a generator that is loaded once, and whole videos in order."""

import time

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.corpus.contract import Outcome, Resources, Task
from steadyreel.media.columns import video_columns
from steadyreel.media.copy import copy_streams
from steadyreel.media.source import open_source
from steadyreel.media.verify import verify
from steadyreel.scores.columns import UNTOUCHED, score_columns
from steadyreel.stages.stabilize.analysis import Analysis
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.profile import Profile
from steadyreel.stages.stabilize.treatment import Mended, treat
from steadyreel.store.metrics_motion import write_motion


class StabilizeWorker:
    def __init__(self, profile: Profile, resources: Resources) -> None:
        cv2.setNumThreads(max(1, resources.threads // 4))  # the codecs and the overlapping steps take the rest
        self._settings, self._equipment = (
            profile.settings,
            Equipment.set_up(profile.weights, resources.device, resources.threads),
        )
        self._blas = ThreadpoolController().select(user_api="blas")

    def __call__(self, task: Task) -> Outcome:
        # The matrices are small: more threads would only spin, and round differently for each number of workers.
        with self._blas.limit(limits=1):
            return self._stabilize(task)

    def _stabilize(self, task: Task) -> Outcome:
        assert task.path is not None
        settings, began = self._settings, time.monotonic()
        source = open_source(task.path, settings.limits, settings.encoding)
        result, analysis_s = treat(source, task.scratch / "new.mp4", settings, self._equipment, task.progress)
        if isinstance(result, Mended):
            analysis, rendering = result.analysis, result.rendering
            times_s, written, reason = analysis.times_s, rendering.written, None
            scores = score_columns(analysis.scores, rendering.scores, rendering.framing)
        else:
            times_s, reason = result.times_s, result.reason
            written = copy_streams(source, task.scratch / "copy", settings.encoding)
            scores = score_columns(result.scores, result.scores, UNTOUCHED)
            if written.encoder:
                reason += "; it was encoded again, unwarped, since its stream cannot be copied"
        verify(source, written, times_s)
        row = video_columns(source, len(times_s)) | scores | {"dropped_streams": list(written.dropped)}
        row |= {"analysis_s": analysis_s, "render_s": time.monotonic() - began - analysis_s}
        row["device"] = generator.device.type if (generator := self._equipment.generator) else "cpu"

        files = {f"videos/{task.name}{written.path.suffix}": written.path}
        if settings.save_motion:
            path = files[f"motion/{task.name}.parquet"] = task.scratch / "motion.parquet"
            warps = np.broadcast_to(LATTICE, (len(times_s), *LATTICE.shape)) if reason else _frame_warps(analysis)
            write_motion(path, times_s, warps)
        return Outcome("unchanged" if reason else "stabilized", reason, files, row)


def _frame_warps(analysis: Analysis) -> Floats:
    pairs = zip(analysis.bars, analysis.warps, strict=True)
    return np.concatenate([bars.frame_warps(warp[None]).astype(np.float32) for bars, warp in pairs])
