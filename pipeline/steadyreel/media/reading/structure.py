"""What a file's own bytes say that it holds. Demuxers skip damage, and stop at a second recording, with no error.

Every container is a chain of units, each of which says how long it is. A step function reads the unit at a position
and returns the position of the next, or None where the chain is broken. The walk then goes on at the next sync mark.
"""

import re
import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from steadyreel.media.mp4 import box_header
from steadyreel.media.reading.walk import Structure, Walk

_LARGEST_UNIT_BYTES = 1 << 16  # That is read whole.
_EBML, _SEGMENT, _CLUSTER, _BLOCK_GROUP, _TRACKS = 0x1A45DFA3, 0x18538067, 0x1F43B675, 0xA0, 0x1654AE6B
_CUES, _BLOCKS = 0x1C53BB6B, (0xA1, 0xA3)
_OTHER_ELEMENTS = frozenset(
    {0x114D9B74, 0x1549A966, _CUES, 0x1941A469, 0x1043A770, 0x1254C367, _TRACKS}  # In a segment.
    | {0xE7, 0x5854, 0xA7, 0xAB, 0xAF, 0xEC, 0xBF}  # In a cluster.
    | {0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4, 0x75A2, 0x8E, 0xC8}  # In a block group.
)
_ASF_HEADER, _ASF_PROPERTIES, _ASF_DATA = map(
    bytes.fromhex, ("3026b2758e66cf11", "a1dcab8c47a9cf11", "3626b2758e66cf11")
)
_ASF_INDEX = bytes.fromhex("90080033b1e5cf1189f400a0c90349cb")
_ASF_WIDTHS = (0, 1, 2, 4)
_FOURCC, _AVI_CHUNK = re.compile(rb"[0-9A-Za-z_ ]{4}"), re.compile(rb"\d\d(dc|db|wb)")
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_TS_STRIDES = (188, 192, 204)
_ZEROS, _NOT_ZERO = re.compile(bytes(64)), re.compile(rb"[^\0]")


def read_structure(file: BinaryIO, format_name: str, progress: Callable[[], object]) -> Structure:
    """Walk a file in the format that FFmpeg gave this name."""
    walk = Walk(file, progress)
    found, name = walk.found, format_name.split(",")[0]
    if name in _HEADERS:
        _scan(walk, _HEADERS[name])
    elif name in _CHAINS:
        step, mark, at = _CHAINS[name][0], re.compile(_CHAINS[name][1], re.DOTALL), 0
        while at < found.size:
            if (following := step(walk, at)) is None:
                following = walk.search(mark, at + 1)
                found.breaks.append(range(at, following))
            at = following
        found.ends_in_a_unit = at > found.size
    if name == "mov" and b"moof" not in walk.mp4_boxes:
        found.breaks.clear()  # Its index points to every packet, and cameras append data of their own.
    if name == "mpegts":
        _split_where_streams_change(walk)
    return found


def ebml_element(head: bytes) -> tuple[int, int, int | None]:
    """The id, header size and content size of the Matroska element that starts so. A live one's size is unknown."""
    id_bytes = 9 - head[0].bit_length()
    size_bytes = 9 - head[id_bytes : id_bytes + 1].ljust(1, b"\0")[0].bit_length()
    unknown = 2 ** (7 * size_bytes) - 1
    size = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
    return int.from_bytes(head[:id_bytes]) * (size_bytes < 9), id_bytes + size_bytes, None if size == unknown else size


def _matroska(walk: Walk, at: int) -> int | None:
    element, header, size = ebml_element(walk.read(at, 12))
    if element in (_SEGMENT, _CLUSTER, _BLOCK_GROUP):
        if element == _SEGMENT and size:
            walk.declare(at + header + size)
        return at + header
    if size is None or not (element == _EBML or element in _BLOCKS or element in _OTHER_ELEMENTS):
        return None
    if at + header + size > walk.found.size and (next_cluster := walk.search(_CLUSTER_MARK, at)) < walk.found.size:
        walk.found.breaks.append(range(at, next_cluster))  # The size is wrong, and this is not the end.
        return next_cluster
    if element == _EBML:
        walk.recording(at)
    elif element in _BLOCKS and size > 4:
        walk.found.packets.append(at + header)
    elif element == _TRACKS and not walk.found.matroska_tracks:
        walk.found.matroska_tracks = walk.read(at + header, min(size, walk.found.size))
    return at + header + size


def _mp4(walk: Walk, at: int) -> int | None:
    found = box_header(walk.read(at, 16), walk.found.size - at)
    if found is None or (at + found[2] > walk.found.size and found[0] not in (b"mdat", b"moof")):
        return None
    kind, _, size = found
    walk.mp4_boxes[kind] = at
    if kind == b"moov":
        walk.recording(walk.mp4_boxes.get(b"ftyp", 0))
    elif kind == b"moof" and at + size >= walk.found.size:
        walk.declare(at + size + 8)  # Its `mdat` must follow.
    elif kind == b"sefd":
        walk.found.has_samsung_slow_motion = b"Motion_Data" in walk.read(at, min(size, _LARGEST_UNIT_BYTES))
    return at + size


