"""One video's way through `stabilize`."""

import time
from contextlib import closing
from typing import Any

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.core.motion import BATCH_FRAMES
from steadyreel.core.streams import prefetch
from steadyreel.corpus.contract import Outcome, Task
from steadyreel.media.columns import output_columns, video_columns
from steadyreel.media.copy import copy_streams
from steadyreel.media.output import Written
from steadyreel.media.verify import verify
from steadyreel.scores.columns import UNTOUCHED, score_columns
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.decide import Verdict, check, decide, screen
from steadyreel.stages.stabilize.generator_pass import GeneratorLike
from steadyreel.stages.stabilize.measure import measure
from steadyreel.stages.stabilize.plan import plan
from steadyreel.stages.stabilize.render import render
from steadyreel.stages.stabilize.shake_log import ShakeLog
from steadyreel.stages.stabilize.video import Video
from steadyreel.store.metrics_motion import write_motion


def stabilize_video(task: Task, video: Video, generator: GeneratorLike | None) -> Outcome:
    """Screen, measure, plan, decide, render, check, publish.

    Measuring and planning are streams that run a few seconds ahead of rendering, so most videos are decoded once.
    """
    settings, format, began = video.settings, video.format, time.monotonic()

    screening = screen(video)
    screening_s = time.monotonic() - began
    if screening.verdict:
        return _publish_copy(task, video, screening.verdict, screening.scores, screening.times_s, screening_s)

    before, log = Meter(settings.scoring, format.aspect), ShakeLog(format.aspect, settings.save_motion)
    with closing(prefetch(video.previews(before), 2 * video.prefetch_frames)) as previews:
        measured = measure(previews, format, settings.path, generator, BATCH_FRAMES)
        with closing(prefetch(plan(measured, format, settings.path), video.prefetch_frames)) as planned:
            decision = decide(video, log.recording(planned), log, screening.scores, before)
            if isinstance(decision, Verdict):
                return _publish_copy(task, video, decision, before.result(), log.times_s, screening_s + log.seconds)

            rendering = render(video, decision, task.scratch / "new.mp4")

    scores, analysis_s = before.result(), screening_s + log.seconds
    if verdict := check(video, log, scores, rendering.scores):
        return _publish_copy(task, video, verdict, scores, log.times_s, analysis_s)

    columns = score_columns(scores, rendering.scores, rendering.framing) | log.columns | {"analysis_s": analysis_s}
    return _publish(task, video, rendering.written, log.times_s, np.array(log.warps), columns)


def _publish_copy(
    task: Task, video: Video, verdict: Verdict, scores: Steadiness, times_s: list[float], analysis_s: float
) -> Outcome:
    video.close()
    written = copy_streams(video.source, task.scratch / "copy", video.settings.encoding, video.threads)
    if written.why_encoded:
        encoded = f"it was encoded again, unwarped, since {written.why_encoded}"
        verdict = verdict._replace(reason=f"{verdict.reason}; {encoded}")
    columns = score_columns(scores, scores, UNTOUCHED) | {"filled": 0.0, "graphics": 0.0, "analysis_s": analysis_s}
    warps = np.broadcast_to(LATTICE, (len(times_s), *LATTICE.shape))
    return _publish(task, video, written, times_s, warps, columns, verdict)


def _publish(
    task: Task,
    video: Video,
    written: Written,
    times_s: list[float],
    warps: Floats,
    columns: dict[str, Any],
    verdict: Verdict | None = None,
) -> Outcome:
    """Verifies the output, and hands it to the engine with its row."""
    verify(video.source, written, times_s)
    row = video_columns(video.source, len(times_s)) | output_columns(written) | columns
    files = {f"videos/{task.name}{written.path.suffix}": written.path}
    if video.settings.save_motion:
        path = files[f"motion/{task.name}.parquet"] = task.scratch / "motion.parquet"
        write_motion(path, np.array(times_s), warps)
    if verdict:
        return Outcome("unchanged", verdict.reason, files, row, verdict.code)
    return Outcome("stabilized", None, files, row)
