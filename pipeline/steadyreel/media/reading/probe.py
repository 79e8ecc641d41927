"""Describes the main picture from its first frame."""

import struct
from dataclasses import replace
from fractions import Fraction

import av
from av.stream import Disposition
from av.video.stream import VideoStream

from steadyreel.media.info import BT709, FULL_RANGE, Colour, Crop, VideoInfo
from steadyreel.media.reading.demux import as_fraction
from steadyreel.media.reading.packets import PacketTable
from steadyreel.media.settings import SMALLEST_SIDE, EncodeSettings

_RGB, _UNSPECIFIED, _RESERVED = 0, 2, 3  # Colour matrices.
_CENTRED_CHROMA = ("mjpeg", "mpeg1video", "h263", "flv1")


def describe(
    stream: VideoStream, first: av.VideoFrame, table: PacketTable, crop: Crop | None, settings: EncodeSettings
) -> VideoInfo:
    """Describe the frames of a stream, whose first has just been decoded, as they will be delivered."""
    side_data = {kind.name: bytes(data) for kind, data in first.side_data.items()}
    source_depth = max(component.bits for component in first.format.components)
    depth = 8 if source_depth <= 8 else 10 if source_depth <= 10 or settings.codec == "h264" else 12
    least_side = SMALLEST_SIDE if depth > 8 or settings.codec == "hevc" else 2
    crop = _within(crop, first)
    shown = crop or first
    stored_aspect = as_fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio) or Fraction(1)
    codec = stream.codec_context.codec.canonical_name
    rate, packets_per_frame = _frame_rate(stream, first, table)
    info = VideoInfo(
        width=shown.width,
        height=shown.height,
        crop=crop,
        stored_size=(first.width, first.height),
        pixel_aspect=stored_aspect,
        pixel_format=f"yuv{_sampling(first.format, settings)}p" + ("" if depth == 8 else f"{depth}le"),
        bit_depth=depth,
        source_bit_depth=source_depth,
        chroma_location="center" if codec in _CENTRED_CHROMA else "left",
        colour=_colour(first, side_data),
        display_matrix=struct.unpack("9i", side_data["DISPLAYMATRIX"]) if "DISPLAYMATRIX" in side_data else None,
        codec=codec,
        profile=stream.codec_context.profile,
        dolby_vision="DOVI_METADATA" in side_data,
        has_captions="A53_CC" in side_data,
        has_dynamic_hdr="DYNAMIC_HDR_PLUS" in side_data or "DOVI_METADATA" in side_data,
        bit_rate=8 * table.size_bytes / (table.count * table.interval_s),
        frame_rate=rate,
        has_even_ends=table.has_even_ends,
        frame_count=max(1, table.count // packets_per_frame),
        duration_s=table.end_s - table.start_s,
        unwarpable=_unwarpable(stream, first, side_data),
    )
    if info.lacks_base_layer:
        info = replace(
            info, unwarpable="the video is Dolby Vision with no standard base layer, whose colours encoding would ruin"
        )
    width, height = (max(least_side, side + side % 2) for side in (shown.width, shown.height))  # 4:2:0 needs even.
    return info.resized(width, height)


def _within(crop: Crop | None, first: av.VideoFrame) -> Crop | None:
    """The crop, if it hides something of the frame and leaves something."""
    if crop is None or min(crop.left, crop.top) < 0:
        return None
    width, height = min(crop.width, first.width - crop.left), min(crop.height, first.height - crop.top)
    is_whole = (width, height) == (first.width, first.height)
    return None if is_whole or min(width, height) < 1 else Crop(crop.left, crop.top, width, height)


def _sampling(source: av.VideoFormat, settings: EncodeSettings) -> str:
    if settings.chroma == "420" or len(source.components) < 3 or source.chroma_height(16) < 16:
        return "420"
    return "422" if source.chroma_width(16) < 16 else "444"


def _frame_rate(stream: VideoStream, first: av.VideoFrame, table: PacketTable) -> tuple[Fraction, int]:
    """The declared rate where the packets bear it out, and how many packets make a frame: fields may come singly."""
    measured = 1 / table.interval_s
    for packets_per_frame in (2, 1) if first.interlaced_frame else (1,):
        for declared in map(as_fraction, (stream.guessed_rate, stream.average_rate)):
            if declared and abs(declared * packets_per_frame / measured - 1) < 0.05:
                return declared, packets_per_frame
    return Fraction(min(max(measured, 0.01), 1000)).limit_denominator(1001), 1


def is_rgb(pixels: av.VideoFormat) -> bool:
    return pixels.is_rgb or pixels.has_palette


def _colour(first: av.VideoFrame, side_data: dict[str, bytes]) -> Colour:
    colour_range, matrix = first.color_range, first.colorspace
    if is_rgb(first.format):
        colour_range, matrix = BT709.range, BT709.matrix
    elif first.format.name.startswith(("yuvj", "gray")):
        colour_range = colour_range or FULL_RANGE
    matrix, primaries, transfer = (
        _UNSPECIFIED if tag in (_RGB, _RESERVED) else tag for tag in (matrix, first.color_primaries, first.color_trc)
    )
    light = side_data.get("CONTENT_LIGHT_LEVEL")
    mastering = side_data.get("MASTERING_DISPLAY_METADATA")
    return Colour(
        colour_range,
        matrix,
        primaries,
        transfer,
        mastering_display=_mastering_display(mastering) if mastering else None,
        light_level="{},{}".format(*struct.unpack_from("2I", light)) if light else None,
    )


def _mastering_display(data: bytes) -> str:
    """Spell out an AVMasteringDisplayMetadata: ten fractions, for red, green, blue, white, then black and peak."""
    numbers = struct.unpack_from("20i", data)
    values = [top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)]
    red, green, blue, white = (f"({values[i] * 50_000:.0f},{values[i + 1] * 50_000:.0f})" for i in (0, 2, 4, 6))
    return f"G{green}B{blue}R{red}WP{white}L({values[9] * 10_000:.0f},{values[8] * 10_000:.0f})"


def _unwarpable(stream: VideoStream, first: av.VideoFrame, side_data: dict[str, bytes]) -> str | None:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" or any(component.is_alpha for component in first.format.components):
        return "the video has transparency, which the output's codec would lose"
    if "SPHERICAL" in side_data:
        return "the video is 360°, which a flat warp would ruin"
    if any(side_data.get("STEREO3D", b"")[:4]) or Disposition.multilayer in stream.disposition:  # Type 0 is 2D.
        return "the video is stereoscopic, which a flat warp would ruin"
    return None
