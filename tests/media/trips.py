"""The two ways from a source to an output, with the warp left out."""

import av
import numpy as np
import pytest

from steadyreel.media.copy import copy_streams
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from steadyreel.media.verify import verify


def rendered(path, **choices):
    """Encode every frame as it is, and verify the result."""
    settings = EncodeSettings(**choices)
    source, times_s = open_source(path, settings=settings), []
    with render(source, path.with_name(f"{path.name}.rendered.mp4"), settings) as renderer:
        for frame in source.frames():
            blank = renderer.blank(frame)
            for target, plane in zip(blank.planes, frame.planes, strict=True):
                target[:] = plane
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
