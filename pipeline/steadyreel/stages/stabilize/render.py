"""Draws each frame into the encoder's own planes, and scores what comes out."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steadyreel.core.fill.neighbours import REACH_FRAMES
from steadyreel.core.streams import prefetch, windows
from steadyreel.core.thumbnail import shrunk, thumbnail
from steadyreel.media import render as encoding
from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo
from steadyreel.media.output import Written
from steadyreel.scores.framing import FramingMeter, FramingScores
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.draw import Painter
from steadyreel.stages.stabilize.measure import MeasuredFrame
from steadyreel.stages.stabilize.video import Video


@dataclass(frozen=True)
class Rendering:
    written: Written
    scores: Steadiness
    framing: FramingScores


def render(video: Video, plans: Iterable[MeasuredFrame], path: Path) -> Rendering:
    settings, format = video.settings, video.format
    meter, framing = Meter(settings.scoring, format.aspect), FramingMeter(settings.scoring)

    painter = Painter(format, video.warp_planes, settings.processing.interpolation)

    def drawn() -> Generator[Frame]:
        sized = ((frame, _at_size(frame.planes, encoder.info)) for frame in video.frames)
        around = windows(sized, REACH_FRAMES, 0 if settings.path.online else REACH_FRAMES)
        for number, (planned, (window, index)) in enumerate(zip(plans, around, strict=False)):
            frame, planes = window[index]
            output, pane = encoder.blank(frame), planned.layout.pane
            painter.draw(planned, [each for _, each in window], index, output.planes)
            after = thumbnail(output.planes[0], format.bit_depth)
            meter.add_scenery(planned.layout.scenery(after, planned.warp), frame.time_s)
            if framing.wants(number):
                before = thumbnail(planes[0], format.bit_depth)
                framing.add(pane.picture(before), pane.picture(after), [pane.aspect(format.aspect)] * 2, planned.warp)
            video.report(number)
            yield output

    with (
        encoding.render(video.source, path, settings.encoding, video.threads) as encoder,
        closing(prefetch(drawn(), video.prefetch_frames)) as outputs,
    ):
        for output in outputs:
            encoder.write(output)
    return Rendering(encoder.written, meter.result(), framing.result())


def _at_size(planes: tuple[np.ndarray, ...], output: VideoInfo) -> list[np.ndarray]:
    """Averaged down for a smaller output, so that the warp neither aliases nor reads pixels in vain."""
    scale = np.divide((output.width, output.height), planes[0].shape[::-1])
    return [shrunk(plane, *np.round(scale * plane.shape[::-1]).astype(int).tolist()) for plane in planes]
