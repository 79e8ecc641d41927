"""A video file, checked and ready to be decoded any number of times."""

import math
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.frame import Frame
from steadyreel.media.hardware import nvdec
from steadyreel.media.info import VideoInfo
from steadyreel.media.reading.conform import conformed
from steadyreel.media.reading.decode import Decoder, Findings, first_frame, prepare
from steadyreel.media.reading.demux import (
    Demuxer,
    allows_discontinuities,
    is_mp4,
    not_a_video,
    time_base_of,
    video_stream,
)
from steadyreel.media.reading.headers import container_name, picture_header
from steadyreel.media.reading.losses import check_size, count_glitches
from steadyreel.media.reading.probe import describe
from steadyreel.media.reading.survey import inspect, survey
from steadyreel.media.reading.tags import read_tags
from steadyreel.media.reading.timeline import splice
from steadyreel.media.reading.timing import timed
from steadyreel.media.reading.tracks import STILLS, Track, list_tracks, main_picture
from steadyreel.media.settings import EncodeSettings, Limits

_IMAGE_BRANDS = ("avif", "heic", "heix", "mif1")
_LONGEST_LEAD_IN_S = 10


@dataclass
class Source:
    """Holds no open file, so it needs no closing, and its passes may run at once on different threads."""

    demuxer: Demuxer
    container: str
    """The format's usual name, such as `mov` or `webm`."""
    tags: Mapping[str, str]
    info: VideoInfo
    picture: Track
    others: tuple[Track, ...]
    """Every stream but the main picture."""
    origin_s: float
    """The moment on the file's own clock from which times are counted."""
    edit_lead_s: float
    """How long the edit list shows part of a hidden frame, before the first whole one."""
    edit_end_s: float
    """Where the edit list ends, counted from the origin. Infinite if there is none."""
    tick: Fraction
    indexed: bool
    settings: EncodeSettings
    has_samsung_slow_motion: bool
    glitches: int
    spliced_jumps: int
    """With `glitches`, the damage that shows without decoding."""
    findings: Findings = field(default_factory=Findings)
    """That, and what the last full pass met."""

    @property
    def path(self) -> Path:
        return self.demuxer.path

    @property
    def shown_until_s(self) -> float:
        """After a full pass: the edit list's end, which may cut the last frame short, unless frames came after it."""
        last_s = max(self.findings.times_s, default=math.inf) + self.edit_lead_s
        return self.edit_end_s if last_s + 0.001 < self.edit_end_s else math.inf

    def frames(self, threads: int = 1) -> Generator[Frame]:
        """Every frame from the start, as `info` describes them, at strictly increasing times.

        Raises RejectedError on coming to a stretch that cannot be decoded.
        """
        findings, interval_s = (
            Findings(lost_frames=self.glitches, repaired_timestamps=self.spliced_jumps),
            float(1 / self.info.frame_rate),
        )
        decoder = Decoder(self.demuxer, self.reopen, self.picture, interval_s, findings)
        quick = not self.findings.decode_errors  # A threaded pass would restart at the first error.
        pictures = decoder.frames(threads, nvdec(self.info, self.settings)) if quick else decoder.frames(1, None)
        frames = timed(pictures, self.tick, self.origin_s, interval_s, findings)
        yield from conformed(frames, self.info, lambda: decoder.pixel_aspect, threads)
        self.findings = findings

    def reopen(
        self, probing: Iterable[Track] = (), device: HWAccel | None = None
    ) -> AbstractContextManager[InputContainer]:
        """The file from its start. An indexed one is spared FFmpeg's trial decoding, but for the tracks named."""
        decoders = [track.decoder for track in probing if track.decoder] if self.indexed else None
        return self.demuxer.open(decoders, device)


