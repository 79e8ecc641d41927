"""What a listing is asked for, and what it says about one file."""

from collections.abc import Callable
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
    is_archived: bool = False
    """It must be restored before it can be read. In a listing this means only that it may be: `stat` is sure."""


class Walk(NamedTuple):
    """The arguments of `Place.list`."""

    skip_folder: Callable[[str], bool]
    starting: str
    follow_links: bool
    pass_over: Callable[[str, str], None] | None
