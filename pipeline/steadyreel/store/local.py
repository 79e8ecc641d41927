"""Places on a local or mounted file system."""

import errno
import io
import os
import stat as modes
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from steadyreel.store.entry import Entry, Walk

PARTIAL_SUFFIX = ".partial"
_COPY_CHUNK_BYTES = 8 << 20
_TRIES = 5


def stat(path: str) -> Entry | None:
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _entry(Path(path).name, path, status) if modes.S_ISREG(status.st_mode) else None


def is_folder(path: str) -> bool:
    return Path(path).is_dir()


def leads_outside(path: str, root: str) -> bool:
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def walk(root: str, asked: Walk) -> Iterator[Entry]:
    # Links are followed, so each folder carries its ancestors' identities to cut loops.
    folders: list[tuple[str, str, tuple[tuple[int, int], ...]]] = [(root, "", ())]
    while folders:
        folder, prefix, ancestors = folders.pop()
        try:
            status = Path(folder).stat()
            if (identity := (status.st_dev, status.st_ino)) in ancestors:
                continue
            with os.scandir(folder) as children:
                for child in _on_the_way(children, prefix, asked.starting):
                    name = prefix + child.name
                    try:
                        if child.is_dir() and asked.skip_folder(name):
                            continue
                        if child.is_symlink() and asked.pass_over and (why := _shunned(child.path, root, asked)):
                            asked.pass_over(name, why)
                        elif child.is_file():
                            yield _entry(name, child.path, child.stat())
                        elif child.is_dir():
                            folders.append((child.path, name + "/", (*ancestors, identity)))
                    except OSError as error:
                        _pass_over_or_raise(name, error, asked)
        except OSError as error:
            _pass_over_or_raise(prefix[:-1], error, asked)


def _on_the_way(children: Iterable[os.DirEntry], prefix: str, starting: str) -> Iterable[os.DirEntry]:
    """Those of a folder's children that may hold, or be, a file whose name starts that way."""
    if not (rest := starting[len(prefix) :]):
        return children
    return (child for child in children if f"{child.name}/".startswith(rest[: rest.find("/") + 1 or None]))


def _shunned(link: str, root: str, asked: Walk) -> str | None:
    if not asked.follow_links and leads_outside(link, root):
        return "link"
    return None if Path(link).exists() else "unreadable"


def _pass_over_or_raise(name: str, error: OSError, asked: Walk) -> None:
    if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # just deleted, or a link to itself
        if not (name and asked.pass_over):
            raise error
        asked.pass_over(name, "unreadable")


def read_bytes(path: str, start: int, end: int | None) -> bytes:
    with Path(path).open("rb") as file:
        if start:
            file.seek(start)
        return file.read(-1 if end is None else end - start)


def open_for_reading(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def write_bytes(path: str, content: bytes) -> None:
    _write_whole(Path(path), io.BytesIO(content), lambda: None, Path(path).parent)


def publish(path: str, finished: Path, progress: Callable[[], None], staging: str) -> None:
    with finished.open("rb") as content:
        try:
            os.fsync(content.fileno())
            _move(finished, Path(path))
        except OSError as error:
            # From another disk, into a group that we are not in, or into a folder that was just removed as empty.
            if error.errno not in (errno.EXDEV, errno.EPERM, errno.ENOENT):
                raise
            _write_whole(Path(path), content, progress, Path(staging))
            finished.unlink()


def remove(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        Path(path).unlink()


def remove_empty_folders(folder: str, within: str) -> None:
    path = Path(folder)
    while path.parent.is_relative_to(within):
        try:
            path.rmdir()
        except FileNotFoundError:
            pass
        except OSError:
            return
        path = path.parent


def _write_whole(target: Path, content: IO[bytes], progress: Callable[[], None], staging: Path) -> None:
    for tries_left in reversed(range(_TRIES)):
        partial = staging / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        try:
            staging.mkdir(parents=True, exist_ok=True)
            content.seek(0)
            with partial.open("wb") as file:
                while chunk := content.read(_COPY_CHUNK_BYTES):
                    file.write(chunk)
                    progress()
                file.flush()
                os.fsync(file.fileno())
            _move(partial, target)
            return
        except FileNotFoundError:  # `forget` removes partial files and empty folders, even beside a run
            if not tries_left:
                raise
        finally:
            remove(str(partial))


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.parent.stat()
    if folder.st_mode & modes.S_ISGID and file.stat().st_gid != folder.st_gid:
        os.chown(file, -1, folder.st_gid)  # only a file that is made in such a folder gets its group by itself
    file.replace(target)


def _entry(name: str, path: str, status: os.stat_result) -> Entry:
    return Entry(name, path, status.st_size, status.st_mtime, f"{status.st_size}@{status.st_mtime_ns}")
