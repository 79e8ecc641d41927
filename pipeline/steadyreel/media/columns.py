"""The columns of a metrics row that describe the video itself."""

from typing import Any

from steadyreel.media.output import Written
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


def output_columns(written: Written) -> dict[str, Any]:
    width, height = written.info.shown_size
    return {
        "output_codec": written.info.codec,
        "output_width": width,
        "output_height": height,
        "dropped_streams": list(written.dropped),
    }
