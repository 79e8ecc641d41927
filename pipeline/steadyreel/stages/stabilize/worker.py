"""One worker of `stabilize`. It loads a generator once, and takes each video through the flow."""

import time
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, whose threads can be limited only once it is loaded)
from threadpoolctl import ThreadpoolController

from steadyreel.core.warp import PlaneWarper, warp_planes
from steadyreel.corpus.contract import Outcome, Resources, Task
from steadyreel.media.hardware import HardwareError
from steadyreel.media.source import open_source
from steadyreel.media.verify import VerificationError
from steadyreel.stages.stabilize.flow import stabilize_video
from steadyreel.stages.stabilize.generator_pass import GeneratorLike, LazyCompactGenerator
from steadyreel.stages.stabilize.memory import peak_bytes
from steadyreel.stages.stabilize.profile import Profile, Weights
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.stages.stabilize.video import Video

if TYPE_CHECKING:  # the tracker needs no torch
    from steadyreel.model.contract import Generator
    from steadyreel.model.gpu.self_check import SelfCheck

_NVENC_FAULTS_TO_STOP = 3  # in a row: each costs the work that was done on its video


class _Parts(NamedTuple):
    generator: GeneratorLike | None
    warper: PlaneWarper = warp_planes
    device: str = "cpu"  # the generator's


class StabilizeWorker:
    def __init__(self, profile: Profile, resources: Resources, demands_gpu: bool) -> None:
        """`demands_gpu`: a part that fails its check on the GPU is an error, where it would be replaced."""
        cv2.setNumThreads(max(1, resources.threads // 4))  # the codecs and the overlapping steps take the rest
        self._profile, self._resources = profile, resources
        self._self_check: SelfCheck | None = None
        if resources.device == "cuda":
            from steadyreel.model.gpu import self_check

            self._self_check = self_check.SelfCheck(resources.device, demands_gpu)
        self._nvenc_faults = 0
        self._loaded = cache(self._load)  # a rule may name other weights
        self._loaded(profile.weights)
        self._blas = ThreadpoolController().select(user_api="blas")

    def __call__(self, task: Task) -> Outcome:
        profile, began = task.settings or self._profile, time.monotonic()
        outcome = self._on_the_best_codecs(task, profile)
        device = self._loaded(profile.weights).device
        row = {**outcome.row, "device": device, "render_s": time.monotonic() - began - outcome.row["analysis_s"]}
        fallbacks = self._self_check.fallbacks if self._self_check else []
        return replace(outcome, row=row, warnings=[*fallbacks, *outcome.warnings])

    def _on_the_best_codecs(self, task: Task, profile: Profile) -> Outcome:
        """A worker that reserved no GPU uses none. A video cannot change its encoder half way, so it starts again."""
        encoding = profile.settings.encoding
        on_cpu = replace(profile.settings, encoding=replace(encoding, hardware_codecs="off"))
        has_hardware = self._resources.device == "cuda" and self._nvenc_faults < _NVENC_FAULTS_TO_STOP
        if not has_hardware or encoding.hardware_codecs == "off":
            return self._stabilize(task, on_cpu, profile.weights)
        try:
            outcome = self._stabilize(task, profile.settings, profile.weights)
        except (HardwareError, VerificationError) as error:
            warning = f"videos on which NVENC or NVDEC failed were done again without them: {error}"
        else:
            if outcome.status == "stabilized":
                self._nvenc_faults = 0
            return outcome
        outcome = self._stabilize(task, on_cpu, profile.weights)
        self._nvenc_faults += 1
        return replace(outcome, warnings=[warning])

    def _stabilize(self, task: Task, settings: StabilizeSettings, weights: Weights | None) -> Outcome:
        assert task.path is not None
        generator, warper, _ = self._loaded(weights)
        source = open_source(task.path, settings.limits, settings.encoding, progress=task.progress)
        threads = self._resources.affordable_threads(partial(peak_bytes, source.info, settings), task.spare_threads)
        video = Video(source, settings, warper, threads, task.progress)
        # The matrices are small: more threads would only spin, and round differently for each number of workers.
        with self._blas.limit(limits=1), closing(video):
            return stabilize_video(task, video, generator)

    def _load(self, weights: Weights | None) -> _Parts:
        if weights is None:
            return _Parts(None)
        if self._self_check:
            generator, warper = self._self_check.generator_and_warper(self._on_cpu(weights))
            return _Parts(generator, warper, generator.device.type)
        load = partial(self._on_cpu, weights)
        return _Parts(LazyCompactGenerator(load) if weights.hash == Weights.find(None).hash else load())

    def _on_cpu(self, weights: Weights) -> "Generator":
        import torch

        generator = weights.load("cpu")
        # Sums split among threads round differently, and the compact generator's are too small to gain from it.
        torch.set_num_threads(1 if generator.recipe == "compact" else self._resources.threads)
        return generator
