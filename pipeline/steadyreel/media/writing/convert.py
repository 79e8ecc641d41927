"""Turns audio and subtitles that MP4 cannot hold into AAC and timed text."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.filter import Graph
from av.subtitles.stream import SubtitleStream

from steadyreel.media.filters import drain, filter_chain
from steadyreel.media.reading.demux import time_base_of

_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000)
_AAC_LAYOUTS = ("mono", "stereo", "3.0", "4.0", "5.0", "5.1", "7.1", "7.1")
_AAC_BITS_PER_SAMPLE = 2
_AMR_FRAME_S = Fraction(1, 50)
_AMR_FRAME_BYTES = (13, 14, 16, 18, 20, 21, 27, 32, 6, 1, 1, 1, 1, 1, 1, 1)  # By the mode in its first byte.


class AudioConverter:
    """Encodes one audio track as AAC. Gaps in it become silence, so that what follows stays in sync."""

    def __init__(self, source: AudioStream, formats: Iterable[tuple[int, int]], output: OutputContainer) -> None:
        """`formats` are the sample rates and channel counts that the source has."""
        self._source = source
        highest_rate, channels = map(max, zip(*formats, strict=True))
        rate = next((rate for rate in _AAC_RATES if rate >= highest_rate), _AAC_RATES[-1])
        self._layout = _AAC_LAYOUTS[min(channels, len(_AAC_LAYOUTS)) - 1]
        self.stream = output.add_stream("aac", rate, layout=self._layout, time_base=Fraction(1, rate))
        encoder = self.stream.codec_context
        self._rate, self._channels = rate, encoder.layout.nb_channels
        encoder.bit_rate = _AAC_BITS_PER_SAMPLE * min(rate, 48_000) * self._channels
        encoder.thread_count = 1
        self._graph: Graph | None = None
        self._buffer = ""
        self._time_s = Fraction(0)
        self._next_sample: int | None = None

    def convert(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        """The AAC packets that a packet of the source completes. None ends the track."""
        try:
            frames = self._source.codec_context.decode(packet)
        except av.FFmpegError:
            frames = []
        tick = time_base_of(self._source)
        for frame in frames:
            if frame.pts is not None:  # Only the first frame of a packet has a time.
                self._time_s = frame.pts * tick
            if self._next_sample is not None and self._time_s * self._rate > self._next_sample + self._rate:
                yield from self._pause()
            frame.time_base, frame.pts = Fraction(1, frame.sample_rate), round(self._time_s * frame.sample_rate)
            self._time_s += Fraction(frame.samples, frame.sample_rate)
            buffer = (
                f"abuffer=sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}"
                f":channel_layout={frame.layout.name}:time_base={frame.time_base}"
            )
            if buffer != self._buffer:
                yield from self._filter(None)
                wanted = f"aformat=sample_fmts=fltp:sample_rates={self._rate}:channel_layouts={self._layout}"
                self._graph = filter_chain([buffer, "aresample=async=1:min_hard_comp=0.02", wanted, "abuffersink"])
                self._buffer = buffer
            yield from self._filter(frame)
        if packet is None:
            yield from self._filter(None)
            yield from self.stream.encode(None)

    def _filter(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        if self._graph is not None:
            self._graph.push(frame)
            for filtered in drain(self._graph):
                yield from self._encode(filtered)

    def _pause(self) -> Iterator[av.Packet]:
        """Encode silence up to the present, a second at a time. The resampler would make it all at once."""
        yield from self._filter(None)
        self._graph, self._buffer, rate = None, "", self._rate
        end = round(self._time_s * rate)
        for first in range(self._next_sample or 0, end, rate):
            samples = np.zeros((self._channels, min(rate, end - first)), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", self._layout)
            silence.sample_rate, silence.time_base, silence.pts = rate, Fraction(1, rate), first
            yield from self._encode(silence)

    def _encode(self, frame: av.AudioFrame) -> list[av.Packet]:
        self._next_sample = (frame.pts or 0) + frame.samples
        return self.stream.encode(frame)


class SubtitleConverter:
    """Encodes one track of text subtitles as MP4's timed text."""

    def __init__(self, source: SubtitleStream, output: OutputContainer) -> None:
        self._source = source
        source.codec_context.open()
        self.stream = output.add_stream("mov_text", time_base=Fraction(1, 1000))
        self.stream.codec_context.subtitle_header = source.codec_context.subtitle_header
        self._held: av.Packet | None = None

    def convert(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        """The cue before this one, which it cuts short: timed text shows one at a time. None ends the track."""
        text = None if packet is None else self._timed_text(packet)
        if packet is not None and text is None:
            return
        held, self._held = self._held, text
        if held is not None:
            if text is not None:
                held.duration = min(held.duration or 0, max(0, (text.pts or 0) - (held.pts or 0)))
            yield held

    def _timed_text(self, packet: av.Packet) -> av.Packet | None:
        try:
            cue = self._source.codec_context.decode2(packet)
        except av.FFmpegError:
            return None
        if cue is None:
            return None
        text = self.stream.codec_context.encode_subtitle(cue)
        text.stream, text.time_base = self.stream, packet.time_base
        text.pts, text.dts, text.duration = packet.pts, packet.pts, packet.duration
        return text


def single_frames(packet: av.Packet) -> Iterator[av.Packet]:
    """The frames in a packet of AMR audio. Phones pack several together, and FFmpeg's muxer takes them only singly."""
    data, pts, step = bytes(packet), packet.pts or 0, round(_AMR_FRAME_S / packet.time_base)
    while data:
        size = _AMR_FRAME_BYTES[data[0] >> 3 & 15]
        part: av.Packet = av.Packet(data[:size].ljust(size, b"\0"))
        part.time_base, part.pts, part.dts, part.duration, part.is_keyframe = packet.time_base, pts, pts, step, True
        yield part
        data, pts = data[size:], pts + step