def open_source(
    path: Path,
    limits: Limits = Limits(),  # noqa: B008
    settings: EncodeSettings = EncodeSettings(),  # noqa: B008
    progress: Callable[[], object] = lambda: None,
) -> Source:
    """Check a file and describe it. Raises RejectedError for a fault of the file's, and OSError for one of the disk's.

    `settings` decide the pixel format of its frames. Every pass over the file, or over an output made from it, calls
    `progress` often, on whichever thread runs the pass.
    """
    size_bytes = path.stat().st_size
    if size_bytes > limits.max_gigabytes * 1e9:
        raise _over_limit(f"the file has {size_bytes / 1e9:.3g} GB, over the limit of {limits.max_gigabytes:g}")
    # Decoders count the padding of their buffers too.
    max_pixels = int(min(limits.max_megapixels * 1.1e6 + 65_536, 2**31 - 1))
    with Demuxer(path, progress).open(decoders=()) as container:
        _check_header(path, container, limits)
        indexed, name, format_name = is_mp4(container), container_name(path, container), container.format.name
    demuxer, structure = inspect(Demuxer(path, progress, max_pixels), format_name)

    with demuxer.open(() if indexed else None) as container:
        check_size(container, structure)
        surveys = survey(demuxer, container)
        tables, index = [each.table for each in surveys], main_picture(container, surveys)
        if index is None:
            raise not_a_video(path, "the file has no video track that can be decoded", ReasonCode.NO_PICTURE)
        glitches = count_glitches(container, structure, tables, index)
        header = picture_header(path, container, video_stream(container, index), structure)
        if header.earliest_s is not None and tables[index].start_s < header.earliest_s - 0.001:
            # FFmpeg shows a track too early if its edit starts before its first keyframe.
            tables[index].shift(slice(None), header.earliest_s - tables[index].start_s)
        discontinuous = allows_discontinuities(container)
        repairs = splice(tables, structure.recordings, discontinuous)
        tracks, tags = list_tracks(container, surveys), read_tags(container.metadata)
    demuxer = replace(demuxer, shifts={number: table.shifts for number, table in enumerate(tables) if table.shifts})
    picture, others = tracks[index], tuple(track for track in tracks if track.index != index)
    if picture.end_s - picture.start_s > limits.max_hours * 3600:
        raise _over_limit(f"the video is longer than the limit of {limits.max_hours:g} hours")

    with demuxer.open(() if indexed else None) as container:
        stream = video_stream(container, index)
        prepare(stream, max_pixels)
        first = first_frame(stream, demuxer.packets(container, [index]), max_pixels)
        if first is None:
            raise not_a_video(path, "no frame of the video can be decoded")
        _check_pixels(first.width, first.height, limits)
        info = replace(describe(stream, first, tables[index], header.crop, settings), size_bytes=size_bytes)
        tick = time_base_of(stream)
    start_s = min([picture.start_s, *(max(0.0, t.start_s) for t in others if t.kind == "audio" and not t.fault)])
    keeps_clock = 0 <= start_s < _LONGEST_LEAD_IN_S and not discontinuous
    origin_s = 0.0 if keeps_clock else start_s
    return Source(
        demuxer=demuxer,
        container=name,
        tags=tags,
        info=info,
        picture=picture,
        others=others,
        origin_s=origin_s,
        edit_lead_s=header.lead_s,
        edit_end_s=header.latest_s - origin_s,
        tick=tick,
        indexed=indexed,
        settings=settings,
        has_samsung_slow_motion=structure.has_samsung_slow_motion,
        glitches=glitches,
        spliced_jumps=repairs,
    )


def _check_header(path: Path, container: InputContainer, limits: Limits) -> None:
    if container.metadata.get("major_brand") in _IMAGE_BRANDS:
        raise RejectedError("the file is an image, not a video", ReasonCode.NOT_VIDEO)
    pictures = [stream for stream in container.streams.video if not stream.disposition & STILLS]
    if not pictures and container.streams.audio and container.format.name not in ("flv", "mpeg"):  # It may come later.
        raise not_a_video(path, "the file has only audio, and no video track", ReasonCode.NO_PICTURE)
    for stream in pictures:
        if stream.codec_context is not None:
            _check_pixels(stream.codec_context.width, stream.codec_context.height, limits)


def _check_pixels(width: int, height: int, limits: Limits) -> None:
    if width * height > limits.max_megapixels * 1e6:
        raise _over_limit(f"the frames are {width}×{height}, over the limit of {limits.max_megapixels:g} megapixels")


def _over_limit(message: str) -> RejectedError:
    return RejectedError(message, ReasonCode.OVER_LIMIT)
