"""Finds and removes what tells where a video was taken."""

import re
from collections.abc import Mapping
from itertools import islice

_KEY = re.compile(r"location|gps|xyz|iso6709|latitude|longitude|altitude|coordinate|geo|xmp|exif|city", re.IGNORECASE)
_POSITION = re.compile(
    r"[+-]\d{2,6}\.\d+[+-]\d{3,7}\.\d+"  # ISO 6709
    r"|\b(gps|lat|lon|latitude|longt?itude)\W{0,4}(?-i:[NSEW])?\W{0,2}\d+[.°]\d"  # GPS (8.61, 47.40), [latitude: 47.4]
    r"|\$?G[PNL](RMC|GGA),"  # NMEA
    r"|\d\.\d{4,}\W{0,2}[NS]?[\s,;/]+[EW+-]?\d{1,3}\.\d{4,}"  # 47.3769, 8.5417
    r"|\d°\s?\d+['\u2032]",
    re.IGNORECASE,
)
CAMCORDER_NOTES = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
"""Starts the notes that AVCHD cameras put into every H.264 frame."""
_GPS_NOTES = range(0xB0, 0xD0)
_ESCAPED_BYTE = re.compile(rb"(?<=\0)\0\x03|.", re.DOTALL)


def mentions_position(text: str) -> bool:
    """Whether the text holds geographic coordinates."""
    return _POSITION.search(text) is not None


def without_location(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that are not about a place, by their name or their value."""
    return {key: value for key, value in tags.items() if not (_KEY.search(key) or mentions_position(value))}


def packet_without_location(data: bytes, codec: str) -> bytes:
    """A packet of a picture, less the camera's notes that hold positions. What decoders read is not changed."""
    if codec == "mjpeg":
        return _without_exif(data)
    at = data.find(CAMCORDER_NOTES) if codec == "h264" else -1
    if at < 0:
        return data
    # A count, then five bytes a note. The size must stay, and so must the escapes that keep start codes out.
    start = at + len(CAMCORDER_NOTES)
    units = _ESCAPED_BYTE.finditer(data, start + 1)
    blanked = bytearray(data)
    for _ in range(data[start] if start < len(data) else 0):
        note = [unit.start() for unit in islice(units, 5)]
        if note and data[note[0]] in _GPS_NOTES:
            for position in note:
                blanked[position] = 0xFF if data[position] else 0
    return bytes(blanked)


def _without_exif(jpeg: bytes) -> bytes:
    kept, at = [jpeg[:2]], 2
    while jpeg[at : at + 1] == b"\xff" and jpeg[at + 1 : at + 2] not in (b"\xda", b""):  # Until the scan starts.
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        if jpeg[at + 1] != 0xE1:
            kept.append(jpeg[at:end])
        at = end
    return b"".join([*kept, jpeg[at:]])
