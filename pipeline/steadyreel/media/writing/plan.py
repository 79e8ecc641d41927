"""What becomes of each track beside the main picture."""

from collections.abc import Iterable
from dataclasses import dataclass

from steadyreel.media.reading.tracks import Track
from steadyreel.media.settings import EncodeSettings

# What MP4 holds in a way that players read. FFmpeg would also write PCM, Vorbis or JPEG into it.
_MP4_CODECS = frozenset(
    {"h264", "hevc", "av1", "vp9", "mpeg4", "aac", "mp3", "ac3", "eac3", "alac", "opus", "flac", "dts", "mov_text"}
)
_TEXT_SUBTITLES = frozenset({"subrip", "srt", "ass", "ssa", "webvtt", "text"})
_WEB_AAC_PROFILES = ("LC", "HE-AAC", "HE-AACv2", None)


@dataclass(frozen=True)
class TrackPlan:
    copied: tuple[Track, ...]
    converted: tuple[Track, ...]
    dropped: tuple[str, ...]
    """Each dropped track, with the reason."""

    @property
    def kept(self) -> list[Track]:
        return sorted(self.copied + self.converted, key=lambda track: track.index)


def plan_tracks(tracks: Iterable[Track], settings: EncodeSettings, into_mp4: bool) -> TrackPlan:
    """Copy what the container can hold, convert what it cannot, and drop the rest."""
    copied, converted, dropped = [], [], []
    for track in tracks:
        if track.kind == "chapters":
            continue  # The muxer writes this track anew.
        if track.is_telemetry and not settings.keep_location:
            dropped.append(f"{track}: holds GPS positions")
        elif track.fault:
            dropped.append(f"{track}: {track.fault}")
        elif len(track.sound_formats) > 1 or (settings.web and track.kind == "audio" and not _plays_in_browsers(track)):
            converted.append(track)
        elif not into_mp4 or fits_mp4(track):
            copied.append(track)
        elif track.kind == "audio" or track.codec in _TEXT_SUBTITLES:
            converted.append(track)
        else:
            dropped.append(f"{track}: MP4 cannot hold it")
    return TrackPlan(tuple(copied), tuple(converted), tuple(dropped))


def fits_mp4(track: Track) -> bool:
    return track.codec in _MP4_CODECS or track.kind == "data"


def _plays_in_browsers(sound: Track) -> bool:
    """Browsers play packets back to back, so a gap must be filled with silence."""
    return sound.codec == "aac" and sound.profile in _WEB_AAC_PROFILES and not sound.has_gaps
