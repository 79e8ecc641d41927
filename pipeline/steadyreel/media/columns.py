"""The columns of a metrics row that describe the source and the output."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from steadyreel.media.output import Written
from steadyreel.media.source import Source

# An iPhone's own key is when it filmed; `creation_time` may be when the clip was exported.
_CAPTURE_TAGS = ("com.apple.quicktime.creationdate", "creation_time", "date_recorded", "date")


def video_columns(source: Source, frames: int) -> dict[str, Any]:
    """Call it after a full pass over the source's frames, which counts the damage."""
    info, findings = source.info, source.findings
    return {
        "frames": frames,
        "width": info.width,
        "height": info.height,
        "duration_s": info.duration_s,
        "fps": float(info.frame_rate),
        "codec": info.codec,
        "container": source.container,
        "rotation": -90 * info.quarter_turns % 360,
        "bit_depth": info.source_bit_depth,
        "hdr": "dolby_vision" if info.dolby_vision else info.colour.hdr,
        "has_audio": any(track.kind == "audio" and track.size_bytes for track in source.others),
        "captured_at": _captured_at(source.tags),
        "decode_errors": max(findings.decode_errors, findings.lost_frames),
        "repaired_timestamps": findings.repaired_timestamps,
    }


def output_columns(written: Written) -> dict[str, Any]:
    width, height = written.info.shown_size
    return {
        "output_codec": written.info.codec,
        "output_width": width,
        "output_height": height,
        "dropped_streams": list(written.dropped),
    }


def _captured_at(tags: Mapping[str, str]) -> datetime | None:
    """A time with no zone is taken as UTC. A camera whose clock was never set writes 1904 or 1970."""
    values = {key.lower(): value for key, value in tags.items()}
    for key in _CAPTURE_TAGS:
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(values.get(key, "").strip())
            if time.year > 1970:
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None
