"""Turns one pair of videos into one table of frames."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from steadyreel.corpus.contract import Outcome, Progress, Resources, Task
from steadyreel.errors import RejectedError
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from steadyreel.model.data.frames import encoded, frames_table, frames_writer
from steadyreel.store.names import storable
from steadyreel.store.truth import read_truth

_RATE_TOLERANCE = 0.05


def file_of(pair: str) -> str:
    return f"pairs/{pair}.parquet"


@dataclass(frozen=True)
class _Video:
    jpegs: list[bytes]
    times_s: list[float]
    aspect: float
    rate: float


class Extractor:
    def __init__(self, resources: Resources) -> None:
        cv2.setNumThreads(resources.threads)
        self._threads = resources.threads

    def __call__(self, task: Task) -> Outcome:
        assert task.path is not None
        unstable = self._read(task.path, "unstable", task.progress)
        stable = self._read(task.companions["stable"], "stable", task.progress)
        if abs(stable.rate / unstable.rate - 1) > _RATE_TOLERANCE:
            raise RejectedError(
                f"the two videos' frames do not correspond: {unstable.rate:.4g} and {stable.rate:.4g} a second"
            )
        count = min(len(unstable.jpegs), len(stable.jpegs))
        truth = read_truth(task.companions["truth"], count) if "truth" in task.companions else ()
        remark = ""
        if len(unstable.jpegs) != len(stable.jpegs):
            remark = f"{len(unstable.jpegs)} unstable and {len(stable.jpegs)} stable frames; the first {count} are kept"
        columns = (unstable.times_s[:count], unstable.jpegs[:count], stable.jpegs[:count])
        with frames_writer(str(task.scratch / "frames.parquet")) as writer:
            writer.write_table(frames_table(storable(task.name), unstable.aspect, *columns, *truth))
            writer.add_key_value_metadata({"origin": task.details, "remark": remark})
        files = {file_of(task.name): task.scratch / "frames.parquet"}
        return Outcome("trimmed" if remark else "extracted", remark or None, files, {"frames": count})

    def _read(self, path: Path, side: str, progress: Progress) -> _Video:
        jpegs, times_s = [], []
        try:
            source = open_source(path, settings=EncodeSettings(hardware_codecs="off"), progress=progress)
            for frame in source.frames(self._threads):
                jpegs.append(encoded(np.ascontiguousarray(source.info.upright(frame.rgb()))))
                times_s.append(frame.time_s)
                progress()
        except RejectedError as error:
            raise RejectedError(f"the {side} video: {error}", error.code) from error
        aspect = source.info.upright_aspect
        return _Video(jpegs, [time_s - times_s[0] for time_s in times_s], aspect, float(source.info.frame_rate))
