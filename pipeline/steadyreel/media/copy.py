"""Copies a source's streams into a new file, with no encoding."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.stream import VideoStream

from steadyreel.media.decode import prepare, try_decode
from steadyreel.media.demux import read_packets
from steadyreel.media.output import Output, Written
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import Source
from steadyreel.media.timing import fine_tick
from steadyreel.media.tracks import Track, fits_mp4, plan_tracks

_WEBM_CODECS = frozenset({"vp8", "vp9", "av1", "opus", "vorbis", "webvtt"})
_OWN_MUXERS = {"avi": "avi", "flv": "flv", "mpegts": "mpegts", "asf": "asf"}
_EXTENSIONS = {"matroska": "mkv", "mpegts": "mts", "asf": "wmv"}


def copy_streams(source: Source, destination_stem: Path, settings: EncodeSettings) -> Written:
    """Write the source as it is, less its location and dropped tracks, to the stem plus the container's extension."""
    plan = plan_tracks(source.others, settings.keep_location, into_mp4=False)
    with source.reopen([source.picture]) as container:
        muxer = _muxer(source, container, [source.picture, *plan.kept])
        path = destination_stem.with_name(f"{destination_stem.name}.{_EXTENSIONS.get(muxer, muxer)}")
        original = container.streams[source.picture.index]
        assert isinstance(original, VideoStream)
        with Output(source, path, muxer, plan, settings.keep_location) as output:
            stream = output.container.add_stream_from_template(original, opaque=True)
            stream.codec_context.sample_aspect_ratio = original.sample_aspect_ratio or 1
            if muxer == "avi":
                stream.codec_context.codec_tag = original.codec_context.codec_tag
            else:
                stream.time_base = fine_tick(source.tick)
            if muxer in ("mp4", "mov") and source.info.codec == "hevc":
                stream.codec_context.codec_tag = "hvc1"
            output.start(stream)
            for packet in _restamped(source, read_packets(container, [original.index])):
                packet.stream = stream
                output.write(packet)
    return Written(path, plan, encoder=None)


def _muxer(source: Source, container: av.container.InputContainer, tracks: list[Track]) -> str:
    """MP4 if it can hold all the tracks, else the source's own container, else Matroska, which holds anything."""
    # VP8 and VP9 keep their transparency beside the frames, where only Matroska has room for it.
    if all(map(fits_mp4, tracks)) and not (
        source.info.unwarpable and source.info.codec == "vp9" and not source.indexed
    ):
        return "mp4"
    if source.indexed:
        return "3gp" if container.metadata.get("major_brand", "").startswith("3g") else "mov"
    if all(track.codec in _WEBM_CODECS for track in tracks):
        return "webm"
    return _OWN_MUXERS.get(container.format.name, "matroska")


def _restamped(source: Source, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """The packets with times that any muxer takes: from the origin, all different, and decoded in time."""
    tick = fine_tick(source.tick)
    scale = float(source.tick / tick)
    stamps = np.round(_presentation_times_s(source) / float(tick)).astype(np.int64)
    order, steps = np.argsort(stamps, kind="stable"), np.arange(len(stamps))
    rising = np.maximum.accumulate(stamps[order] - steps) + steps
    stamps[order] = rising
    decode_stamps = rising - (rising - stamps).max()
    for packet, pts, dts in zip(packets, stamps.tolist(), decode_stamps.tolist(), strict=True):
        packet.duration = round((packet.duration or 0) * scale) or round(1 / source.info.frame_rate / tick)
        packet.pts, packet.dts, packet.time_base = pts, dts, tick
        yield packet


def _presentation_times_s(source: Source) -> np.ndarray:
    """When each packet of the picture is shown, in the file's order."""
    with source.reopen() as container:
        stamps = [packet.pts for packet in read_packets(container, [source.picture.index])]
    if None not in stamps:
        return np.array(stamps) * float(source.tick) - source.origin_s
    # Raw streams and AVI do not say, so only decoding tells in which order the frames are shown.
    times_s = np.full(len(stamps), np.nan)
    times_s[_display_order(source)] = [frame.time_s for frame in source.frames()]
    shown = np.flatnonzero(~np.isnan(times_s))
    return times_s[shown[np.maximum(np.searchsorted(shown, np.arange(len(times_s)), side="right") - 1, 0)]]


def _display_order(source: Source) -> list[int]:
    with source.reopen() as container:
        stream = container.streams[source.picture.index]
        assert isinstance(stream, VideoStream)
        prepare(stream, source.max_pixels)
        order = []
        for number, packet in enumerate(read_packets(container, [stream.index])):
            packet.pts = number
            order += [frame.pts or 0 for frame in try_decode(stream, packet) or ()]
        return order + [frame.pts or 0 for frame in try_decode(stream, None) or ()]
