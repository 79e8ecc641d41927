"""An output file, which takes the picture's packets and carries over everything else from the source."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

import av
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from steadyreel.media.info import VideoInfo
from steadyreel.media.location import without_location
from steadyreel.media.reading.demux import read_packets, shift, time_base_of
from steadyreel.media.source import Source
from steadyreel.media.tracks import TrackPlan
from steadyreel.media.writing.convert import AudioConverter, SubtitleConverter, single_frames

MP4_FAMILY = ("mp4", "mov", "3gp")
_STALE_TAGS = ("major_brand", "minor_version", "compatible_brands", "encoder", "duration", "timecode", "vendor_id")


@dataclass(frozen=True)
class Written:
    """A finished output, and how its tracks differ from the source's."""

    path: Path
    tracks: TrackPlan
    encoder: str | None
    """None where the picture was copied."""
    info: VideoInfo
    """Of the output's picture."""
    why_encoded: str | None = None
    """Why `copy_streams` could not copy the picture, as a clause."""

    @property
    def dropped(self) -> tuple[str, ...]:
        return self.tracks.dropped

    @property
    def converted(self) -> tuple[str, ...]:
        return tuple(f"{t}: to {'aac' if t.kind == 'audio' else 'mov_text'}" for t in self.tracks.converted)


def create(path: Path, muxer: str = "mp4", mp4_flags: str = "") -> OutputContainer:
    """Open a file for writing."""
    options = {"mpegts_m2ts_mode": "1"} if muxer == "mpegts" else {}
    if muxer in MP4_FAMILY:
        options = {
            "movflags": f"+faststart{mp4_flags}",
            "movie_timescale": "90000",  # The default would round a late start to milliseconds.
            "strict": "unofficial",  # Writes the boxes that mark 360°, stereo and Dolby Vision.
        }
    return av.open(str(path.absolute()), "w", format=muxer, container_options=options)


class Output:
    """Add the picture's stream to `container`, call `start`, then `write` its packets. An error leaves no file."""

    def __init__(self, source: Source, path: Path, muxer: str, plan: TrackPlan, keep_location: bool) -> None:
        self._source, self.path, self.plan, self._keep_location = source, path, plan, keep_location
        self._files = ExitStack()
        self._input = self._files.enter_context(source.reopen(plan.kept))
        tags = self._carried(self._input.metadata)
        # Phones' own tags have names that MP4 does not define, and x264 leaves out a range that comes with no colours.
        flags = "+use_metadata_tags" if keep_location or any(key.startswith("com.") for key in tags) else ""
        flags += "+write_colr" if muxer == "mp4" and source.info.colour.range else ""
        self.container = create(path, muxer, flags)
        self.container.metadata.update(tags)
        self._last_dts: dict[int, int] = {}
        self._others: Iterator[av.Packet] = iter(())
        self._next: av.Packet | None = None

    def start(self, picture: Stream) -> None:
        """Add the other tracks and the chapters, and write the header."""
        self._label(picture, self._source.picture.index)
        copies: dict[int, Stream] = {}
        converters: dict[int, AudioConverter | SubtitleConverter] = {}
        for track in self.plan.kept:
            original = self._input.streams[track.index]
            if track in self.plan.copied:
                copy = copies[track.index] = self.container.add_stream_from_template(original, opaque=True)
                if "adpcm" in (track.codec or "") and track.end_s > track.start_s:  # AVI times it by its bit rate.
                    copy.codec_context.bit_rate = round(8 * track.size_bytes / (track.end_s - track.start_s))
            elif isinstance(original, AudioStream):
                converters[track.index] = AudioConverter(original, self.container)
            elif isinstance(original, SubtitleStream):
                converters[track.index] = SubtitleConverter(original, self.container)
            self._label(copies.get(track.index) or converters[track.index].stream, track.index)
        self._copy_chapters()
        self.container.start_encoding()
        if self.plan.kept:
            self._others = self._other_packets(copies, converters)
            self._next = next(self._others, None)

    def write(self, packet: av.Packet) -> None:
        """Write a packet of the picture, after whatever the other tracks have before it."""
        if self._next is not None:
            self._catch_up(_time_s(packet))
        self.container.mux_one(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        complete = False
        try:
            if error is None:
                self._catch_up(float("inf"))
                self.container.close()
                complete = True
        finally:
            self._files.close()
            if not complete:
                with suppress(av.FFmpegError):
                    self.container.close()
                self.path.unlink(missing_ok=True)

    def _carried(self, tags: Mapping[str, str]) -> dict[str, str]:
        fresh = {key: value for key, value in tags.items() if key.lower() not in _STALE_TAGS}
        return fresh if self._keep_location else without_location(fresh)

    def _label(self, stream: Stream, source_index: int) -> None:
        original = self._input.streams[source_index]
        stream.metadata.update(self._carried(original.metadata))
        stream.disposition = original.disposition

    def _copy_chapters(self) -> None:
        chapters = self._input.chapters()
        for chapter in chapters:
            origin = round(self._source.origin_s / (chapter["time_base"] or 1))
            chapter["start"], chapter["end"] = max(0, chapter["start"] - origin), max(0, chapter["end"] - origin)
            chapter["metadata"] = self._carried(chapter["metadata"])
        if chapters:
            self.container.set_chapters(chapters)

    def _other_packets(
        self, copies: dict[int, Stream], converters: dict[int, AudioConverter | SubtitleConverter]
    ) -> Iterator[av.Packet]:
        origins = {stream.index: round(self._source.origin_s / time_base_of(stream)) for stream in self._input.streams}
        amr = {track.index for track in self.plan.copied if track.codec == "amr_nb"}
        for packet in read_packets(self._input, [*copies, *converters]):
            index = packet.stream_index
            shift(packet, -origins[index])
            if index in converters:
                yield from converters[index].convert(packet)
            elif not (packet.is_discard and (packet.pts or 0) >= 0):  # What is hidden before 0 primes the decoder.
                for part in single_frames(packet) if index in amr else [packet]:
                    part.stream = copies[index]
                    yield part
        for converter in converters.values():
            yield from converter.convert(None)

    def _catch_up(self, time_s: float) -> None:
        while (packet := self._next) is not None and _time_s(packet) <= time_s:
            # Muxers refuse a packet that is not later than the one before it.
            tick, last = time_base_of(packet.stream), self._last_dts.get(packet.stream_index)
            scale = packet.time_base / tick
            dts = round(packet.pts * scale) if packet.pts is not None else 0
            dts = dts if last is None else max(dts, last + 1)
            packet.duration = round((packet.duration or 0) * scale)
            packet.pts = packet.dts = self._last_dts[packet.stream_index] = dts
            packet.time_base = tick
            self.container.mux_one(packet)
            self._next = next(self._others, None)


def _time_s(packet: av.Packet) -> float:
    return (packet.dts if packet.dts is not None else packet.pts or 0) * float(packet.time_base)
