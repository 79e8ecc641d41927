"""A manifest: a text file with one path or URL a line, which takes the place of a listing."""

import os

from steadyreel.errors import UsageError
from steadyreel.store.places import Place


def read_manifest(manifest: Place, root: Place) -> list[str]:
    """The listed files' names below `root`."""
    try:
        lines = [line.decode("utf-8-sig") for line in manifest.read_bytes().splitlines()]
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read the manifest {manifest} as UTF-8 text: {error}") from None

    names: dict[str, None] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if len(line) > 2 and line[0] == line[-1] == '"':  # as CSV writers and "Copy as path" leave it
            line = line[1:-1].replace('""', '"')
        if line:
            names[name_below(root, line, f"{manifest}, line {number}")] = None
    return list(names)


def name_below(root: Place, line: str, where: str) -> str:
    """The name of a file that is given by its path below `root`, or by its full path or URL."""
    url = line if line.startswith(("/", "s3://")) else (root / line).url
    prefix = (root / "").url
    if root.is_local and url.startswith("/"):
        url = os.path.normpath(url)
    if name := url.removeprefix(prefix) if url.startswith(prefix) else Place(url).name_within(root):
        return name
    raise UsageError(f"{where}: {line} does not lie in INPUT, {root}")