def _avi(walk: Walk, at: int) -> int | None:
    kind, size, form = struct.unpack("<4sI4s", walk.read(at, 12))
    if kind == b"RIFF":
        if form == b"AVI ":
            walk.recording(at)
        if size not in (0, 2**32 - 1):  # What a live recorder writes.
            walk.declare(at + size)
        return at + 12
    if kind == b"LIST" and form in (b"movi", b"rec "):
        return at + 12
    if not _FOURCC.match(kind) or at + 8 + size > walk.found.size:
        return None
    if _AVI_CHUNK.match(kind):
        walk.found.stream_bytes[int(kind[:2])] += size
    is_padded = size % 2 and not _AVI_CHUNK.match(walk.read(at + 8 + size, 4))  # Some writers do not pad.
    return at + 8 + size + is_padded


def _flv(walk: Walk, at: int) -> int | None:
    head = walk.read(at, 13)
    if head.startswith(b"FLV"):
        walk.recording(at)
        if declared := re.search(rb"\x08filesize\0(.{8})", walk.read(at, 1024), re.DOTALL):
            walk.declare(at + int(np.nan_to_num(struct.unpack(">d", declared[1])[0])))
        return at + 13
    kind, size, codec, packet_type = head[0] & 31, int.from_bytes(head[1:4]), head[11], head[12]
    if kind not in (8, 9, 15, 18) or (any(head[8:11]) and int.from_bytes(walk.read(at + 11 + size, 4)) != 11 + size):
        return None
    if kind in (8, 9) and size > 5:
        walk.stream(kind, at, at)
        has_packet_type = codec >> 4 >= 9 if kind == 8 else codec > 127 or codec & 15 >= 7
        if not has_packet_type or packet_type == 1:  # Type 0 sets the codec up.
            walk.found.packets.append(at)
    return at + 11 + size + 4


def _asf(walk: Walk, at: int) -> int | None:
    if at in walk.asf_packets:
        if walk.read(at, 16).startswith((_ASF_INDEX, b"$E")):  # A broadcast's packets end with no count.
            return walk.found.size
        if not _asf_packet(walk, at):
            walk.found.breaks.append(range(at, at + walk.asf_packets.step))
        return at + walk.asf_packets.step
    head = walk.read(at, 104)
    (size,) = struct.unpack_from("<Q", head, 16)
    if head.startswith(_ASF_HEADER):
        walk.recording(at)
        return at + 30
    if head.startswith(_ASF_PROPERTIES):
        file_size, flags, packet_size = struct.unpack_from("<Q40xI4xI", head, 40)
        walk.asf_packets = range(0, 0, packet_size or 1)
        if not flags & 1:  # A broadcast has no size.
            walk.declare(walk.found.recordings[-1] + file_size)
    if head.startswith(_ASF_DATA) and 1 < walk.asf_packets.step <= _LARGEST_UNIT_BYTES:
        walk.asf_packets = range(at + 50, at + size if size > 50 else walk.found.size, walk.asf_packets.step)
        return at + 50
    return at + size if 24 <= size <= walk.found.size - at else None


def _asf_packet(walk: Walk, start: int) -> bool:
    """Whether a data packet's payloads fit in it."""
    data = walk.read(start, walk.asf_packets.step)
    at = 1 + (data[0] & 15) if data[0] & 128 else 0

    def take(width: int) -> int:
        nonlocal at
        at += width
        return int.from_bytes(data[at - width : at], "little")

    flags, properties = take(1), take(1)
    length, _, padding = (take(_ASF_WIDTHS[flags >> shift & 3]) for shift in (5, 1, 3))
    take(6)
    payloads = take(1) if flags & 1 else 1
    for _ in range(payloads & 63):
        stream = take(1) & 127
        _, offset, replicated_bytes = (take(_ASF_WIDTHS[properties >> shift & 3]) for shift in (4, 2, 0))
        if not stream:
            return False
        if not offset:
            walk.found.packets.append(start)
        take(replicated_bytes)
        size = take(_ASF_WIDTHS[payloads >> 6])
        walk.found.stream_bytes[stream] += size
        at += size
    return not flags & 1 or at + padding <= (length or len(data))


def _ogg(walk: Walk, at: int) -> int | None:
    head = walk.read(at, 27 + 255)
    if not head.startswith(b"OggS"):
        return None
    size = 27 + head[26] + sum(head[27 : 27 + head[26]])
    page = walk.read(at, size)
    # Ogg's checksum is zlib's with the bits in the other order.
    checksum = ~zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS), 2**32 - 1) % 2**32
    if at + size <= walk.found.size and checksum.to_bytes(4).translate(_REVERSED_BITS) != page[22:26]:
        return None
    if head[5] & 2:  # A stream's first page.
        walk.recording(at)
    serial = head[14:18]
    walk.ogg_streams = walk.ogg_streams - {serial} if head[5] & 4 else walk.ogg_streams | {serial}
    walk.found.declared_size = walk.found.size + 27 if walk.ogg_streams else at + size  # Each marks its last page.
    return at + size


