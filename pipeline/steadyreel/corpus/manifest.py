"""A manifest: a text file with one path or URL a line, which takes the place of a listing."""

import os
from concurrent.futures import ThreadPoolExecutor

from steadyreel.errors import UsageError
from steadyreel.store.places import Entry, Place


def read_manifest(manifest: Place, root: Place) -> dict[str, Entry]:
    """The listed files by their names below `root`. One that does not exist has no version."""
    try:
        lines = manifest.read_bytes().decode("utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read the manifest {manifest} as UTF-8 text: {error}") from None

    names: dict[str, None] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if len(line) > 2 and line[0] == line[-1] == '"':  # as CSV writers and "Copy as path" leave it
            line = line[1:-1].replace('""', '"')
        if line:
            names[_name_below(root, line, f"{manifest}, line {number}")] = None

    with ThreadPoolExecutor(16) as threads:
        entries = dict(zip(names, threads.map(lambda name: (root / name).stat(), names), strict=True))
    if entries and not any(entries.values()):
        raise UsageError(f"none of the files in {manifest} exists; the first would be {root / next(iter(names))}")
    return {name: entry or Entry(name, (root / name).url, 0, float("inf"), "") for name, entry in entries.items()}


def _name_below(root: Place, line: str, where: str) -> str:
    url = line if line.startswith(("/", "s3://")) else (root / line).url
    prefix = (root / "").url
    if root.is_local and url.startswith("/"):
        url = os.path.normpath(url)
    if name := url.removeprefix(prefix) if url.startswith(prefix) else Place(url).name_within(root):
        return name
    raise UsageError(f"{where}: {line} does not lie in INPUT, {root}")
