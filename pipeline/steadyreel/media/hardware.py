"""NVENC and NVDEC, each used only after a trial. FFmpeg lists both on machines that have neither."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, lru_cache

import av
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from steadyreel.errors import SteadyreelError
from steadyreel.media.info import VideoInfo
from steadyreel.media.settings import EncodeSettings

_NVENC_FORMATS = {
    ("h264", "yuv420p"): "yuv420p",
    ("hevc", "yuv420p"): "yuv420p",
    ("hevc", "yuv420p10le"): "p010le",
}
_NVENC_PRESETS = {"ultrafast": "p1", "superfast": "p2", "veryfast": "p4", "faster": "p4", "fast": "p5", "medium": "p5"}
_NVDEC_CODECS = ("h264", "hevc", "vp9")  # Their standards fix every decoded value, so the frames equal the CPU's.
_NVDEC_FORMATS = {"nv12": "yuv420p", "p010le": "yuv420p10le"}
_NVDEC_LEAST_PIXELS = 2e8  # About 100 frames of 1080p. Starting a CUDA context would outweigh less.


class HardwareError(SteadyreelError):
    """NVENC or NVDEC cannot do this video, which the CPU's codecs then do."""


def nvenc(
    codec: str, info: VideoInfo, settings: EncodeSettings, cap: int | None
) -> tuple[str, str, dict[str, str]] | None:
    """The name, pixel format and options of the NVENC encoder for these frames, if there is one that works."""
    name, pixel_format = f"{codec}_nvenc", _NVENC_FORMATS.get((codec, info.pixel_format))
    hdr10 = info.colour.mastering_display or info.colour.light_level  # Only x264 and x265 take these as options.
    if settings.hardware_codecs == "off" or hdr10 or pixel_format is None or settings.crf < 1:
        return None
    if not _encodes(name, pixel_format, info.width, info.height):
        return None
    options = {"preset": _NVENC_PRESETS.get(settings.encoder_preset, "p7"), "rc": "vbr", "extra_sei": "0"}
    if cap:  # The quality mode would ignore `bufsize`. This spends up to the cap, but on no finer a quantiser than crf.
        options |= {"b": str(cap), "qmin": str(round(settings.crf)), "qmax": "51"}
    else:
        options |= {"cq": f"{settings.crf:g}"}
    if info.bit_depth > 8:
        options |= {"qp_cb_offset": "-6", "qp_cr_offset": "-6"}  # As for x265.
    return name, pixel_format, options


def is_nvenc(stream: VideoStream) -> bool:
    return stream.codec_context.name.endswith("_nvenc")


class NvencGuard:
    """Turns NVENC's faults into HardwareError, a bit rate over the cap among them. It leaves other encoders alone."""

    def __init__(self, stream: VideoStream, frame_s: Fraction) -> None:
        self._stream, self._is_nvenc = stream, is_nvenc(stream)
        options = stream.codec_context.options
        self._bits_per_frame = float(options.get("maxrate", "inf")) * frame_s
        self._buffer_bits = float(options.get("bufsize", "inf"))
        self._bits_ahead = 0.0  # Of what the capped rate has carried away.

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, ValueError) as error:
            if self._is_nvenc:
                raise HardwareError(str(error)) from error
            raise

    def encode(self, picture: av.VideoFrame | None) -> list[av.Packet]:
        with self.watching():
            packets = self._stream.encode(picture)
        for packet in packets if self._is_nvenc else ():
            self._bits_ahead = max(0.0, self._bits_ahead - self._bits_per_frame) + 8 * packet.size
            if self._bits_ahead > self._buffer_bits:
                raise HardwareError("it went over the cap on the bit rate")
        return packets


def nvdec(info: VideoInfo, settings: EncodeSettings) -> HWAccel | None:
    """What makes a decoder run on NVDEC, if that works and is worth starting."""
    worthwhile = info.codec in _NVDEC_CODECS and info.width * info.height * info.frame_count >= _NVDEC_LEAST_PIXELS
    # It conceals damage without a word, and a copy for browsers must have none.
    is_allowed = settings.hardware_codecs == "auto" and not settings.web
    return HWAccel("cuda") if is_allowed and worthwhile and _decodes() else None


def as_from_the_cpu(frame: av.VideoFrame, scaler: VideoReformatter) -> av.VideoFrame:
    """NVDEC interleaves chroma. Parting it here changes no value, where a scaling filter would move it."""
    if frame.format.name not in _NVDEC_FORMATS:
        raise HardwareError(f"NVDEC gave {frame.format.name}")
    return scaler.reformat(frame, format=_NVDEC_FORMATS[frame.format.name], threads=1)


@lru_cache(maxsize=64)
def _encodes(name: str, pixel_format: str, width: int, height: int) -> bool:
    try:
        return bool(_one_frame(name, pixel_format, width, height))
    except (av.FFmpegError, ValueError):
        return False


@cache
def _decodes() -> bool:
    try:
        decoder = av.CodecContext.create("h264", "r", HWAccel("cuda", allow_software_fallback=False))
        packets = [*_one_frame("libx264", "yuv420p", 256, 256), None]
        return bool([frame for packet in packets for frame in decoder.decode(packet)]) and decoder.is_hwaccel
    except (av.FFmpegError, ValueError, NotImplementedError):
        return False


def _one_frame(name: str, pixel_format: str, width: int, height: int) -> list[av.Packet]:
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = width, height, pixel_format, Fraction(1, 30)
    encoder.open()
    return encoder.encode(av.VideoFrame(width, height, pixel_format)) + encoder.encode(None)
