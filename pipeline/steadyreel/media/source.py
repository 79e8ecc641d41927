"""A video file, checked and ready to be decoded any number of times."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from steadyreel.errors import RejectedError
from steadyreel.media.decode import Damage, Decoder, first_frame, prepare, timed
from steadyreel.media.frame import Frame
from steadyreel.media.hardware import nvdec
from steadyreel.media.info import VideoInfo
from steadyreel.media.reading.conform import conformed
from steadyreel.media.reading.demux import (
    allows_discontinuities,
    is_mp4,
    not_a_video,
    open_input,
    read_packets,
    time_base_of,
    video_stream,
)
from steadyreel.media.reading.probe import STILLS, describe, main_picture
from steadyreel.media.reading.survey import survey
from steadyreel.media.settings import EncodeSettings, Limits
from steadyreel.media.tracks import Track, list_tracks

_IMAGE_BRANDS = ("avif", "heic", "heix", "mif1")
_LONGEST_LEAD_IN_S = 10


@dataclass
class Source:
    """Holds no open file, so it needs no closing, and its passes may run on different threads."""

    path: Path
    info: VideoInfo
    picture: Track
    others: tuple[Track, ...]
    """Every stream but the main picture."""
    origin_s: float
    """The moment on the file's own clock from which times are counted."""
    tick: Fraction
    indexed: bool
    max_pixels: int
    settings: EncodeSettings
    progress: Callable[[], object]
    """Called often by every long pass, from whichever thread runs it."""
    damage: Damage = field(default_factory=Damage)
    """What the last full pass met."""

    def frames(self, threads: int = 1) -> Generator[Frame]:
        """Every frame from the start, as `info` describes them, at strictly increasing times.

        Raises RejectedError, at the end, if the video cannot be decoded from some point on.
        """
        damage = Damage()
        decoder = Decoder(self.reopen, self.picture.index, self.max_pixels, damage)
        quick = not self.damage.decode_errors  # A threaded pass would restart at the first error.
        pictures = decoder.frames(threads, nvdec(self.info, self.settings)) if quick else decoder.frames(1, None)
        frames = timed(pictures, self.tick, self.origin_s, float(1 / self.info.frame_rate), damage)
        yield from conformed(frames, self.info, lambda: decoder.pixel_aspect, threads)
        self.damage = damage

    def reopen(self, probing: Iterable[Track] = (), device: HWAccel | None = None) -> InputContainer:
        """The file from its start. An indexed one is spared FFmpeg's trial decoding, but for the tracks named."""
        decoders = [track.decoder for track in probing if track.decoder] if self.indexed else None
        return open_input(self.path, decoders, self.max_pixels, device)


def open_source(
    path: Path,
    limits: Limits = Limits(),  # noqa: B008
    settings: EncodeSettings = EncodeSettings(),  # noqa: B008
    progress: Callable[[], object] = lambda: None,
) -> Source:
    """Check a file and describe it, or raise RejectedError. `settings` decide the pixel format of its frames."""
    size_bytes = path.stat().st_size
    if size_bytes > limits.max_gigabytes * 1e9:
        raise RejectedError(f"the file has {size_bytes / 1e9:.3g} GB, over the limit of {limits.max_gigabytes:g}")
    # Decoders count the padding of their buffers too.
    max_pixels = int(min(limits.max_megapixels * 1.1e6 + 65_536, 2**31 - 1))
    with open_input(path, decoders=()) as container:
        _check_header(container, limits)
        indexed = is_mp4(container)
    with open_input(path, () if indexed else None, max_pixels) as container:
        stats = survey(container, limits)
        chosen = main_picture(container, stats)
        if chosen is None:
            raise not_a_video(path, "the file has no video track that can be decoded")
        index, tracks = chosen.index, list_tracks(container, stats)
    with open_input(path, () if indexed else None, max_pixels) as container:
        stream = video_stream(container, index)
        prepare(stream, max_pixels)
        first = first_frame(stream, read_packets(container, [index]))
        if first is None:
            raise not_a_video(path, "no frame of the video can be decoded")
        _check_pixels(first.width, first.height, limits)
        picture, others = tracks[index], tuple(track for track in tracks if track.index != index)
        start_s = min([picture.start_s, *(max(0.0, t.start_s) for t in others if t.kind == "audio" and not t.fault)])
        keeps_clock = 0 <= start_s < _LONGEST_LEAD_IN_S and not allows_discontinuities(container)
        info = describe(stream, first, stats[index], settings)
        return Source(
            path,
            info,
            picture,
            others,
            0.0 if keeps_clock else start_s,
            time_base_of(stream),
            indexed,
            max_pixels,
            settings,
            progress,
        )


def _check_header(container: InputContainer, limits: Limits) -> None:
    if container.metadata.get("major_brand") in _IMAGE_BRANDS:
        raise RejectedError("the file is an image, not a video")
    pictures = [stream for stream in container.streams.video if not stream.disposition & STILLS]
    if not pictures and container.streams.audio:
        raise not_a_video(Path(container.name), "the file has only audio, and no video track")
    for stream in pictures:
        if stream.codec_context is not None:
            _check_pixels(stream.width, stream.height, limits)


def _check_pixels(width: int, height: int, limits: Limits) -> None:
    if width * height > limits.max_megapixels * 1e6:
        raise RejectedError(f"the frames are {width}×{height}, over the limit of {limits.max_megapixels:g} megapixels")
