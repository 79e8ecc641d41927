"""Encodes new frames into an MP4 that has everything else of the source."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from steadyreel.media.frame import Frame
from steadyreel.media.hardware import NvencGuard
from steadyreel.media.info import VideoInfo
from steadyreel.media.output import Output, Written
from steadyreel.media.reading.timing import fine_time_base
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import Source
from steadyreel.media.writing.encoder import add_encoder
from steadyreel.media.writing.plan import plan_tracks
from steadyreel.media.writing.tonemap import sdr_info, to_sdr


class Renderer:
    """Takes an output's frames in order. `blank` may be called from any thread, and `write` from one at a time."""

    def __init__(self, source: Source, output: Output, settings: EncodeSettings, threads: int) -> None:
        self.info = source.info.limited_to(settings.max_height)
        """Describes the blanks: the output's size, in the source's pixel format and colours."""
        self._encoded_info = sdr_info(self.info) if settings.web else self.info
        self._source, self._output = source, output
        self._tick = fine_time_base(source.tick)
        # The encoder sees a constant rate: x264's rate control starves a frame that lasts only a moment.
        self._step = 1 / source.info.frame_rate
        self._stream = add_encoder(output.container, self._encoded_info, self._step, settings, threads)
        self._stream.time_base = self._tick
        self._scaler = VideoReformatter()
        self._starts, self._durations = array("q"), array("q")
        self._guard = NvencGuard(self._stream, self._step)
        with self._guard.watching():
            output.start(self._stream)
        self._encoder = self._stream.codec_context.codec
        if source.picture.has_user_data:
            output.drop_user_data()

    @property
    def written(self) -> Written:
        """The output, which is complete once the `with` block has ended."""
        output, info = self._output, replace(self._encoded_info, codec=self._encoder.canonical_name)
        return Written(
            output.path, output.plan, self._encoder.name, info, (*output.dropped, *_lost_by_encoding(self._source))
        )

    def blank(self, frame: Frame) -> Frame:
        """A frame with the same time, whose planes are the caller's to fill."""
        return _blank(frame, self.info)

    def write(self, frame: Frame) -> None:
        """Encode a filled blank, or one of the source's own frames."""
        if (frame.picture.width, frame.picture.height) != (self.info.width, self.info.height):
            scaled = self._scaler.reformat(
                frame.picture, self.info.width, self.info.height, interpolation="BICUBIC", threads=1
            )
            frame = Frame(scaled, frame.time_s, frame.duration_s)
        if self._encoded_info != self.info:
            deep, frame = frame, _blank(frame, self._encoded_info)
            to_sdr(deep, self.info, frame)
        picture = frame.picture
        picture.time_base, picture.pts = self._step, len(self._starts)
        picture.pict_type = PictureType.NONE  # The encoder would copy a decoded frame's type.
        self._starts.append(round(frame.time_s * self._tick.denominator))
        self._durations.append(max(1, round(frame.duration_s * self._tick.denominator)))
        self._output.shown_s = (
            float(self._starts[0] * self._tick),
            float((self._starts[-1] + self._durations[-1]) * self._tick),
        )
        self._encode(picture)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._guard.encode(picture):
            shown, decoded = packet.pts or 0, packet.dts or 0
            packet.time_base, packet.pts, packet.duration = self._tick, self._starts[shown], self._durations[shown]
            packet.dts = self._starts[decoded] if decoded >= 0 else self._starts[0] + decoded * self._durations[0]
            self._output.write(packet)


def _lost_by_encoding(source: Source) -> list[str]:
    info, turn_s = source.info, source.findings.turn_s
    losses = {
        f"a turn of the picture at {turn_s or 0:.1f} s": turn_s is not None,
        f"closed captions inside {source.picture}": info.has_captions,
        "HDR metadata for single frames": info.has_dynamic_hdr,
        "transparency, or the marks of 360° or stereo video": info.unwarpable,
    }
    return [f"{loss}: lost by encoding" for loss, happened in losses.items() if happened]


def _blank(frame: Frame, info: VideoInfo) -> Frame:
    picture = av.VideoFrame(info.width, info.height, info.pixel_format)
    picture.color_range, picture.colorspace = info.colour.range, info.colour.matrix
    return Frame(picture, frame.time_s, frame.duration_s)


@contextmanager
def render(source: Source, destination: Path, settings: EncodeSettings, threads: int = 1) -> Iterator[Renderer]:
    """Write an MP4 from the frames given to the renderer. If the block raises, no file is left."""
    plan = plan_tracks(source.others, settings, into_mp4=True)
    with Output(source, destination, "mp4", plan, settings.keep_location) as output:
        renderer = Renderer(source, output, settings, threads)
        yield renderer
        renderer._encode(None)
