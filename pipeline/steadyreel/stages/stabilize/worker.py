"""One worker of `stabilize`. It loads a generator once, and takes each video through the flow."""

import time
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import cv2
from threadpoolctl import ThreadpoolController

from steadyreel.core.warp import PlaneWarper, warp_planes
from steadyreel.corpus.contract import Outcome, Resources, Task
from steadyreel.media.source import open_source
from steadyreel.stages.stabilize.flow import stabilize_video
from steadyreel.stages.stabilize.memory import peak_bytes
from steadyreel.stages.stabilize.profile import Profile, Weights
from steadyreel.stages.stabilize.video import Video

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator


class StabilizeWorker:
    def __init__(self, profile: Profile, resources: Resources) -> None:
        cv2.setNumThreads(max(1, resources.threads // 4))  # the codecs and the overlapping steps take the rest
        self._profile, self._resources = profile, resources
        self._loaded = cache(self._load)  # a rule may name other weights
        self._loaded(profile.weights)
        self._blas = ThreadpoolController().select(user_api="blas")

    def __call__(self, task: Task) -> Outcome:
        assert task.path is not None
        profile, began = task.settings or self._profile, time.monotonic()
        settings, (generator, warper) = profile.settings, self._loaded(profile.weights)
        if self._resources.device != "cuda":  # a worker that reserved no GPU uses none, for codecs either
            settings = replace(settings, encoding=replace(settings.encoding, hardware_codecs="off"))
        source = open_source(task.path, settings.limits, settings.encoding, progress=task.progress)
        threads = self._resources.affordable_threads(partial(peak_bytes, source.info, settings), task.spare_threads)
        video = Video(source, settings, warper, threads, task.progress)
        # The matrices are small: more threads would only spin, and round differently for each number of workers.
        with self._blas.limit(limits=1), closing(video):
            outcome = stabilize_video(task, video, generator)
        device = generator.device.type if generator else "cpu"
        render_s = time.monotonic() - began - outcome.row["analysis_s"]
        return replace(outcome, row={**outcome.row, "device": device, "render_s": render_s})

    def _load(self, weights: Weights | None) -> tuple["Generator | None", PlaneWarper]:
        if weights is None:
            return None, warp_planes
        import torch

        from steadyreel.model.gpu.warp import DeviceWarp

        generator = weights.load(self._resources.device)
        # Sums split among threads round differently, and the compact generator's are too small to gain from it.
        torch.set_num_threads(1 if generator.recipe == "compact" else self._resources.threads)
        return generator, DeviceWarp(generator.device) if generator.device.type == "cuda" else warp_planes
