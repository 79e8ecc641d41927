"""Writes arrays as a plain H.264 MP4."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, count
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from steadyreel.errors import UsageError
from steadyreel.media.info import VideoInfo
from steadyreel.media.output import create
from steadyreel.media.settings import EncodeSettings, Preset
from steadyreel.media.writing.encoder import add_encoder

_TICK = Fraction(1, 120_000)


def write_video(
    path: Path,
    pictures: Iterable[np.ndarray],
    rate: float | Fraction = 30,
    times_s: Iterable[float] | None = None,
    crf: float = 18,
    preset: Preset = "veryfast",
    threads: int = 1,
) -> int:
    """Stream uint8 pictures, RGB (h, w, 3) or grey (h, w), to a file, and return how many there were.

    They are shown at `times_s` if given, else at `rate`. An odd last row or column is cut. An error leaves no file.
    """
    pictures = iter(pictures)
    first = next(pictures, None)
    if first is None:
        raise UsageError(f"there are no frames to write to {path}")
    height, width = (side - side % 2 for side in first.shape[:2])
    rate = Fraction(rate).limit_denominator(1001)
    info = VideoInfo(width, height, rate, has_even_ends=times_s is None)
    settings = EncodeSettings(crf, preset, max_growth=np.inf, hardware_codecs="off")
    times = iter(times_s) if times_s is not None else (float(number / rate) for number in count())
    scaler, written = VideoReformatter(), 0
    try:
        with create(path, movflags="+faststart") as output:
            stream = add_encoder(output, info, _TICK, settings, threads)
            for picture, time_s in zip(chain([first], pictures), times, strict=times_s is not None):
                frame = _as_yuv(picture[:height, :width], scaler)
                frame.time_base, frame.pts, frame.duration = _TICK, round(time_s / _TICK), round(1 / rate / _TICK)
                output.mux(stream.encode(frame))
                written += 1
            output.mux(stream.encode(None))
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return written


def _as_yuv(picture: np.ndarray, scaler: VideoReformatter) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24" if picture.ndim == 3 else "gray")
    return scaler.reformat(
        frame,
        format="yuv420p",
        dst_colorspace=Colorspace.ITU709,
        src_color_range=ColorRange.JPEG,
        dst_color_range=ColorRange.MPEG,
        interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
        threads=1,
    )
