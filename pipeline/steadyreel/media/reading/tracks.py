"""A file's streams, and which of them is the main picture."""

from dataclasses import dataclass, replace

from av.container import InputContainer
from av.stream import Disposition, Stream

from steadyreel.media.reading.survey import StreamSurvey

STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_GOPRO_TELEMETRY = "GoPro MET"
_AUDIBLE_GAP_S = 0.05


@dataclass(frozen=True)
class Track:
    """One stream of a source."""

    index: int
    kind: str
    codec: str | None
    decoder: str | None
    profile: str | None
    start_s: float
    end_s: float
    size_bytes: int
    sound_formats: frozenset[tuple[int, int]]
    """The sample rates and channel counts that it has, which differ where recordings were joined."""
    has_gaps: bool
    """Whether its sound pauses, or is damaged."""
    has_user_data: bool
    """Whether its frames hold a camera's own notes."""
    is_telemetry: bool
    """Of a picture, whether its closed captions are."""
    fault: str | None
    """Why no output can have this track, unless it is the main picture."""

    def __str__(self) -> str:
        return f"{self.kind} track {self.index}" + (f" ({self.codec})" if self.codec else "")


def main_picture(container: InputContainer, surveys: list[StreamSurvey]) -> int | None:
    """The index of the video stream that a player would show: a moving one, marked as the default, then the largest."""
    ranks = {
        stream.index: (count > 3, Disposition.default in stream.disposition, context.width * context.height)
        for stream in container.streams.video
        if (context := stream.codec_context) is not None
        and (count := surveys[stream.index].table.count)
        and not stream.disposition & STILLS
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def list_tracks(container: InputContainer, surveys: list[StreamSurvey]) -> list[Track]:
    """Every stream of a file, in order."""
    tracks = [_track(stream, surveys[stream.index], bool(container.chapters())) for stream in container.streams]
    if any(survey.has_camcorder_positions for survey in surveys):
        # A camcorder with GPS draws its readings into a track of picture subtitles.
        return [replace(t, is_telemetry=True) if t.codec == "hdmv_pgs_subtitle" else t for t in tracks]
    return tracks


def _track(stream: Stream, survey: StreamSurvey, has_chapters: bool) -> Track:
    context, table = stream.codec_context, survey.table
    codec = survey.codec or getattr(stream, "name", None)
    gopro = stream.type == "data" and _GOPRO_TELEMETRY in stream.metadata.get("handler_name", "")
    return Track(
        index=stream.index,
        kind="chapters" if has_chapters and codec == "bin_data" and not gopro else stream.type,
        codec=codec,
        decoder=None if context is None else context.name,
        profile=stream.profile,
        start_s=table.start_s,
        end_s=table.end_s,
        size_bytes=table.size_bytes,
        sound_formats=frozenset(survey.sound_formats),
        has_gaps=bool(survey.sound_errors or (table.count and table.gaps_s.max() > _AUDIBLE_GAP_S)),
        has_user_data=survey.has_user_data,
        is_telemetry=gopro or survey.cues.is_telemetry,
        fault=None if gopro and table.count else _fault(stream, survey),
    )


def _fault(stream: Stream, survey: StreamSurvey) -> str | None:
    if stream.type == "video":
        return "cover art or a thumbnail" if stream.disposition & STILLS else "not the main picture"
    if stream.type not in ("audio", "subtitle"):
        return "neither picture, sound nor subtitles"
    if not survey.table.count:
        return "empty"
    if stream.codec_context is None or (stream.type == "audio" and not survey.sound_formats):
        return "cannot be decoded"
    return None
