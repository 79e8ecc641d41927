"""Draws each frame into the encoder's own planes, and scores what comes out."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from steadyreel.core.streams import prefetch
from steadyreel.core.thumbnail import thumbnail
from steadyreel.media import render as encoding
from steadyreel.media.frame import Frame
from steadyreel.media.output import Written
from steadyreel.scores.framing import FramingMeter, FramingScores
from steadyreel.scores.meter import Meter
from steadyreel.scores.steadiness import Steadiness
from steadyreel.stages.stabilize.draw import draw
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

    def drawn() -> Generator[Frame]:
        for number, (planned, frame) in enumerate(zip(plans, video.frames, strict=False)):
            output = encoder.blank(frame)
            draw(frame.planes, planned, output.planes, format, video.warp_planes, settings.following.interpolation)
            after = thumbnail(output.planes[0], format.bit_depth)
            meter.add(after, frame.time_s)
            if framing.wants(number):
                before, bars = thumbnail(frame.planes[0], format.bit_depth), planned.bars
                framing.add(bars.picture(before), bars.picture(after), [bars.aspect(format.aspect)] * 2, planned.warp)
            video.report(number)
            yield output

    with (
        encoding.render(video.source, path, settings.encoding, video.threads) as encoder,
        closing(prefetch(drawn(), video.prefetch_frames)) as outputs,
    ):
        for output in outputs:
            encoder.write(output)
    return Rendering(encoder.written, meter.result(), framing.result())
