"""One way to name, list, read and write a local path or an s3:// URL.

Names are taken literally: brackets, `*`, `#` and `%` mean nothing here. What is written appears whole or not at all.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import IO

from steadyreel.errors import UsageError
from steadyreel.store import local, s3
from steadyreel.store.credentials import redacted
from steadyreel.store.entry import Entry, Walk

__all__ = ["Entry", "Place", "in_parallel"]

_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class Place:
    """A file or a folder, which need not exist. Make one with `Place.of`."""

    url: str
    """An absolute path, or s3://bucket/key."""

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Place") -> "Place":
        """The place that a user means by a path or URL."""
        if isinstance(where, Place):
            return where
        text = os.fspath(where)
        if text.startswith(s3.SCHEME):
            if not s3.split(text)[0]:
                raise UsageError(f"{text} names no bucket")
            if "@" in text.removeprefix(s3.SCHEME).partition("/")[0]:
                raise UsageError("an s3:// URL must not hold credentials: use the AWS variables or profile")
            return cls(text.rstrip("/"))
        scheme, separator, _ = text.partition("://")
        if not text or (separator and scheme.isalnum()):
            raise UsageError(f"{redacted(text)!r} is neither a local path nor an s3:// URL")
        return cls(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 (links keep the name that the user gave)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.url.removesuffix('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return not self.url.startswith(s3.SCHEME)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Place":
        return Place(self.url.rpartition("/")[0] or "/")

    def name_within(self, folder: "Place") -> str | None:
        """This place's path below `folder`, links resolved: "" for the folder itself, None when it lies elsewhere."""
        inner, outer = (os.path.realpath(place.url) if place.is_local else place.url for place in (self, folder))
        inner, outer = inner.removesuffix("/") + "/", outer.removesuffix("/") + "/"
        return inner[len(outer) : -1] if inner.startswith(outer) else None

    def stat(self) -> Entry | None:
        """The file that is here now, or None for a folder or nothing."""
        return self._backend.stat(self.url)

    def is_folder(self) -> bool:
        """Whether this is a directory, a bucket, or a prefix that holds something."""
        return self._backend.is_folder(self.url)

    def leads_outside(self, folder: "Place") -> bool:
        """Whether a link on the way to this place, which is named as lying in `folder`, leaves that folder."""
        return self.is_local and local.leads_outside(self.url, folder.url)

    def list(
        self,
        skip_folder: Callable[[str], bool] = lambda name: False,
        *,
        starting: str = "",
        follow_links: bool = True,
        pass_over: Callable[[str, str], None] | None = None,
    ) -> Iterator[Entry]:
        """Every file below this folder, lazily and in no set order. A folder that is not there yields nothing.

        A subfolder is left out when `skip_folder` holds for its relative name, and a file unless its relative name
        starts with `starting`. Given `pass_over(name, why)`, the listing goes on past what is "unreadable" and, without
        `follow_links`, past each "link" that leads out of this folder.
        """
        return self._backend.walk(self.url, Walk(skip_folder, starting, follow_links, pass_over))

    def read_bytes(self, start: int = 0, end: int | None = None) -> bytes:
        return self._backend.read_bytes(self.url, start, end)

    def open(self) -> IO[bytes]:
        """A seekable stream for reading."""
        return self._backend.open_for_reading(self.url)

    def fetch(self, folder: Path, progress: Callable[[], None] = lambda: None) -> Path:
        """A local path with this file's bytes: the file itself, or a download into `folder`."""
        return Path(self.url) if self.is_local else s3.download(self.url, folder, progress)

    def write_bytes(self, content: bytes) -> None:
        """Create or replace this file in one step, with any folders that it needs."""
        self._backend.write_bytes(self.url, content)

    def publish(
        self, finished: Path, progress: Callable[[], None] = lambda: None, staging: "Place | None" = None
    ) -> None:
        """Move a finished local file here in one step, with any folders that it needs. `finished` is used up.

        From another disk it is first copied to a hidden name, in `staging` or else beside this place.
        """
        if self.is_local:
            local.publish(self.url, finished, progress, (staging or self.parent).url)
        else:
            s3.upload(self.url, finished, progress)

    def remove(self) -> None:
        """Delete this file, if it is there."""
        self._backend.remove(self.url)

    def remove_empty_folders(self, within: "Place") -> None:
        """Delete this folder if it is empty, and so on upwards until `within`, which stays."""
        if self.is_local:
            local.remove_empty_folders(self.url, within.url)

    @property
    def _backend(self) -> ModuleType:
        return local if self.is_local else s3


def in_parallel[Subject, Answer](request: Callable[[Subject], Answer], subjects: Iterable[Subject]) -> list[Answer]:
    """The answers to many small requests, which on S3 are mostly waiting."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(request, subjects))
