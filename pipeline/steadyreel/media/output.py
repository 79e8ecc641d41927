"""An output file, which takes the picture's packets and carries over everything else from the source."""

import re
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

from steadyreel.media.bitstream import header_without_user_data
from steadyreel.media.info import VideoInfo
from steadyreel.media.location import safe_tags
from steadyreel.media.reading.demux import rescale, shift, time_base_of
from steadyreel.media.reading.tags import read_tags
from steadyreel.media.source import Source
from steadyreel.media.writing.convert import AudioConverter, SubtitleConverter, single_frames
from steadyreel.media.writing.finish import PictureEdit, date_avi, finish_mp4
from steadyreel.media.writing.plan import TrackPlan

MP4_FAMILY = ("mp4", "mov", "3gp")
# These describe the source's file, and the muxer writes its own.
_STALE_TAG = re.compile(
    r"(major_brand|minor_version|compatible_brands|encoder|software|duration|timecode|vendor_id|bps|number_of_.*"
    r"|_statistics_.*)(-...)?",
    re.IGNORECASE,
)
_MUXERS_OWN_TAGS = ("creation_time", "date", "title", "artist", "copyright")
_BLU_RAY_CODECS = ("pcm_bluray", "hdmv_pgs_subtitle", "hdmv_text_subtitle")
_MAY_NAME_A_PLACE = "may tell the location"


@dataclass(frozen=True)
class Written:
    """A finished output, and how its tracks differ from the source's."""

    path: Path
    tracks: TrackPlan
    encoder: str | None
    """None where the picture was copied."""
    info: VideoInfo
    """Of the output's picture."""
    dropped: tuple[str, ...]
    """Each track, tag and mark of the source that the output lacks, with the reason."""
    why_encoded: str | None = None
    """Why `copy_streams` could not copy the picture, as a clause."""

    @property
    def converted(self) -> tuple[str, ...]:
        return tuple(f"{t}: to {'aac' if t.kind == 'audio' else 'mov_text'}" for t in self.tracks.converted)


def create(path: Path, muxer: str = "mp4", **options: str) -> OutputContainer:
    """Open a file for writing."""
    if muxer in MP4_FAMILY:
        options["movie_timescale"] = "90000"  # The default would round a late start to milliseconds.
        options["strict"] = "unofficial"  # Writes the boxes that mark 360°, stereo and Dolby Vision.
    return av.open(str(path.absolute()), "w", format=muxer, container_options=options)


