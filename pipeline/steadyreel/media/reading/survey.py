"""What a file really holds, from one walk of its structure and one read of its packets."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import av
from av.container import InputContainer

from steadyreel.errors import RejectedError
from steadyreel.media.bitstream import caption_text, has_camcorder_positions, without_user_data
from steadyreel.media.location import TelemetryDetector
from steadyreel.media.reading.demux import Demuxer, time_base_of
from steadyreel.media.reading.packets import PacketTable
from steadyreel.media.reading.structure import read_structure
from steadyreel.media.reading.walk import Structure

_AUDIO_TRIALS = 50
_AUDIO_STRIDE, _MOST_AUDIO_FAILURES = 8, 2
_SELF_CONTAINED_AUDIO = ("aac", "mp2", "mp3", "ac3", "eac3")  # Each packet decodes alone, and may change the format.
_PLAIN_SUBTITLES = ("mov_text", "subrip", "text", "webvtt")
_CAPTION_CHARACTERS = 32  # A row.
_PROBE_MARGIN_BYTES = 1 << 20


@dataclass
class StreamSurvey:
    """The packets of one stream, and what a sample of them holds."""

    table: PacketTable
    codec: str | None
    sound_formats: set[tuple[int, int]] = field(default_factory=set)
    """The sample rates and channel counts that were decoded."""
    sound_errors: int = 0
    cues: TelemetryDetector = field(default_factory=TelemetryDetector)
    has_user_data: bool = False
    has_camcorder_positions: bool = False
    _captions: str | None = None
    _count: int = 0
    _failures: int = 0

    def add(self, position: int, packet: av.Packet) -> None:
        self.table.add(position, packet)
        self._count += 1
        if self.codec is None:
            return
        if self.table.kind == "video":
            if self._count == 1 or packet.is_keyframe or self._captions is not None:
                self._look(packet)
        elif self.table.kind == "subtitle":
            self.cues.add(_text_of(packet, self.codec).replace(b"\0", b"").decode(errors="replace"))
        elif self.table.kind == "audio":
            untried = not self.sound_formats and self._count <= _AUDIO_TRIALS
            sampled = self._count % _AUDIO_STRIDE == 0 or packet.has_sidedata("new_extradata")
            if untried or (self.sound_formats and sampled and self.codec in _SELF_CONTAINED_AUDIO):
                self._listen(packet)

    def _look(self, packet: av.Packet) -> None:
        assert packet.stream is not None
        data, header = bytes(packet), packet.stream.codec_context.extradata
        self.has_user_data = self.has_user_data or without_user_data(data, self.codec or "", header) is not data
        self.has_camcorder_positions |= self.has_user_data and has_camcorder_positions(data)
        if self._captions is not None or b"GA94" in data:
            self._captions = (self._captions or "") + caption_text(data)
            if len(self._captions) >= _CAPTION_CHARACTERS:
                self.cues.add(self._captions)
                self._captions = ""

    def _listen(self, packet: av.Packet) -> None:
        try:
            self.sound_formats |= {(sound.sample_rate, sound.layout.nb_channels) for sound in packet.decode()}
            self._failures = 0
        except av.FFmpegError as error:
            self.sound_errors += 1
            self._failures += bool(self.sound_formats)
            if self._failures > _MOST_AUDIO_FAILURES:
                time_s = (packet.pts or 0) * self.table.tick_s
                raise RejectedError(f"the file is damaged: its sound cannot be decoded at {time_s:.1f} s") from error


def inspect(demuxer: Demuxer, format_name: str) -> tuple[Demuxer, Structure]:
    """The file's structure, and a demuxer that meets every recording and every stream in it."""
    with demuxer.path.open("rb") as file:
        structure = read_structure(file, format_name, demuxer.progress)
    if len(structure.recordings) > 1:
        bounds = pairwise([*structure.recordings, structure.size])
        demuxer = replace(demuxer, recordings=tuple(range(*pair) for pair in bounds))
    end = demuxer.recordings[0].stop if demuxer.recordings else structure.size
    if starts := [span.start for span in structure.streams.values() if span.start < end]:
        with demuxer.open() as container:
            if sum(map(_is_described, container.streams)) < len(starts):
                demuxer = replace(demuxer, probe_bytes=max(starts) + _PROBE_MARGIN_BYTES)
    return demuxer, structure


def survey(demuxer: Demuxer, container: InputContainer) -> list[StreamSurvey]:
    """Read every packet of a newly opened container."""
    surveys = [
        StreamSurvey(PacketTable(stream.type, float(time_base_of(stream))), _codec_of(stream))
        for stream in container.streams
    ]
    for position, packet in demuxer.located_packets(container, range(len(surveys))):
        surveys[packet.stream_index].add(position, packet)
    for each in surveys:
        each.table.close()
    return surveys


def _codec_of(stream: av.stream.Stream) -> str | None:
    """The codec's name, if there is a decoder for it."""
    return None if stream.codec_context is None else stream.codec_context.codec.canonical_name


def _text_of(packet: av.Packet, codec: str) -> bytes:
    """Plain text is taken as it is stored: a decoder would leave out unknown tags, and refuse other encodings."""
    if codec not in _PLAIN_SUBTITLES:
        with suppress(av.FFmpegError):
            return b" ".join(getattr(cue, "dialogue", b"") for cue in packet.decode())
    return bytes(packet) if codec in (*_PLAIN_SUBTITLES, "ass") else b""


def _is_described(stream: av.stream.Stream) -> bool:
    """Whether FFmpeg met enough of a stream, as it opened the file, to know its size or its channels."""
    context = stream.codec_context
    return (
        context is None
        or stream.type == "subtitle"
        or bool(getattr(context, "width", 0) or getattr(context, "channels", 0))
    )
