"""Which tags and subtitles are known to name no place. Whatever is not known to be safe is dropped."""

import re
from collections import Counter
from collections.abc import Mapping

_TIME = re.compile(r"\d{4}([-:/]?\d\d){0,2}([T ]\d\d(:?\d\d){1,2}(\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?\s*")
_WORD, _NUMBER = re.compile(r"[A-Za-z_-]{1,24}|\d"), re.compile(r"\d{1,4}(\.0*)?|\d{1,4}\.\d\d0*")
_FIXED_FORM_TAGS = {
    **dict.fromkeys(("creation_time", "date", "date_recorded", "com.apple.quicktime.creationdate"), _TIME),
    **dict.fromkeys(("language", "stereo_mode", "alpha_mode"), _WORD),
    "com.android.capture.fps": _NUMBER,
    "com.android.video.temporal_layers_count": _NUMBER,
    "com.apple.quicktime.full-frame-rate-playback-intent": _NUMBER,
}
_DEVICE_TAGS = frozenset(
    {"make", "model", "com.android.version", "com.android.manufacturer", "com.android.model"}
    | {"com.apple.quicktime.make", "com.apple.quicktime.model", "com.apple.quicktime.software"}
)
_TEXT_TAGS = frozenset({"title", "artist", "copyright", "handler_name"})
_DATE_OR_TIME = re.compile(r"\b(19|20)\d\d[-./]?[01]\d[-./]?[0-3]\d\b|^[0-2]\d:[0-5]\d:[0-5]\d(\.\d+)?$")
_POSITION = re.compile(
    r"\d[.,\u066b]\d{4,}\D{1,40}\d{1,5}[.,\u066b]\d{4,}"  # Two fine decimals, whatever stands between.
    r"|\d\s?[°º度]\s?\d+([.,]\d+)?\s?['\u2019\u2032分]"  # Degrees and minutes.
    r"|\b(?=\w{6})[a-z]*(\d+[a-z]+){2}\w*\b|\b\w{4,8}\+\w*\d\w*\b|///\w+\.\w+\.\w+",  # Geohash, plus code, three words.
    re.IGNORECASE,
)
_MOST_DIGITS = 4  # In free text: enough for a year, and too few for a position.
_SPOKEN_SHARE, _NUMERIC_SHARE = 0.02, 0.3  # Of cues. Speech names a position, or is mostly figures, now and then.


def safe_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that are on the list, where their values have the form that their names promise."""
    return {key: value for key, value in tags.items() if _is_safe(key.lower(), value)}


def _is_safe(key: str, value: str) -> bool:
    if key in _FIXED_FORM_TAGS:
        return bool(_FIXED_FORM_TAGS[key].fullmatch(value))
    if key in _DEVICE_TAGS:
        return _digits(value) <= 2 * _MOST_DIGITS and not _POSITION.search(value)
    return key in _TEXT_TAGS and _digits(_DATE_OR_TIME.sub("", value)) <= _MOST_DIGITS and not _POSITION.search(value)


def _digits(text: str) -> int:
    return sum(map(str.isnumeric, text))


class TelemetryDetector:
    """Tells an instrument's readings from speech by their form, and so in any language."""

    def __init__(self) -> None:
        self._cues = self._positions = self._numeric = 0
        self._templates: Counter[str] = Counter()

    def add(self, cue: str) -> None:
        if not any(map(str.isalnum, cue)):
            return
        digits = _digits(cue)
        self._cues += 1
        self._positions += bool(_POSITION.search(cue))
        self._numeric += digits > _MOST_DIGITS and 3 * digits > sum(map(str.isalnum, cue))
        if digits > 2 and len(self._templates) < 1000:
            self._templates["".join(filter(str.isalpha, cue))] += 1

    @property
    def is_telemetry(self) -> bool:
        """Whether the cues hold positions, are mostly figures, or are one sentence with changing figures."""
        repeats = max(self._templates.values(), default=1) - 1
        return self._positions > _SPOKEN_SHARE * self._cues or max(self._numeric, repeats) > _NUMERIC_SHARE * self._cues
