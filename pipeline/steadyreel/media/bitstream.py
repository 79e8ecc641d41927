"""Removes a camera's own notes from compressed frames and codec headers. Only what a player needs is kept."""

import re
from collections.abc import Callable, Iterator
from functools import partial

_START_CODE = b"\0\0\1"
# Timing, recovery points, film grain, stereo packing, orientation, hashes, HDR, transparency and layers.
_PLAYER_SEI = frozenset({0, 1, 2, 6, 19, 45, 47, 129, 130, 132, 136, 137, 141, 142, 144, 147, 148, 149, 165, 176})
_REGISTERED_SEI, _UNREGISTERED_SEI = 4, 5
# Captions, active format, HDR10+, Dolby, film grain and HDR Vivid, by their ITU-T T.35 prefixes.
_PLAYER_T35 = (b"\xb5\0\x31GA94", b"\xb5\0\x31DTG1", b"\xb5\0\x3c", b"\xb5\0\x3b", b"\xb5\x58\x90", b"\x26\0\x04")
# Decoders read an encoder's name and version to work around its faults.
_X26X_BANNER = re.compile(
    rb".{16}x26[45] (- core|\(build) \d+[ -~]* - options:( [a-z0-9_-]+(=[!-~]*)?)+ ?\0*", re.DOTALL
)
_PLAYER_USER_DATA = re.compile(
    rb"(GA94|DTG1|CC\x01\xf8).*|(DivX\d+(b|Build)\d+p?|XviD\d+C?|Lavc[\d.]+|CS=ITU601)\0*", re.DOTALL
)
_CAPTIONS = re.compile(rb"GA94\x03(.)\xff", re.DOTALL)  # ATSC A/53: a count, and then three bytes for two characters.
_PLAYER_ASS_LINE = re.compile(rb"\s*$|\[|(Format|Style|ScriptType|\w+Res[XY]|WrapStyle|ScaledBorder\w+|YCbCr Matrix):")
_H264_UNITS = frozenset({*range(1, 16), 19, 20, 21})
_HEVC_UNITS = frozenset({*range(41), 62, 63})  # The last two are Dolby Vision's.
_PLAYER_JPEG = (b"JFIF\0", b"AVI1", b"Adobe", b"ICC_PROFILE\0", b"\0\0\0\0mjpg")
_PLAYER_PNG = (
    b"IHDR",
    b"PLTE",
    b"IDAT",
    b"IEND",
    b"tRNS",
    b"gAMA",
    b"cHRM",
    b"sRGB",
    b"iCCP",
    b"cICP",
    b"pHYs",
    b"sBIT",
)
CAMCORDER_NOTES = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
"""Starts the notes that AVCHD cameras put into every H.264 frame: a count, and then five bytes a note."""
_DATE_NOTES, _GPS_NOTES = (0x18, 0x19), range(0xB0, 0xD0)


def without_user_data(data: bytes, codec: str, header: bytes | None) -> bytes:
    """A packet with only what players read, given its stream's codec header. It is `data` itself if that is all."""
    if codec in ("h264", "hevc"):
        clean = partial(_clean_nal_unit, hevc=codec == "hevc")
        if header and header[0] == 1 and len(header) > (length_at := 21 if codec == "hevc" else 4):
            kept = _clean_sized_units(data, (header[length_at] & 3) + 1, clean)
        else:
            kept = _clean_marked_units(data, clean)
    elif codec in ("mpeg1video", "mpeg2video", "mpeg4"):
        kept = _clean_marked_units(data, _clean_mpeg_unit) if _START_CODE + b"\xb2" in data else data
    else:
        kept = {"mjpeg": _clean_jpeg, "png": _clean_png, "av1": _clean_av1}.get(codec, bytes)(data)
    return data if kept == data else kept


