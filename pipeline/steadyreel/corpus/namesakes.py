"""Tells a file whose folder was moved or copied from another INPUT's file of the same name."""

from steadyreel.corpus.job import Job, version_of
from steadyreel.store.places import Place

_SAMPLES = 8
_SAMPLE_BYTES = 1 << 16


def is_same_file(job: Job) -> bool:
    """Whether a job's source is the one in its earlier record, which was last seen under another URL."""
    source, earlier = job.item.source, job.earlier
    assert source is not None and earlier is not None
    here, there = Place(source.url), Place(earlier.location)
    if source.url == earlier.source:
        return True
    is_unchanged = version_of(job.item) == earlier.version
    if is_unchanged and not here.is_local:  # an ETag stands for the content; a size and a time do not
        return True
    try:
        original = there.stat()
        if original is None:
            return is_unchanged
        if here.name_within(there) == "":
            return True
        return source.size == original.size == earlier.size and _samples(here, source.size) == _samples(
            there, source.size
        )
    except OSError:
        return is_unchanged


def _samples(file: Place, size: int) -> list[bytes]:
    last_start = max(size - _SAMPLE_BYTES, 0)
    starts = sorted({last_start * number // (_SAMPLES - 1) for number in range(_SAMPLES)}) if size else []
    return [file.read_bytes(start, start + _SAMPLE_BYTES) for start in starts]
