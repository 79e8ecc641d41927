"""Finds and removes what tells where a video was taken."""

import re
from collections.abc import Mapping

_KEY = re.compile(r"location|gps|xyz|iso6709|latitude|longitude|altitude|coordinate|geo|xmp|exif|city", re.IGNORECASE)
_POSITION = re.compile(
    r"[+-]\d{2,6}\.\d+[+-]\d{3,7}\.\d+"  # ISO 6709
    r"|\b(gps|lat(itude)?|lon(gt?itude)?)\w{0,9}\W{0,4}[NSEW]?\W{0,2}\d+[.°,]\d"  # GPS (8.61, 47.40), [latitude: 47.4]
    r"|\$?G[PNL](RMC|GGA),"  # NMEA
    r"|\d\.\d{4,}\W{0,2}[NS]?[\s,;/]+[EW+-]?\d{1,3}\.\d{4,}"  # 47.3769, 8.5417
    r"|\d°\s?\d+['′]",
    re.IGNORECASE,
)


def mentions_position(text: str) -> bool:
    """Whether the text holds geographic coordinates."""
    return _POSITION.search(text) is not None


def without_location(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that are not about a place, by their name or their value."""
    return {key: value for key, value in tags.items() if not (_KEY.search(key) or mentions_position(value))}