def header_without_user_data(header: bytes, codec: str) -> bytes:
    """A stream's codec header, less the notes and comments that some hold."""
    if codec == "hevc" and header[0] == 1 and len(header) > 22:
        return _clean_hevc_header(header)
    if codec == "ass":
        return b"".join(filter(_PLAYER_ASS_LINE.match, header.splitlines(keepends=True)))
    if codec in ("vorbis", "theora"):
        return _clean_xiph_header(header, codec)
    return without_user_data(header, codec, None) if header.startswith((_START_CODE, b"\0" + _START_CODE)) else header


def has_camcorder_positions(data: bytes) -> bool:
    at = data.find(CAMCORDER_NOTES)
    return at >= 0 and any(note[0] in _GPS_NOTES for note in _camcorder_notes(_unescaped(data[at : at + 2000])))


def caption_text(data: bytes) -> str:
    """The characters in a packet's closed captions, without their control codes."""
    triples = (data[at : at + 3] for span in _caption_spans(data) for at in span)
    pairs = (bytes(byte & 127 for byte in triple[1:]) for triple in triples if triple[0] & 4)
    return "".join(pair.replace(b"\0", b"").decode() for pair in pairs if pair[:1] >= b" ")


def without_captions(data: bytes) -> bytes:
    """A packet whose closed captions are replaced by padding."""
    blanked = bytearray(data)
    for span in _caption_spans(data):
        blanked[span.start : span.start + 3 * len(span)] = b"\xfa\0\0" * len(span)
    return bytes(blanked)


def _caption_spans(data: bytes) -> Iterator[range]:
    for match in _CAPTIONS.finditer(data):
        yield range(match.end(), min(match.end() + 3 * (match[1][0] & 31), len(data) - 2), 3)


def _clean_sized_units(data: bytes, width: int, clean: Callable[[bytes], bytes]) -> bytes:
    kept, at = [], 0
    while at < len(data):
        end = at + width + int.from_bytes(data[at : at + width])
        unit = data[at + width : end]
        cleaned = clean(unit) if unit else unit
        kept.append(data[at:end] if cleaned is unit else cleaned and len(cleaned).to_bytes(width) + cleaned)
        at = end
    return b"".join(kept)


def _clean_marked_units(data: bytes, clean: Callable[[bytes], bytes]) -> bytes:
    lead, *units = data.split(_START_CODE)
    return lead + b"".join(_START_CODE + cleaned for unit in units if unit and (cleaned := clean(unit)))


def _clean_mpeg_unit(unit: bytes) -> bytes:
    return unit if unit[0] != 0xB2 or _PLAYER_USER_DATA.fullmatch(unit[1:]) else b""


def _clean_nal_unit(unit: bytes, hevc: bool) -> bytes:
    kind = unit[0] >> 1 & 63 if hevc else unit[0] & 31
    if kind not in (_HEVC_UNITS if hevc else _H264_UNITS):
        return b""
    if kind not in ((39, 40) if hevc else (6,)):
        return unit
    messages = list(_sei_messages(_unescaped(unit[1 + hevc :].rstrip(b"\0"))))
    kept = [(kind, cleaned) for kind, payload in messages if (cleaned := _clean_sei(kind, payload))]
    if kept == messages and kept:
        return unit
    content = b"".join(_sei_number(kind) + _sei_number(len(payload)) + payload for kind, payload in kept)
    return content and unit[: 1 + hevc] + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", content + b"\x80")


def _sei_messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data) - 1 and (match := re.compile(rb"(\xff*.)(\xff*.)", re.DOTALL).match(data, at)):
        at = match.end() + sum(match[2])
        yield sum(match[1]), data[match.end() : at]


