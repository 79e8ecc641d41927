"""Places on S3, through s3fs. Credentials, region and endpoint come from the standard AWS settings."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from steadyreel.store.credentials import redacted
from steadyreel.store.entry import Entry, Walk

SCHEME = "s3://"
_PARTS = {"chunksize": 16 << 20, "max_concurrency": 4}  # bounds the memory that a transfer takes
_ARCHIVE_CLASSES = ("GLACIER", "DEEP_ARCHIVE")
_MAYBE_ARCHIVED = (*_ARCHIVE_CLASSES, "INTELLIGENT_TIERING")
# The system's own table differs from image to image, and a slim one lacks most of these.
_CONTENT_TYPES = {
    ".3gp": "video/3gpp",
    ".asf": "video/x-ms-asf",
    ".avi": "video/x-msvideo",
    ".flv": "video/x-flv",
    ".htm": "text/html; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".json": "application/json",
    ".m2ts": "video/mp2t",
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
    ".mpg": "video/mpeg",
    ".mts": "video/mp2t",
    ".mxf": "application/mxf",
    ".ogv": "video/ogg",
    ".parquet": "application/vnd.apache.parquet",
    ".ts": "video/mp2t",
    ".webm": "video/webm",
    ".wmv": "video/x-ms-wmv",
}


class ArchivedError(OSError):
    """The object must be restored before it can be read."""


def filesystem() -> Any:
    """This process's s3fs.S3FileSystem."""
    region = os.environ.get("AWS_REGION")  # every AWS tool reads it but botocore
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return _filesystem_class()(
        use_listings_cache=False,  # cached listings never expire, and exists() would answer from them
        client_kwargs={"region_name": region} if region else {},
        config_kwargs=_checksum_options(endpoint, os.environ.get("AWS_PROFILE")),
    )


@cache
def _checksum_options(endpoint: str | None, profile_name: str | None) -> dict[str, str]:
    """Stores other than AWS refuse the checksum headers that botocore sends unasked. The user's own choice stands."""
    from botocore.session import Session

    profile = Session(profile=profile_name).get_scoped_config()
    if not (endpoint or profile.keys() & {"endpoint_url", "services"}):
        return {}
    options = ("request_checksum_calculation", "response_checksum_validation")
    return {
        name: "when_required" for name in options if name not in profile and f"AWS_{name.upper()}" not in os.environ
    }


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
    except PermissionError:  # what a missing key gives under a policy that allows listing only some prefixes
        if _first_key(url, key) == key:
            raise
        return None
    is_in_archive = head.get("StorageClass") in _ARCHIVE_CLASSES or "ArchiveStatus" in head
    is_archived = is_in_archive and 'ongoing-request="false"' not in head.get("Restore", "")
    name, modified = key.rpartition("/")[2], head["LastModified"].timestamp()
    return Entry(name, url, head["ContentLength"], modified, head["ETag"].strip('"'), is_archived)


def is_folder(url: str) -> bool:
    key = split(url)[1]
    try:
        return _first_key(url, key and key + "/") is not None or not key
    except FileNotFoundError:
        return False


def has_bucket(url: str) -> bool:
    """Asks below the URL's own prefix, since a policy may deny listing the bucket's root."""
    key = split(url)[1]
    try:
        _first_key(url, key and key + "/")
    except FileNotFoundError:
        return False
    return True


def _first_key(url: str, prefix: str) -> str | None:
    position: dict[str, str] = {}
    while True:  # a page may be empty and still not be the last
        with _asking_about(url) as s3:
            page = s3.call_s3("list_objects_v2", Bucket=split(url)[0], Prefix=prefix, MaxKeys=1, **position)
        if page.get("Contents") or not page.get("IsTruncated"):
            return next((found["Key"] for found in page.get("Contents", ())), None)
        position = {"ContinuationToken": page["NextContinuationToken"]}


def walk(url: str, asked: Walk) -> Iterator[Entry]:
    # Page by page, since s3fs's own find() holds the whole listing and tidies odd keys.
    bucket, key = split(url)
    prefix = key and key + "/"
    position: dict[str, str] = {}
    folder, skipped = "", None
    while True:
        with _asking_about(url) as s3:
            page = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix + asked.starting, **position)
        contents = page.get("Contents", ())
        for found in contents:
            name = found["Key"][len(prefix) :]
            parent, _, leaf = name.rpartition("/")
            if parent != folder:
                folder, skipped = parent, next(filter(asked.skip_folder, _ancestry(parent)), None)
            if leaf and skipped is None:
                modified, version = found["LastModified"].timestamp(), found["ETag"].strip('"')
                may_be_archived = found.get("StorageClass") in _MAYBE_ARCHIVED
                yield Entry(name, f"{url}/{name}", found["Size"], modified, version, may_be_archived)
        if not page.get("IsTruncated"):
            return
        position = {"ContinuationToken": page["NextContinuationToken"]}
        if contents and skipped is not None and (beyond := f"{prefix}{skipped}/\U0010ffff") > contents[-1]["Key"]:
            position = {"StartAfter": beyond}


def read_bytes(url: str, start: int, end: int | None) -> bytes:
    with _asking_about(url) as s3:
        return s3.cat_file(url, start=start or None, end=end, max_concurrency=1)  # parts could mix two versions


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
        s3.pipe_file(url, content, ContentType=_content_type(url))


def upload(url: str, finished: Path, progress: Callable[[], None]) -> None:
    with _asking_about(url) as s3:
        s3.put_file(str(finished), url, ContentType=_content_type(url), callback=_callback(progress), **_PARTS)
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
    except ValueError:  # its text may quote any piece of the endpoint, such as a password that was taken for a port
        raise OSError(f"{url}: no request can be made: check AWS_ENDPOINT_URL and the region") from None
    except (OSError, BotoCoreError, ClientError, HttpError) as error:
        if (
            isinstance(cause := error.__cause__, ClientError)
            and cause.response["Error"]["Code"] == "InvalidObjectState"
        ):
            raise ArchivedError(f"{url} is archived: restore it") from None
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else OSError
        raise kind(redacted(f"{url}: {str(error) or type(error).__name__}")) from None


def _content_type(url: str) -> str:
    return _CONTENT_TYPES.get(PurePosixPath(url).suffix.lower(), "application/octet-stream")


def _ancestry(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]


def _callback(progress: Callable[[], None]) -> Any:
    from fsspec.callbacks import Callback

    return Callback(hooks={"progress": lambda *_, **__: progress()})
