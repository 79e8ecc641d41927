"""What a listing says about one file."""

from typing import NamedTuple


class Entry(NamedTuple):
    name: str
    """The path below the listed folder, with forward slashes."""
    url: str
    size: int
    """In bytes."""
    modified: float
    """In seconds since 1970."""
    version: str
    """Changes when the content does: the ETag on S3, the size and time of a local file."""
