"""The columns of a metrics row that describe the video itself."""

from typing import Any

from steadyreel.media.source import Source


def video_columns(source: Source, frames: int) -> dict[str, Any]:
    """Call it after a full pass over the source's frames, which counts the damage."""
    info = source.info
    return {
        "frames": frames,
        "width": info.width,
        "height": info.height,
        "duration_s": info.duration_s,
        "fps": float(info.frame_rate),
        "codec": info.codec,
        "decode_errors": source.damage.decode_errors,
        "repaired_timestamps": source.damage.repaired_timestamps,
    }
