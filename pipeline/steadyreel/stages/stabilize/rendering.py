"""Warps each frame into the encoder's own planes, and scores what comes out."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steadyreel.core.bars import NO_BARS, Bars
from steadyreel.core.mesh import Floats
from steadyreel.core.thumbnail import thumbnail
from steadyreel.core.warp import Interpolation, PlaneWarper
from steadyreel.corpus.contract import Progress
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.output import Written
from steadyreel.media.render import render
from steadyreel.media.source import Source
from steadyreel.scores.framing import FramingMeter, FramingScores
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.analysis import Analyser
from steadyreel.stages.stabilize.equipment import Equipment
from steadyreel.stages.stabilize.overlap import ahead
from steadyreel.stages.stabilize.settings import StabilizeSettings

_FRAMES_AHEAD = 4


@dataclass(frozen=True)
class Rendering:
    written: Written
    scores: Steadiness
    framing: FramingScores


def render_stabilized(
    source: Source,
    analyser: Analyser,
    path: Path,
    settings: StabilizeSettings,
    equipment: Equipment,
    progress: Progress,
) -> Rendering:
    info, threads, interpolation = source.info, equipment.threads, settings.following.interpolation
    coming = analyser.cues()
    meter, framing = Meter(settings.scoring, info.aspect), FramingMeter(settings.scoring, analyser.course.aspect)

    def warped_frames() -> Generator[Frame]:
        with closing(ahead(coming, _FRAMES_AHEAD * (threads > 1))) as cues:
            for number, (frame, warp, bars) in enumerate(cues):
                output = renderer.blank(frame)
                _warp_frame(frame, warp, bars, output, info, equipment.warp_planes, interpolation)
                small = thumbnail(output.planes[0], info.bit_depth)
                meter.add(small, frame.time_s)
                if framing.wants(number):
                    framing.add(bars.picture(thumbnail(frame.planes[0], info.bit_depth)), bars.picture(small), warp)
                progress(info.share_of(number))
                yield output

    with (
        render(source, path, settings.encoding, threads) as renderer,
        closing(ahead(warped_frames(), _FRAMES_AHEAD * (threads > 1))) as outputs,
    ):
        for output in outputs:
            renderer.write(output)
    return Rendering(renderer.written, meter.result(), framing.result())


def _warp_frame(
    frame: Frame,
    warp: Floats,
    bars: Bars,
    output: Frame,
    info: VideoInfo,
    warp_planes: PlaneWarper,
    interpolation: Interpolation,
) -> None:
    if bars != NO_BARS:
        for plane, output_plane in zip(frame.planes, output.planes, strict=True):
            np.copyto(output_plane, plane)
    (luma, *chroma), (new_luma, *new_chroma) = (
        [bars.picture(plane) for plane in each.planes] for each in (frame, output)
    )
    warp_planes([luma], warp, [new_luma], interpolation, (0, 0))
    luma_per_chroma = np.round(np.divide(luma.shape, chroma[0].shape))[::-1]
    offset_x, offset_y = ((np.add(info.chroma_offset, 0.5)) / luma_per_chroma - 0.5).tolist()
    warp_planes(chroma, warp, new_chroma, interpolation, (offset_x, offset_y))
