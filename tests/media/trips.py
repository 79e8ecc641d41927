"""The two ways from a source to an output, with the warp left out."""

import struct

import av
import cv2
import numpy as np
import pytest

from steadyreel.media.copy import copy_streams
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from steadyreel.media.verify import verify
from tests.clips import read_frames


def rendered(path, **choices):
    """Encode every frame as it is, and verify the result."""
    settings = EncodeSettings(**choices)
    source, times_s = open_source(path, settings=settings), []
    with render(source, path.with_name(f"{path.name}.rendered.mp4"), settings) as renderer:
        for frame in source.frames():
            blank = renderer.blank(frame)
            for target, plane in zip(blank.planes, frame.planes, strict=True):
                target[:] = cv2.resize(plane, target.shape[::-1])
            renderer.write(blank)
            times_s.append(frame.time_s)
    verify(source, renderer.written, times_s)
    return renderer.written


def copied(path, **choices):
    """Copy the streams, and verify the result."""
    source = open_source(path, settings=EncodeSettings(**choices))
    times_s = [frame.time_s for frame in source.frames()]
    written = copy_streams(source, path.with_name(f"{path.name}.copied"), EncodeSettings(**choices))
    verify(source, written, times_s)
    return written


both_trips = pytest.mark.parametrize("trip", [rendered, copied])


def remuxed(path, destination, change=lambda number, packet: packet, muxer=None):
    """Copy a clip's streams, passing each packet of its picture through `change`, which may return a new one."""
    with av.open(str(path)) as source, av.open(str(destination), "w", format=muxer) as output:
        streams = [output.add_stream_from_template(stream, opaque=True) for stream in source.streams]
        number = 0
        for packet in source.demux():
            index = packet.stream_index
            if packet.size:
                if index == 0:
                    packet, number = change(number, packet), number + 1
                packet.stream = streams[index]
                output.mux(packet)
    return destination


def packet_spans(path):
    """Where each packet of the picture lies in the file."""
    with av.open(str(path)) as container:
        return [slice(packet.pos, packet.pos + packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(path, span, byte=0xFF):
    data = bytearray(path.read_bytes())
    data[span] = bytes([byte]) * len(data[span])
    path.write_bytes(data)


def planes_of(frame):
    """Copies of an `av.VideoFrame`'s planes."""
    kind = np.dtype(np.uint8 if frame.format.components[0].bits == 8 else np.uint16)
    return [np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width].copy() for plane in frame.planes]


def payloads(path, **selection):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**selection) if packet.size]


def tags_of(path):
    with av.open(str(path)) as container:
        return {key.lower(): value for key, value in container.metadata.items()}


def with_data(packet, data):
    changed = av.Packet(data)
    for name in ("time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(changed, name, getattr(packet, name))
    return changed


def with_box(clip, before, parents, kind, content):
    """Insert a box before the last of another kind, in an MP4 whose index is at its end."""
    data, box = bytearray(clip.read_bytes()), struct.pack(">I4s", 8 + len(content), kind) + content
    at = data.rindex(before) - 4
    for parent in parents:
        size_at = data.rindex(parent, 0, at) - 4
        struct.pack_into(">I", data, size_at, struct.unpack_from(">I", data, size_at)[0] + len(box))
    data[at:at] = box
    clip.write_bytes(data)
    return clip


def joined(path, *clips):
    path.write_bytes(b"".join(clip.read_bytes() for clip in clips))
    return path


def sound_of(path):
    """The seconds of sound in the first audio track, and the sample rates and channel counts that it has."""
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    formats = {(frame.sample_rate, frame.layout.nb_channels) for frame in frames}
    return sum(frame.samples / frame.sample_rate for frame in frames), formats


def flash_at(number, count=12):
    return [np.full((64, 96, 3), 255 if index == number else 20, np.uint8) for index in range(count)]


def flash_time(path):
    return next(frame.time for frame in read_frames(path) if planes_of(frame)[0].mean() > 200)


# A file's name, and the options of `make_clip` for it.
EVERY_CONTAINER = {
    "a.mp4": {"audio": ["aac"], "muxer_options": {"movflags": "faststart"}},
    "fragments.mp4": {"audio": ["aac"], "muxer_options": {"movflags": "empty_moov", "frag_duration": "400000"}},
    "a.mov": {"audio": ["pcm_alaw"], "codec": "mjpeg", "pixel_format": "yuvj420p"},
    "a.mkv": {"audio": ["ac3"]},
    "live.webm": {
        "audio": ["libopus"],
        "codec": "libvpx",
        "codec_options": {"cpu-used": "16"},
        "muxer_options": {"live": "1"},
    },
    "a.avi": {"audio": ["pcm_alaw"], "codec": "mpeg4"},
    "a.flv": {"audio": ["aac"]},
    "a.wmv": {"audio": ["pcm_alaw"], "codec": "wmv2"},
    "a.ts": {"audio": ["aac"]},
    "a.mpg": {"audio": ["mp2"], "codec": "mpeg2video"},
    "a.ogv": {"audio": ["libopus"], "codec": "libvpx", "codec_options": {"cpu-used": "16"}},
}
in_every_container = pytest.mark.parametrize("name", EVERY_CONTAINER)
