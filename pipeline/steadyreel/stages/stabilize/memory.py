"""The most memory that a worker takes over one video. `python -m benchmarks.memory` sets these beside measurements."""

from functools import partial

from steadyreel.corpus.contract import Resources
from steadyreel.media.info import VideoInfo
from steadyreel.stages.stabilize.frames import held_bytes
from steadyreel.stages.stabilize.settings import StabilizeSettings


def affordable_threads(info: VideoInfo, settings: StabilizeSettings, resources: Resources) -> int:
    return resources.affordable_threads(partial(peak_bytes, info, settings))


def peak_bytes(info: VideoInfo, settings: StabilizeSettings, threads: int) -> int:
    return 550_000_000 + held_bytes(info, settings) + (90 + 8 * threads) * info.frame_bytes


def scoring_bytes(infos: list[VideoInfo], threads: int) -> int:
    """The peak of `evaluate`, which decodes a video and its original side by side."""
    return 300_000_000 + sum((20 + 2 * threads) * info.frame_bytes for info in infos)
