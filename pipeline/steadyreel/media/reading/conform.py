"""Brings decoded frames to one progressive size and pixel format. Frames that have it already are not touched."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import groupby

from av import VideoFormat
from av.filter import Graph

from steadyreel.media.filters import drain, filter_chain
from steadyreel.media.frame import Frame
from steadyreel.media.info import FULL_RANGE, VideoInfo
from steadyreel.media.reading.probe import is_rgb

_SAME_SHAPE = 0.03  # Encoders round sizes to whole blocks, so shapes this close are meant to be the same.


def conformed(
    frames: Iterable[Frame], info: VideoInfo, pixel_aspect: Callable[[], Fraction | None], threads: int
) -> Iterator[Frame]:
    """The frames as `info` describes them. `pixel_aspect` tells that of the frames now being decoded."""
    interlaced = False

    def layout(frame: Frame) -> tuple[int, int, str, int, bool]:
        nonlocal interlaced
        picture = frame.picture
        interlaced = interlaced or picture.interlaced_frame
        return picture.width, picture.height, picture.format.name, picture.color_range, interlaced

    for number, ((width, height, name, colour_range, deinterlace), run) in enumerate(groupby(frames, layout)):
        full_range = colour_range == FULL_RANGE if colour_range else info.full_range
        wanted = (info.width, info.height, info.pixel_format, info.full_range)
        steps = ["bwdif=mode=send_frame:deint=interlaced"] if deinterlace else []
        if (crop := info.crop) and (width, height) == info.stored_size:
            steps.append(f"crop={crop.width}:{crop.height}:{crop.left}:{crop.top}:exact=1")
            width, height = crop.width, crop.height
        if (width, height, name.replace("yuvj", "yuv"), full_range) != wanted:
            aspect = width * float(pixel_aspect() or info.pixel_aspect) / height if number else info.aspect
            # The scaler takes all grey for full range, so grey keeps its values only if both sides claim that.
            ranges = (True, True) if name.startswith("gray") else (full_range, info.full_range)
            steps += _scaling(info, aspect, ranges, from_rgb=is_rgb(VideoFormat(name)))
        yield from _filtered(run, steps, info, threads) if steps else run


def _scaling(info: VideoInfo, aspect: float, full_ranges: tuple[bool, bool], from_rgb: bool) -> list[str]:
    """Filters that fit a picture of this shape into the output's, with bars if the shapes differ."""
    width, height, stretch, bars = info.width, info.height, aspect / info.aspect, []
    if abs(stretch - 1) > _SAME_SHAPE:
        width, height = _even(width * min(1, stretch)), _even(height / max(1, stretch))
        bars = [f"pad={info.width}:{info.height}:-1:-1"]
    before, after = ("full" if full else "limited" for full in full_ranges)
    options = f"flags=bicubic+accurate_rnd:in_range={before}:out_range={after}:out_chroma_loc={info.chroma_location}"
    matrix = ":out_color_matrix=bt709" if from_rgb else ""
    return [f"scale={width}:{height}:{options}{matrix}", f"format={info.pixel_format}", *bars]


def _even(length: float) -> int:
    return 2 * max(1, round(length / 2))


def _filtered(frames: Iterable[Frame], steps: list[str], info: VideoInfo, threads: int) -> Iterator[Frame]:
    graph: Graph | None = None
    waiting: deque[Frame] = deque()  # The deinterlacer answers one frame late.

    def ready(graph: Graph) -> Iterator[Frame]:
        for picture in drain(graph):
            frame = waiting.popleft()
            picture.color_range, picture.colorspace = info.colour.range, info.colour.matrix
            yield Frame(picture, frame.time_s, frame.duration_s)

    for number, frame in enumerate(frames):
        picture = frame.picture
        if graph is None:
            matrix = 0 if is_rgb(picture.format) else info.colour.matrix
            buffer = (
                f"buffer=video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}:time_base=1/25"
                f":pixel_aspect=1/1:colorspace={matrix}:range={picture.color_range}"
            )
            graph = filter_chain([buffer, *steps, "buffersink"], threads)
        picture.pts = number
        waiting.append(frame)
        graph.push(picture)
        yield from ready(graph)
    if graph is not None:
        graph.push(None)
        yield from ready(graph)
