"""Films the pairs of one steady clip or one procedural scene."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels, half_sides
from steadyreel.core.synthetic.take import Take
from steadyreel.corpus.contract import Outcome, Resources, Task
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video
from steadyreel.stages.synthesize.settings import SynthesizeSettings
from steadyreel.store.truth import write_truth

_ASPECTS = (16 / 9, 16 / 9, 16 / 9, 4 / 3, 9 / 16, 2.0)
_BACKDROP_DIAGONALS = 1.7  # larger than the frame, so that the camera has room to move
_CRF_RANGE = (12, 30)


class Synthesizer:
    def __init__(self, settings: SynthesizeSettings, resources: Resources) -> None:
        self._settings = settings
        cv2.setNumThreads(resources.threads)

    def __call__(self, task: Task) -> Outcome:
        settings = self._settings
        if task.path is None:
            files = self._film(task, task.name, ())
        else:
            files = {}
            for number, stretch in enumerate(islice(self._stretches(task.path), settings.pairs_per_clip)):
                files |= self._film(task, f"{task.name}--{number:03}", stretch)
                task.progress((number + 1) / settings.pairs_per_clip)
        return Outcome("synthesized", files=files, row={"frames": len(files) // 3 * settings.pair_frames})

    def _stretches(self, clip: Path) -> Iterator[list[Pixels]]:
        """The clip in consecutive stretches, over and over."""
        source = open_source(clip)
        size = _size(source.info.aspect, self._settings.diagonal * _BACKDROP_DIAGONALS)
        while True:
            frames = source.frames()
            while stretch := [frame.rgb(*size) for frame in islice(frames, self._settings.pair_frames)]:
                yield stretch

    def _film(self, task: Task, name: str, backdrops: Sequence[Pixels]) -> dict[str, Path]:
        settings = self._settings
        rng = np.random.default_rng([settings.seed, crc32(name.encode(errors="surrogateescape"))])
        size = _size(rng.choice(_ASPECTS), settings.diagonal)
        take = Take.random(rng, size, settings.pair_frames, backdrops=backdrops)
        names = f"unstable/{name}.mp4", f"stable/{name}.mp4", f"truth/{name}.npz"
        unstable, stable, truth = paths = [task.scratch / each for each in names]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        crf = int(rng.integers(*_CRF_RANGE))
        for path, frames in ((unstable, take.unstable_frames()), (stable, take.stable_frames())):
            write_video(path, frames, crf=crf)
            task.progress()
        write_truth(truth, take.true_transforms(), take.true_flow())
        return dict(zip(names, paths, strict=True))


def _size(aspect: float, diagonal: float) -> tuple[int, int]:
    width, height = 2 * np.round(half_sides(aspect) * diagonal / 2).astype(int)
    return int(width), int(height)
