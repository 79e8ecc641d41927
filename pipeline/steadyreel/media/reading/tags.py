"""The tags of a file, a track or a chapter, as plain text."""

from collections.abc import Mapping


def read_tags(metadata: Mapping[str, str]) -> dict[str, str]:
    return {_in_utf8(key): _once(key, _in_utf8(value)) for key, value in metadata.items()}


def _in_utf8(text: str) -> str:
    """Old cameras write tags in other encodings, whose bytes PyAV hands over as lone surrogates."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _once(key: str, value: str) -> str:
    """FFmpeg joins the values of a tag that an MP4 has twice. Of two times, the first is only the file header's."""
    values = value.split(";")
    return values[-1] if key == "creation_time" or len(set(values)) == 1 else value