class Output:
    """Add the picture's stream to `container`, call `start`, then `write` its packets. An error leaves no file."""

    def __init__(self, source: Source, path: Path, muxer: str, plan: TrackPlan, keep_location: bool) -> None:
        self._source, self.path, self.plan = source, path, plan
        self._muxer, self._keep_location = muxer, keep_location
        self._dropped_tags: set[str] = set()
        self._dropped_user_data = False
        self._first_dts_s: float | None = None
        self.shown_s = 0.0, 0.0
        """Set it to when the picture starts and ends. MP4 hides any frames outside that."""
        self.lead_s = 0.0
        """Set it to the source's `edit_lead_s`, if the picture is copied."""
        options = {}
        if muxer == "mp4" and source.info.colour.range:
            options["movflags"] = "+write_colr"  # x264 leaves out a range that comes with no colours.
        if muxer == "mpegts" and any(track.codec in _BLU_RAY_CODECS for track in plan.kept):
            if any(track.codec in ("mp2", "mp3", "aac") for track in plan.kept):
                raise ValueError("Blu-ray's transport stream has no stream type for MPEG audio")
            options["mpegts_m2ts_mode"] = "1"
        self.container = create(path, muxer, **options)
        self.container.metadata.update(self._carried(source.tags))
        self._files = ExitStack()
        self._input = self._files.enter_context(source.reopen(plan.kept))
        self._next_dts: dict[int, tuple[int, int]] = {}  # For each stream: the earliest, and the one expected.
        self._others: Iterator[av.Packet] = iter(())
        self._next: av.Packet | None = None

    @property
    def dropped(self) -> tuple[str, ...]:
        """What the output lacks, with the reasons. It is complete once all is written."""
        losses = {
            f"tags {', '.join(sorted(self._dropped_tags))}: {_MAY_NAME_A_PLACE}": self._dropped_tags,
            f"the camera's notes inside {self._source.picture}: {_MAY_NAME_A_PLACE}": self._dropped_user_data,
            "Samsung's slow-motion marks (sefd): they cannot be carried over": self._source.has_samsung_slow_motion,
        }
        return (*self.plan.dropped, *(loss for loss, happened in losses.items() if happened))

    def drop_user_data(self) -> None:
        """Note that the picture's packets have lost some."""
        self._dropped_user_data = True

    def add_copy[StreamT: Stream](self, original: StreamT) -> StreamT:
        """Add a stream that takes the packets of one of the source's."""
        copy = self.container.add_stream_from_template(original, opaque=True)
        context = copy.codec_context
        if context is not None and context.extradata and not self._keep_location:
            context.extradata = header_without_user_data(context.extradata, context.codec.canonical_name)
        if self._muxer == "flv" and isinstance(context, av.AudioCodecContext) and context.channels <= 2:
            context.layout = "mono" if context.channels == 1 else "stereo"  # The muxer aborts on an unnamed layout.
        return copy

    def start(self, picture: Stream) -> None:
        """Add the other tracks and the chapters, and write the header."""
        self._label(picture, self._source.picture.index)
        copies: dict[int, Stream] = {}
        converters: dict[int, AudioConverter | SubtitleConverter] = {}
        for track in self.plan.kept:
            original = self._input.streams[track.index]
            if track in self.plan.copied:
                copy = copies[track.index] = self.add_copy(original)
                if "adpcm" in (track.codec or "") and track.end_s > track.start_s:  # AVI times it by its bit rate.
                    assert copy.codec_context is not None
                    copy.codec_context.bit_rate = round(8 * track.size_bytes / (track.end_s - track.start_s))
            elif isinstance(original, AudioStream):
                converters[track.index] = AudioConverter(original, track.sound_formats, self.container)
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
        if self._first_dts_s is None:
            self._first_dts_s = _time_s(packet)
        if self._next is not None:
            self._catch_up(_time_s(packet))
        self._source.demuxer.progress()
        self.container.mux_one(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        complete = False
        try:
            if error is None:
                self._catch_up(float("inf"))
                self._close()
                complete = True
        finally:
            self._files.close()
            if not complete:
                with suppress(av.FFmpegError):
                    self.container.close()
                self.path.unlink(missing_ok=True)

    def _close(self) -> None:
        tags = dict(self.container.metadata)
        self.container.close()
        if self._muxer in MP4_FAMILY:
            keyed = {
                key.lower() if key.isupper() else key: value
                for key, value in tags.items()
                if key.lower() not in _MUXERS_OWN_TAGS
            }
            start_s, end_s = self.shown_s
            end_s = min(end_s, self._source.shown_until_s - self.lead_s)
            edit = PictureEdit(max(start_s, 0), end_s, self._first_dts_s or 0, self.lead_s)
            finish_mp4(self.path, keyed, edit, self._source.demuxer.progress)
        elif self._muxer == "avi" and "creation_time" in tags:
            date_avi(self.path, tags["creation_time"])

    def _carried(self, tags: Mapping[str, str]) -> dict[str, str]:
        fresh = {key: value for key, value in tags.items() if value.strip() and not _STALE_TAG.fullmatch(key)}
        kept = fresh if self._keep_location else safe_tags(fresh)
        self._dropped_tags |= fresh.keys() - kept.keys()
        return kept

    def _label(self, stream: Stream, source_index: int) -> None:
        original = self._input.streams[source_index]
        stream.metadata.update(self._carried(read_tags(original.metadata)))
        stream.disposition = original.disposition

    def _copy_chapters(self) -> None:
        chapters = self._input.chapters()
        for chapter in chapters:
            origin = round(self._source.origin_s / (chapter["time_base"] or 1))
            chapter["start"], chapter["end"] = max(0, chapter["start"] - origin), max(0, chapter["end"] - origin)
            chapter["metadata"] = self._carried(read_tags(chapter["metadata"]))
        if chapters:
            self.container.set_chapters(chapters)

    def _other_packets(
        self, copies: dict[int, Stream], converters: dict[int, AudioConverter | SubtitleConverter]
    ) -> Iterator[av.Packet]:
        origins = {stream.index: round(self._source.origin_s / time_base_of(stream)) for stream in self._input.streams}
        amr = {track.index for track in self.plan.copied if track.codec == "amr_nb"}
        for packet in self._source.demuxer.packets(self._input, [*copies, *converters]):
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
            rescale(packet, time_base_of(self.container.streams[packet.stream_index]))
            earliest, expected = self._next_dts.get(packet.stream_index, (-(2**62), 0))
            # Muxers refuse a packet that has no time, or is not later than the one before it.
            packet.pts = packet.dts = dts = max(expected if packet.pts is None else packet.pts, earliest)
            self._next_dts[packet.stream_index] = dts + 1, dts + (packet.duration or 0)
            self._source.demuxer.progress()
            with suppress(av.InvalidDataError, av.error.PatchWelcomeError):  # An AAC packet with a broken header.
                self.container.mux_one(packet)
            self._next = next(self._others, None)


def _time_s(packet: av.Packet) -> float:
    return (packet.dts if packet.dts is not None else packet.pts or 0) * float(packet.time_base)
