"""NVENC and NVDEC, each used only after a trial. FFmpeg lists both on machines that have neither."""

from fractions import Fraction
from functools import cache, lru_cache

import av
from av.codec.hwaccel import HWAccel

from steadyreel.media.info import VideoInfo
from steadyreel.media.settings import EncodeSettings

_NVENC_FORMATS = {"yuv420p": "yuv420p", "yuv420p10le": "p010le"}
_NVENC_PRESETS = {"ultrafast": "p1", "superfast": "p2", "veryfast": "p4", "faster": "p4", "fast": "p5", "medium": "p5"}
_NVDEC_CODECS = ("h264", "hevc", "vp9")  # Their standards fix every decoded value, so the frames equal the CPU's.
_NVDEC_LEAST_PIXELS = 2e8  # About 100 frames of 1080p. Starting a CUDA context would outweigh less.


def nvenc(codec: str, info: VideoInfo, settings: EncodeSettings) -> tuple[str, str, dict[str, str]] | None:
    """The name, pixel format and options of the NVENC encoder for these frames, if there is one that works."""
    name, pixel_format = f"{codec}_nvenc", _NVENC_FORMATS.get(info.pixel_format)
    hdr10 = info.colour.mastering_display or info.colour.light_level  # Only x264 and x265 take these as options.
    if settings.hardware_codecs == "off" or hdr10 or pixel_format is None or settings.crf == 0:
        return None
    if not _encodes(name, pixel_format, info.width, info.height):
        return None
    preset = _NVENC_PRESETS.get(settings.encoder_preset, "p7")
    return name, pixel_format, {"preset": preset, "rc": "vbr", "cq": f"{settings.crf:g}"}


def nvdec(info: VideoInfo, settings: EncodeSettings) -> HWAccel | None:
    """What makes a decoder run on NVDEC, if that works and is worth starting."""
    worthwhile = info.codec in _NVDEC_CODECS and info.width * info.height * info.frame_count >= _NVDEC_LEAST_PIXELS
    return HWAccel("cuda") if settings.hardware_codecs == "auto" and worthwhile and _decodes() else None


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
    except (av.FFmpegError, ValueError):
        return False


def _one_frame(name: str, pixel_format: str, width: int, height: int) -> list[av.Packet]:
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = width, height, pixel_format, Fraction(1, 30)
    encoder.open()
    return encoder.encode(av.VideoFrame(width, height, pixel_format)) + encoder.encode(None)
