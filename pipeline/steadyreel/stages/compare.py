"""Writes two videos side by side, upright, at one height and in step."""

from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from steadyreel.core.mesh import Pixels
from steadyreel.errors import RejectedError, UsageError
from steadyreel.media.frame import Frame
from steadyreel.media.in_step import has_same_frames, in_step
from steadyreel.media.info import VideoInfo
from steadyreel.media.source import Source, open_source
from steadyreel.media.writer import write_video
from steadyreel.store.places import Place

_ALL_CORES = 0


def compare(
    source: str | Place, stabilized: str | Place, out: str | Place, height: int = 720, overwrite: bool = False
) -> Place:
    """Writes `out`, which appears only when complete, and returns its place."""
    inputs, out = (Place.of(source), Place.of(stabilized)), Place.of(out)
    if height < 16:
        raise UsageError(f"--height must be at least 16, not {height}")
    if not out.name.lower().endswith(".mp4"):
        raise UsageError(f"the name of the video to write must end in .mp4: {out}")
    if any(out.name_within(place) == "" for place in inputs):
        raise UsageError(f"{out} is one of the two videos to compare: choose another name")
    if out.stat() and not overwrite:
        raise UsageError(f"{out} exists: choose another name, or pass --overwrite")
    with TemporaryDirectory(prefix="steadyreel-compare-") as scratch:
        left, right = (_opened(place, Path(scratch, str(number))) for number, place in enumerate(inputs))
        pictures, times = tee(_side_by_side(left, right, height))
        path = Path(scratch, "compared.mp4")
        write_video(
            path,
            (picture for picture, _ in pictures),
            right.info.frame_rate,
            (time_s for _, time_s in times),
            crf=20,
            threads=_ALL_CORES,
        )
        out.publish(path)
    return out


def _opened(place: Place, folder: Path) -> Source:
    if place.stat() is None:
        raise UsageError(f"{place} is not a file")
    try:
        return open_source(place.fetch(folder))
    except RejectedError as error:
        raise RejectedError(f"{place}: {error}") from None


def _side_by_side(left: Source, right: Source, most_rows: int) -> Iterator[tuple[Pixels, float]]:
    height = min(most_rows, left.info.width if left.info.quarter_turns % 2 else left.info.height)
    by_order = has_same_frames(right.info, left.info)
    for stabilized, source in in_step(right.frames(_ALL_CORES), left.frames(_ALL_CORES), by_order):
        if source is None:
            return
        panels = _panel(source, left.info, height, "source"), _panel(stabilized, right.info, height, "stabilized")
        yield np.hstack(panels), stabilized.time_s


def _panel(frame: Frame, info: VideoInfo, height: int, caption: str) -> Pixels:
    size = max(2, round(height * info.upright_aspect)), height
    panel = np.ascontiguousarray(info.upright(frame.rgb(*(size[::-1] if info.quarter_turns % 2 else size))))
    scale, margin = min(size) / 600, min(size) // 40
    (width, rows), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    panel[: rows + 2 * margin, : width + 2 * margin] //= 3
    cv2.putText(
        panel, caption, (margin, rows + margin), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA
    )
    return panel