def _program_stream(walk: Walk, at: int) -> int | None:
    head = walk.read(at, 32)
    if head.startswith(bytes(3)):  # Video CDs pad some packs with 20 zeros.
        return at + head.index(b"\0\0\1") if b"\0\0\1" in head else None
    if not head.startswith(b"\0\0\1") or head[3] < 0xB9:
        return None
    if head[3] == 0xB9:
        return at + 4
    if head[3] == 0xBA:
        return at + (14 + (head[13] & 7) if head[4] >> 6 == 1 else 12)
    if _is_picture_or_sound(head[3]):
        substream = walk.read(at + 9 + head[8], 1)[0] if head[3] == 0xBD and head[6] >> 6 == 2 else 0
        walk.stream(head[3] << 8 | substream, at, at)
    return at + 6 + int.from_bytes(head[4:6])


def _transport_stream(walk: Walk, at: int) -> int | None:
    """Takes many packets in a step, from sync byte to sync byte."""
    left = walk.found.size - at
    head = walk.read(at, min(left, 3 * max(_TS_STRIDES)))
    stride = next((stride for stride in _TS_STRIDES if set(head[::stride]) == {0x47}), None)
    if stride is None:
        return at + 4 if at == 0 and head[4:5] == b"G" else None  # Camcorders put four bytes before each packet.
    count = min(4096, -(-left // stride))
    packets = np.frombuffer(walk.read(at, count * stride), np.uint8).reshape(count, stride)
    count = int(np.append(packets[:, 0] == 0x47, False).argmin())
    for row in np.flatnonzero(packets[:count, 1] & 64).tolist():  # Those that start a table or a packet of a stream.
        packet, position = packets[row].tobytes(), at + row * stride
        pid, payload = int.from_bytes(packet[1:3]) & 0x1FFF, packet[5 + packet[4] if packet[3] & 32 else 4 :]
        if pid == 0:
            walk.ts_tables.append(position + 188 - stride if stride == 192 else position)
        elif payload.startswith(b"\0\0\1") and payload[3:] and _is_picture_or_sound(payload[3]):
            walk.stream(pid, position, position)
            if 0xE0 <= payload[3] <= 0xEF:
                walk.ts_pictures.add(pid)
    end = at + count * stride
    return walk.found.size if end - stride + 188 == walk.found.size else end


def _is_picture_or_sound(stream_id: int) -> bool:
    return 0xC0 <= stream_id <= 0xEF or stream_id in (0xBD, 0xFD)


def _split_where_streams_change(walk: Walk) -> None:
    """Streams that start after all others have ended are another recording, from the table that announces them."""
    end, pictures = 0, [span.start for pid in walk.ts_pictures if (span := walk.found.streams[pid])]
    for span in sorted(filter(None, walk.found.streams.values()), key=lambda span: span.start):
        if min(pictures, default=end) < end < span.start <= max(pictures):
            walk.recording(max((table for table in walk.ts_tables if end < table < span.start), default=span.start))
        end = max(end, span.stop)


def _scan(walk: Walk, header: bytes | None) -> None:
    """Find the runs of zeros, and the further headers, of a format whose units are not followed."""
    at = 0
    while header and (at := walk.search(re.compile(re.escape(header)), at + 1)) < walk.found.size:
        walk.recording(at)
    at = 0
    while (start := walk.search(_ZEROS, at)) < walk.found.size:
        at = walk.search(_NOT_ZERO, start)
        if header:
            walk.found.zero_runs.append(range(start, at))
        elif walk.read(at, 1) != b"\1":  # A raw stream has zeros only as padding before a start code.
            walk.found.breaks.append(range(start, at))


_CLUSTER_MARK = re.compile(_CLUSTER.to_bytes(4))
_CHAINS = {
    "matroska": (_matroska, b"|".join(element.to_bytes(4) for element in (_CLUSTER, _CUES, _EBML))),
    "mov": (_mp4, rb"\0...moof\0\0\0\x10mfhd"),
    "avi": (_avi, rb"0\d(d[bc]|wb)...\0|idx1|RIFF"),
    "flv": (_flv, rb"[\x08\x09][\0-\x3f].{6}\0\0\0|FLV\x01"),
    "asf": (_asf, re.escape(_ASF_HEADER) + b"|" + re.escape(_ASF_DATA)),
    "ogg": (_ogg, rb"OggS"),
    "mpeg": (_program_stream, rb"\0\0\x01\xba"),
    "mpegts": (_transport_stream, rb"G(.{187}G.{187}|.{191}G.{191}|.{203}G.{203})G"),
}
_HEADERS = {
    "nut": b"nut/multimedia container\0",
    "ivf": b"DKIF\0\0\x20\0",
    "mxf": bytes.fromhex("060e2b34020501010d0102010102"),
    **dict.fromkeys(("h264", "hevc", "mpegvideo", "m4v", "obu")),
}
