"""Writes a source unwarped: its streams are copied, and encoded only where a copy would not do."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.bitstream import without_captions, without_user_data
from steadyreel.media.output import MP4_FAMILY, Output, Written
from steadyreel.media.reading.demux import video_stream
from steadyreel.media.reading.tracks import Track
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import Source
from steadyreel.media.verify import mismatch
from steadyreel.media.writing.plan import TrackPlan, fits_mp4, plan_tracks
from steadyreel.media.writing.schedule import Schedule, schedule_of

_WEBM_CODECS = frozenset({"vp8", "vp9", "av1", "opus", "vorbis", "webvtt"})
_OWN_MUXERS = (*MP4_FAMILY, "avi", "flv", "mpegts", "asf", "ogg")
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
_HEVC_PARAMETER_SET = re.compile(rb"\0\0\x01([\x40\x42\x44]\x01.*?)(?=\0\0[\0\x01])", re.DOTALL)
_EXTENSIONS = {"matroska": "mkv", "mpegts": "mts", "asf": "wmv", "ogg": "ogv"}
_WEB_PROFILES = ("Baseline", "Constrained Baseline", "Main", "High")
_PLAYER_SIDE_DATA = ("new_extradata", "palette", "matroska_block_additional", "dynamic_hdr10_plus")
_EDGE_TRIM_PIXELS = 16  # A crop of one macroblock hides padding or blanking, and nothing of the scene.


def copy_streams(source: Source, destination_stem: Path, settings: EncodeSettings, threads: int = 1) -> Written:
    """Write the source as it is, less its location and dropped tracks, to the stem plus the container's extension.

    Where the picture is encoded instead, `why_encoded` of the result says why.
    """
    if not source.findings.times_s:  # Only a full pass finds broken timestamps and changes of format.
        deque(source.frames(threads), maxlen=0)
    why = _why_not_to_copy(source, settings)
    if why is None:
        if written := _try_copy(source, destination_stem, settings):
            return written
        why = "its stream or its edit list cannot be copied"
        if source.info.unwarpable and not settings.web:
            raise RejectedError(f"{source.info.unwarpable}, and {why}", ReasonCode.UNSUPPORTED)
    if source.info.lacks_base_layer:
        raise RejectedError(f"{source.info.unwarpable}, and {why}", ReasonCode.UNSUPPORTED)
    with render(source, destination_stem.with_name(f"{destination_stem.name}.mp4"), settings, threads) as renderer:
        for frame in source.frames(threads):
            renderer.write(frame)
    return replace(renderer.written, why_encoded=why)


def _why_not_to_copy(source: Source, settings: EncodeSettings) -> str | None:
    info, formats = source.info, source.findings.frame_formats
    shorter_side = min(info.as_copied.shown_size)
    if len(formats) > 1:
        shorter_side = max(shorter_side, *(min(each.width, each.height) for each in formats))
    if settings.max_height and shorter_side > settings.max_height:
        return f"its shorter side is over {settings.max_height} pixels"
    if info.crop and (settings.web or (info.hidden_pixels > _EDGE_TRIM_PIXELS and not info.unwarpable)):
        return "a copy would publish the pixels that its container hides"
    faults = {
        f"browsers need H.264, and it is {info.codec}": info.codec != "h264",
        "it is HDR": info.colour.hdr,
        "browsers need 8-bit 4:2:0": any(each.pixel_format not in ("yuv420p", "yuvj420p") for each in formats),
        f"browsers do not play its profile, {info.profile}": info.profile not in _WEB_PROFILES,
        "it is interlaced": any(each.interlaced for each in formats),
        "its size changes": len(formats) > 1,
        "browsers stop at its damaged frames": source.findings.is_damaged,
    }
    return next((why for why, holds in faults.items() if holds and settings.web), None)


def _try_copy(source: Source, stem: Path, settings: EncodeSettings) -> Written | None:
    """FFmpeg reads more codecs from a container than it writes into it, and some muxers move frames."""
    plan, schedule = plan_tracks(source.others, settings, into_mp4=settings.web), schedule_of(source)
    if schedule is None:
        return None
    for muxer in ["mp4"] if settings.web else dict.fromkeys([_muxer(source, plan), "matroska", "mov"]):
        try:
            written = _copy(source, stem, muxer, plan, schedule, settings.keep_location)
        except (ValueError, av.error.PatchWelcomeError):
            continue
        if not mismatch(source, written, source.findings.times_s):
            return written
        written.path.unlink()
    return None


def _copy(source: Source, stem: Path, muxer: str, plan: TrackPlan, schedule: Schedule, keep_location: bool) -> Written:
    path = stem.with_name(f"{stem.name}.{_EXTENSIONS.get(muxer, muxer)}")
    with source.reopen([source.picture]) as container, Output(source, path, muxer, plan, keep_location) as output:
        original = video_stream(container, source.picture.index)
        packets = source.demuxer.packets(container, [original.index])
        if not keep_location:
            packets = _without_user_data(packets, source.picture, original.codec_context.extradata, output)
        stream = output.add_copy(original)
        if original.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = original.sample_aspect_ratio
        if muxer != "avi":  # AVI has no timestamps, only the packets' order.
            stream.time_base, packets = schedule.tick, schedule.applied_to(packets)
        if muxer in MP4_FAMILY and source.info.codec == "hevc":
            stream.codec_context.codec_tag = "hev1" if _parameters_change(source) else "hvc1"
        elif muxer in ("avi", "mov", "asf"):  # The tag tells a codec's variants apart, as with ProRes.
            stream.codec_context.codec_tag = original.codec_context.codec_tag
        output.shown_s, output.lead_s = schedule.shown_s, source.edit_lead_s
        output.start(stream)
        for packet in packets:
            packet.stream = stream
            output.write(packet)
    return Written(path, plan, None, source.info.as_copied, output.dropped)


def _muxer(source: Source, plan: TrackPlan) -> str:
    """MP4 if it can hold all the tracks, else the source's own container, else Matroska, which holds anything."""
    tracks, matroska = [source.picture, *plan.copied], source.container in ("mkv", "webm")
    # Matroska keeps transparency beside the frames, and knows stereo layouts that MP4 does not.
    if all(map(fits_mp4, tracks)) and not (matroska and source.info.unwarpable):
        return "mp4"
    if plan.converted or (source.container == "avi" and source.demuxer.shifts):  # AVI cannot pause at a join.
        return "matroska"
    if matroska and all(track.codec in _WEBM_CODECS for track in tracks):
        return "webm"
    return source.container if source.container in _OWN_MUXERS else "matroska"


def _parameters_change(source: Source) -> bool:
    """Whether an HEVC byte stream changes its parameter sets. With `hvc1`, the muxer would keep only the first."""
    if source.indexed:
        return False
    with source.reopen() as container:
        packets = (bytes(packet) for packet in source.demuxer.packets(container, [source.picture.index]))
        sets = (set(_HEVC_PARAMETER_SET.findall(data)) for data in packets if data.startswith(_START_CODES))
        first = next(filter(None, sets), set())
        return any(later - first for later in sets)


def _without_user_data(
    packets: Iterator[av.Packet], track: Track, header: bytes | None, output: Output
) -> Iterator[av.Packet]:
    for packet in packets:
        data = bytes(packet)
        cleaned = without_user_data(without_captions(data) if track.is_telemetry else data, track.codec or "", header)
        if cleaned == data:
            yield packet
            continue
        output.drop_user_data()
        copy: av.Packet = av.Packet(len(cleaned))
        copy.update(cleaned)
        for name in ("time_base", "pts", "dts", "duration", "is_keyframe"):
            setattr(copy, name, getattr(packet, name))
        for side_data in packet.iter_sidedata():
            if side_data.data_type in _PLAYER_SIDE_DATA:
                copy.set_sidedata(side_data)
        yield copy
