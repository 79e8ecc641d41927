"""Sets up the encoder so that its output keeps the source's colours, shape and rough size."""

from collections.abc import Mapping
from fractions import Fraction

import cv2
from av.codec.context import Flags
from av.container import OutputContainer
from av.video.stream import VideoStream

from steadyreel.media.hardware import nvenc
from steadyreel.media.info import VideoInfo
from steadyreel.media.settings import EncodeSettings

# The bits that a codec needs for the same picture, beside H.264. Older codecs count as H.264, which is generous.
_RELATIVE_BITS = {"hevc": 0.65, "vp9": 0.65, "av1": 0.55}
_FLOOR_BITS = 0.7  # A frame of n pixels may always have this times n ** 0.75 bits, for each unit of growth.
_NO_CAP_BITS_PER_PIXEL = 2  # A cap above this would do nothing but raise the level that players must support.
_BUFFER_S = 2
_AVX_512 = 13  # OpenCV's number for it, which has no name in Python


def add_encoder(
    output: OutputContainer, info: VideoInfo, tick: Fraction, settings: EncodeSettings, threads: int
) -> VideoStream:
    """Add a stream that encodes frames like those of `info`, whose times are counted in `tick`."""
    codec = settings.codec_for(info.bit_depth)
    cap = bit_rate_cap(info, codec, settings.max_growth)
    name, pixel_format, options = nvenc(codec, info, settings, cap) or _software(codec, info, settings, threads)
    if cap:
        options |= {"maxrate": str(cap), "bufsize": str(cap * _BUFFER_S)}
    if not info.has_even_ends:
        options["bf"] = "0"  # With reordered frames, MP4 gives the last ones the durations of the first.
    options["a53cc"] = "0"  # A source's own frame would bring its closed captions along, unchecked.
    options["chroma_sample_location"] = info.chroma_location
    stream = output.add_stream(name, info.frame_rate, options, width=info.width, height=info.height, time_base=tick)
    assert isinstance(stream, VideoStream)
    context, colour = stream.codec_context, info.colour
    context.pix_fmt, context.sample_aspect_ratio = pixel_format, info.pixel_aspect
    context.color_range, context.colorspace = colour.range, colour.matrix
    context.color_primaries, context.color_trc = colour.primaries, colour.transfer
    context.flags |= Flags.frame_duration
    context.thread_count = threads
    context.thread_type = "FRAME"  # PyAV's default, slices, is slower and compresses worse.
    if codec == "hevc":
        context.codec_tag = "hvc1"  # Apple's players refuse the default, hev1.
    stream.set_display_matrix(info.display_matrix)
    return stream


def bit_rate_cap(info: VideoInfo, codec: str, max_growth: float) -> int | None:
    """The most bits a second that an output in this codec may take, or None where no cap is needed."""
    pixels, rate = info.width * info.height, float(info.frame_rate)
    like_source = info.bit_rate * max(1.0, _RELATIVE_BITS.get(codec, 1.0) / _RELATIVE_BITS.get(info.codec, 1.0))
    # A warp moves a starved source's blocks off the encoder's grid, so keeping its detail takes more bits than it had.
    cap = max_growth * max(like_source, _FLOOR_BITS * pixels**0.75 * rate)
    return round(cap) if cap < min(_NO_CAP_BITS_PER_PIXEL * pixels * rate, 1e9) else None


def _software(codec: str, info: VideoInfo, settings: EncodeSettings, threads: int) -> tuple[str, str, dict[str, str]]:
    options = {"crf": f"{settings.crf:g}", "preset": settings.encoder_preset}
    display, light = info.colour.mastering_display, info.colour.light_level
    if codec == "h264":
        # Without cpu-independent, x264's AVX-512 code gives other bytes on every run. Elsewhere it only costs 4%.
        is_erratic = cv2.checkHardwareSupport(_AVX_512)
        params = {"cpu-independent": "1" if is_erratic else None, "mastering-display": display, "cll": light}
        return "libx264", info.pixel_format, options | {"x264-params": _joined(params)}
    # x265 sizes its pool by the machine's cores, not by the thread count.
    params = {"log-level": "error", "pools": str(threads), "master-display": display, "max-cll": light}
    if info.bit_depth > 8:
        params |= {"cbqpoffs": "-6", "crqpoffs": "-6"}  # Otherwise flat colours drift by more than one 10-bit step.
    return "libx265", info.pixel_format, options | {"x265-params": _joined(params)}


def _joined(params: Mapping[str, str | None]) -> str:
    return ":".join(f"{name}={value}" for name, value in params.items() if value)
