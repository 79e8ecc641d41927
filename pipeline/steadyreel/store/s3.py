"""Places on S3, through s3fs. Credentials, region and endpoint come from the standard AWS settings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from steadyreel.store.credentials import redacted
from steadyreel.store.entry import Entry

SCHEME = "s3://"
_PARTS = {"chunksize": 16 << 20, "max_concurrency": 4}  # bounds the memory that a transfer takes


def filesystem() -> Any:
    """This process's s3fs.S3FileSystem."""
    # Cached listings never expire, and exists() would answer from them.
    return _filesystem_class()(use_listings_cache=False)


@cache
def _filesystem_class() -> type:
    import s3fs  # slow to import

    class LiteralS3FileSystem(s3fs.S3FileSystem):
        def split_path(self, path: str) -> tuple[str, str, None]:
            # s3fs cuts a key short at "?versionId=", so one upload's name could stand for another's.
            return *split(path), None

    return LiteralS3FileSystem


def split(url: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    return bucket, key


def stat(url: str) -> Entry | None:
    bucket, key = split(url)
    if not key:
        return None
    try:
        with _asking_about(url) as s3:
            head = s3.call_s3("head_object", Bucket=bucket, Key=key)
    except FileNotFoundError:
        return None
    name = key.rpartition("/")[2]
    return Entry(name, url, head["ContentLength"], head["LastModified"].timestamp(), head["ETag"].strip('"'))


def is_folder(url: str) -> bool:
    bucket, key = split(url)
    try:
        with _asking_about(url) as s3:
            page = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=key and key + "/", MaxKeys=1)
    except FileNotFoundError:
        return False
    return not key or bool(page.get("Contents"))


def walk(url: str, skip_folder: Callable[[str], bool]) -> Iterator[Entry]:
    # Page by page, since s3fs's own find() holds the whole listing and tidies odd keys.
    bucket, key = split(url)
    prefix = key and key + "/"
    position: dict[str, str] = {}
    folder, skipped = "", None
    while True:
        with _asking_about(url) as s3:
            page = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **position)
        for found in page.get("Contents", ()):
            name = found["Key"][len(prefix) :]
            parent, _, leaf = name.rpartition("/")
            if parent != folder:
                folder, skipped = parent, next(filter(skip_folder, _ancestry(parent)), None)
            if leaf and skipped is None:
                modified = found["LastModified"].timestamp()
                yield Entry(name, f"{url}/{name}", found["Size"], modified, found["ETag"].strip('"'))
        if not page.get("IsTruncated"):
            return
        position = {"ContinuationToken": page["NextContinuationToken"]}
        if skipped is not None and (beyond := f"{prefix}{skipped}/\U0010ffff") > found["Key"]:
            position = {"StartAfter": beyond}


def read_bytes(url: str) -> bytes:
    with _asking_about(url) as s3:
        return s3.cat_file(url)


def open_for_reading(url: str) -> IO[bytes]:
    with _asking_about(url) as s3:
        return s3.open(url, "rb")


def download(url: str, folder: Path, progress: Callable[[], None]) -> Path:
    name = PurePosixPath(url).name
    if len(name.encode()) > 255:  # a key may be longer than a file name
        name = name[-60:]
    folder.mkdir(parents=True, exist_ok=True)
    with _asking_about(url) as s3:
        s3.get_file(url, str(folder / name), callback=_callback(progress), **_PARTS)
    return folder / name


def write_bytes(url: str, content: bytes) -> None:
    with _asking_about(url) as s3:
        s3.pipe_file(url, content)


def upload(url: str, finished: Path, progress: Callable[[], None]) -> None:
    with _asking_about(url) as s3:
        s3.put_file(str(finished), url, callback=_callback(progress), **_PARTS)
    finished.unlink()


def remove(url: str) -> None:
    with _asking_about(url) as s3:
        s3.rm_file(url)


@contextmanager
def _asking_about(url: str) -> Iterator[Any]:
    """The file system, with every error an OSError that names the place and no credential."""
    from aiohttp import ClientError as HttpError
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield filesystem()
    except (OSError, BotoCoreError, ClientError, HttpError) as error:
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else OSError
        raise kind(redacted(f"{url}: {str(error) or type(error).__name__}")) from None


def _ancestry(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]


def _callback(progress: Callable[[], None]) -> Any:
    from fsspec.callbacks import Callback

    return Callback(hooks={"progress": lambda *_, **__: progress()})
