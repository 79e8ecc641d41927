"""Places on a local or mounted file system."""

import errno
import io
import os
import stat as modes
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from steadyreel.store.entry import Entry

_COPY_CHUNK_BYTES = 8 << 20


def stat(path: str) -> Entry | None:
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _entry(Path(path).name, path, status) if modes.S_ISREG(status.st_mode) else None


def is_folder(path: str) -> bool:
    return Path(path).is_dir()


def walk(root: str, skip_folder: Callable[[str], bool]) -> Iterator[Entry]:
    # Links are followed, so each folder carries its ancestors' identities to cut loops.
    folders: list[tuple[str, str, tuple[tuple[int, int], ...]]] = [(root, "", ())]
    while folders:
        folder, prefix, ancestors = folders.pop()
        try:
            status = Path(folder).stat()
            if (identity := (status.st_dev, status.st_ino)) in ancestors:
                continue
            children = os.scandir(folder)
        except (FileNotFoundError, NotADirectoryError):
            continue
        with children:
            for child in children:
                name = prefix + child.name
                try:
                    if child.is_file():
                        yield _entry(name, child.path, child.stat())
                    elif child.is_dir() and not skip_folder(name):
                        folders.append((child.path, name + "/", (*ancestors, identity)))
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ELOOP):  # just deleted, or a link to itself
                        raise


def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def open_for_reading(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def write_bytes(path: str, content: bytes) -> None:
    _write_whole(Path(path), io.BytesIO(content), lambda: None, Path(path).parent)


def publish(path: str, finished: Path, progress: Callable[[], None], staging: str) -> None:
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with finished.open("rb") as content:
        try:
            os.fsync(content.fileno())
            finished.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _write_whole(target, content, progress, Path(staging))
            finished.unlink()


def remove(path: str) -> None:
    Path(path).unlink(missing_ok=True)


def _write_whole(target: Path, content: IO[bytes], progress: Callable[[], None], staging: Path) -> None:
    staging.mkdir(parents=True, exist_ok=True)
    partial = staging / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            while chunk := content.read(_COPY_CHUNK_BYTES):
                file.write(chunk)
                progress()
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _entry(name: str, path: str, status: os.stat_result) -> Entry:
    return Entry(name, path, status.st_size, status.st_mtime, f"{status.st_size}@{status.st_mtime_ns}")
