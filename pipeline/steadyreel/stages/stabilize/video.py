"""One open video, with all that the steps of its flow need."""

from collections.abc import Generator
from contextlib import closing

from steadyreel.core.mesh import Region
from steadyreel.core.planes import FrameFormat
from steadyreel.core.warp import PlaneWarper
from steadyreel.corpus.contract import Progress
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source
from steadyreel.scores.meter import Meter
from steadyreel.stages.stabilize.frames import FrameStore, held_frames
from steadyreel.stages.stabilize.preview import Preview, previews
from steadyreel.stages.stabilize.settings import StabilizeSettings

_PREFETCH_FRAMES = 4


class Video:
    def __init__(
        self, source: Source, settings: StabilizeSettings, warp_planes: PlaneWarper, threads: int, progress: Progress
    ) -> None:
        info = source.info
        self.source, self.settings, self.warp_planes, self.threads = source, settings, warp_planes, threads
        self._progress = progress
        self.prefetch_frames = _PREFETCH_FRAMES if threads > 1 else 0
        self.frames = FrameStore(source, held_frames(info, settings), threads, progress)
        black = 0 if info.full_range else 16 << (info.bit_depth - 8)
        self.format = FrameFormat(info.aspect, float(info.frame_rate), info.bit_depth, black, info.chroma_offset)

    def previews(self, meter: Meter) -> Generator[Preview]:
        """Every frame from the start, each scored on its way."""
        processing = self.settings.processing
        ignored = tuple(_stored(region, self.source.info) for region in processing.ignore)
        with closing(iter(self.frames)) as frames:
            for preview in previews(
                frames, self.format, ignored, processing.graphics == "keep", self.settings.path.online
            ):
                meter.add_scenery(preview.scenery, preview.frame.time_s, preview.tracks)
                yield preview

    def report(self, frames_done: int) -> None:
        self._progress(self.source.info.share_of(frames_done))

    def close(self) -> None:
        self.frames.close()


def _stored(shown: Region, info: VideoInfo) -> Region:
    """A region of the video as a player shows it, in the frames as they are stored."""
    left, top, right, bottom = shown
    for _ in range(info.quarter_turns):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return (1 - right, top, 1 - left, bottom) if info.mirrored else (left, top, right, bottom)
