"""Which frame of its original each frame of a video came from."""

from collections.abc import Iterable, Iterator

from steadyreel.media.frame import Frame
from steadyreel.media.info import VideoInfo

_COUNTING_SLACK = 2  # counts come from packets, and a few packets hold no frame


def has_same_frames(video: VideoInfo, original: VideoInfo) -> bool:
    return abs(video.frame_count - original.frame_count) <= _COUNTING_SLACK


def in_step(
    frames: Iterable[Frame], originals: Iterable[Frame], by_order: bool
) -> Iterator[tuple[Frame, Frame | None]]:
    """Each frame with its original frame, or with None once those have run out.

    Go by order when both videos have the same frames, since some tools rewrite the times. Otherwise frames were dropped
    or added, and the one shown at the same time since the start is taken.
    """
    originals = iter(originals)
    original = next(originals, None)
    offset_s = None
    for frame in frames:
        if original and not by_order:
            offset_s = original.time_s - frame.time_s if offset_s is None else offset_s
            while original and frame.time_s + offset_s > original.time_s + 0.75 * original.duration_s:
                original = next(originals, None)
        yield frame, original
        if by_order:
            original = next(originals, None)