def _sei_number(number: int) -> bytes:
    return b"\xff" * (number // 255) + bytes([number % 255])


def _clean_sei(kind: int, payload: bytes) -> bytes:
    if kind == _UNREGISTERED_SEI and payload.startswith(CAMCORDER_NOTES):
        dates = [note for note in _camcorder_notes(payload) if note[0] in _DATE_NOTES]
        return CAMCORDER_NOTES + bytes([len(dates)]) + b"".join(dates)
    registered = kind == _REGISTERED_SEI and payload.startswith(_PLAYER_T35)
    banner = kind == _UNREGISTERED_SEI and _X26X_BANNER.fullmatch(payload)
    return payload if kind in _PLAYER_SEI or registered or banner else b""


def _camcorder_notes(payload: bytes) -> list[bytes]:
    count, notes = payload[len(CAMCORDER_NOTES) :][:1], payload[len(CAMCORDER_NOTES) + 1 :]
    return [notes[at : at + 5] for at in range(0, min(5 * sum(count), len(notes)), 5)]


def _unescaped(data: bytes) -> bytes:
    return data.replace(b"\0\0\3", b"\0\0")


def _clean_hevc_header(header: bytes) -> bytes:
    """An `hvcC` record ends in arrays of NAL units, and x265 puts SEI among them."""
    arrays, at = [], 23
    for _ in range(header[22]):
        kind, count, units = header[at : at + 1], int.from_bytes(header[at + 1 : at + 3]), []
        at += 3
        for _ in range(count):
            end = at + 2 + int.from_bytes(header[at : at + 2])
            units.append(_clean_sized_units(header[at:end], 2, partial(_clean_nal_unit, hevc=True)))
            at = end
        if any(units):
            arrays.append(kind + sum(map(bool, units)).to_bytes(2) + b"".join(units))
    return header[:22] + bytes([len(arrays)]) + b"".join(arrays)


def _clean_xiph_header(header: bytes, codec: str) -> bytes:
    """Three packets, of which the second holds comments. Their sizes are laced, or come in two bytes before each."""
    comments = b"\3vorbis" + bytes(8) + b"\1" if codec == "vorbis" else b"\x81theora" + bytes(8)
    if header[0] == 2 and (match := re.compile(rb"(\xff*.)(\xff*.)", re.DOTALL).match(header, 1)):
        second = match.end() + sum(match[1])
        sizes = b"\2" + match[1] + bytes([len(comments)])
        return sizes + header[match.end() : second] + comments + header[second + sum(match[2]) :]
    second = 2 + int.from_bytes(header[:2])
    third = second + 2 + int.from_bytes(header[second : second + 2])
    return header[:second] + len(comments).to_bytes(2) + comments + header[third:]


def _clean_jpeg(data: bytes) -> bytes:
    kept, at = [data[:2]], 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b""):  # Until the scan starts.
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        content = data[at + 4 : end]
        if data[at + 1] < 0xE0 or content.startswith(_PLAYER_JPEG) or _PLAYER_USER_DATA.fullmatch(content):
            kept.append(data[at:end])
        at = end
    return b"".join([*kept, data[at:]])


def _clean_png(data: bytes) -> bytes:
    kept, at = [data[:8]], 8
    while at < len(data):
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if data[at + 4 : at + 8] in _PLAYER_PNG:
            kept.append(data[at:end])
        at = end
    return b"".join(kept)


def _clean_av1(data: bytes) -> bytes:
    kept, at = [], 0
    while at < len(data):
        kind, sized = data[at] >> 3 & 15, data[at] & 2
        size = re.compile(rb"[\x80-\xff]*.?", re.DOTALL).match(data, at + 1 + (data[at] >> 2 & 1))
        assert size is not None
        end = size.end() + sum((byte & 127) << 7 * place for place, byte in enumerate(size[0])) if sized else len(data)
        metadata = data[size.end() : end] if kind == 5 else b""
        # Metadata of types 1 to 3 is light levels, the mastering display and layers, and type 4 is T.35.
        if kind in (1, 2, 3, 4, 6, 7, 8) or metadata.startswith(
            (b"\1", b"\2", b"\3", *(b"\4" + t for t in _PLAYER_T35))
        ):
            kept.append(data[at:end])
        at = end
    return b"".join(kept)
