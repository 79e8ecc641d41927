"""A file's streams, and what becomes of each in an output."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from av.container import InputContainer
from av.stream import Stream

from steadyreel.media.reading.probe import STILLS
from steadyreel.media.reading.survey import StreamStats

# What MP4 holds in a way that players read. FFmpeg would also write PCM, Vorbis or JPEG into it.
MP4_CODECS = frozenset(
    {"h264", "hevc", "av1", "vp9", "mpeg4", "aac", "mp3", "ac3", "eac3", "alac", "opus", "flac", "dts", "mov_text"}
)
_TEXT_SUBTITLES = frozenset({"subrip", "srt", "ass", "ssa", "webvtt", "text"})
_SPOKEN_SHARE = 0.02  # Dialogue may name a position now and then.
_GOPRO_TELEMETRY = "GoPro MET"


@dataclass(frozen=True)
class Track:
    """One stream of a source."""

    index: int
    kind: str
    codec: str | None
    decoder: str | None
    start_s: float
    end_s: float
    size_bytes: int
    has_positions: bool
    fault: str | None
    """Why no output can have this track, unless it is the main picture."""

    def __str__(self) -> str:
        return f"{self.kind} track {self.index}" + (f" ({self.codec})" if self.codec else "")


@dataclass(frozen=True)
class TrackPlan:
    """What an output does with the tracks beside the main picture."""

    copied: tuple[Track, ...]
    converted: tuple[Track, ...]
    dropped: tuple[str, ...]
    """Each dropped track, with the reason."""

    @property
    def kept(self) -> list[Track]:
        return sorted(self.copied + self.converted, key=lambda track: track.index)


def list_tracks(container: InputContainer, stats: list[StreamStats]) -> list[Track]:
    """Every stream of a file, in order."""
    tracks = [_track(stream, stats[stream.index], bool(container.chapters())) for stream in container.streams]
    if any(track.kind == "video" and track.has_positions for track in tracks):
        # A camcorder with GPS draws its readings into a track of picture subtitles.
        return [replace(t, has_positions=True) if t.codec == "hdmv_pgs_subtitle" else t for t in tracks]
    return tracks


def plan_tracks(tracks: Iterable[Track], keep_location: bool, into_mp4: bool) -> TrackPlan:
    """Copy what the container can hold, convert what it cannot, and drop the rest."""
    copied, converted, dropped = [], [], []
    for track in tracks:
        if track.kind == "chapters":
            continue  # The muxer writes this track anew.
        if track.has_positions and not keep_location:
            dropped.append(f"{track}: holds GPS positions")
        elif track.fault:
            dropped.append(f"{track}: {track.fault}")
        elif not into_mp4 or fits_mp4(track):
            copied.append(track)
        elif track.kind == "audio" or track.codec in _TEXT_SUBTITLES:
            converted.append(track)
        else:
            dropped.append(f"{track}: MP4 cannot hold it")
    return TrackPlan(tuple(copied), tuple(converted), tuple(dropped))


def fits_mp4(track: Track) -> bool:
    return track.codec in MP4_CODECS or track.kind == "data"


def _track(stream: Stream, extent: StreamStats, has_chapters: bool) -> Track:
    context = stream.codec_context
    codec = getattr(stream, "name", None) if context is None else context.codec.canonical_name
    telemetry = stream.type == "data" and _GOPRO_TELEMETRY in stream.metadata.get("handler_name", "")
    chapters = has_chapters and codec == "bin_data" and not telemetry
    return Track(
        index=stream.index,
        kind="chapters" if chapters else stream.type,
        codec=codec,
        decoder=None if context is None else context.name,
        start_s=extent.start_s,
        end_s=extent.end_s,
        size_bytes=extent.size_bytes,
        has_positions=telemetry or extent.positions > (0 if stream.type == "video" else _SPOKEN_SHARE * extent.packets),
        fault=None if telemetry and extent.packets else _fault(stream, extent),
    )


def _fault(stream: Stream, extent: StreamStats) -> str | None:
    if stream.type == "video":
        return "cover art or a thumbnail" if stream.disposition & STILLS else "not the main picture"
    if stream.type not in ("audio", "subtitle"):
        return "neither picture, sound nor subtitles"
    if not extent.packets:
        return "empty"
    if stream.codec_context is None or (stream.type == "audio" and not extent.decodes):
        return "cannot be decoded"
    return None
