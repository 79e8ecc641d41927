"""s3fs's file system, taking keys literally. It has a module to itself because s3fs is slow to import."""

import s3fs


class LiteralS3FileSystem(s3fs.S3FileSystem):
    def split_path(self, path: str) -> tuple[str, str, None]:
        # s3fs cuts a key short at "?versionId=", so one upload's name could stand for another's.
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return bucket, key, None
