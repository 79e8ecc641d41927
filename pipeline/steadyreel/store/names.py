"""A local file's name need not be UTF-8, and text in Parquet must be. This is the one way to escape such a name."""

import re

_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def storable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def restored(text: str) -> str:
    """The name that `storable` was given."""
    return _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), text)
