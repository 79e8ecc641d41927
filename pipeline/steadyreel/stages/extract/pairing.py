"""Finds the pairs in DeepStab's layout: stable/NAME.* beside unstable/NAME.*, and truth/NAME.npz where it is known.

Those three folders may lie at any depth, so an unpacked archive or several sets side by side need no tidying.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from steadyreel.corpus.contract import Item
from steadyreel.store.places import Entry
from steadyreel.store.shards import origin_of

_SIDES = ("unstable", "stable")
_ROLES = (*_SIDES, "truth")


def pair_up(files: Iterable[tuple[str, Entry]]) -> Iterator[Item]:
    """An item for each pair, and one with a problem for each video that is in none. Files come with their names."""
    found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for name, entry in sorted(files):
        path = PurePosixPath(name)
        roles = [folder.lower() for folder in path.parent.parts if folder.lower() in _ROLES]
        role = roles[-1] if roles else None
        if role is not None and (role == "truth") == (path.suffix == ".npz"):
            folders = [folder for folder in path.parent.parts if folder.lower() not in _ROLES]
            found["/".join([*folders, path.stem])][role].append(entry)
        elif path.suffix != ".npz":
            yield Item(name, entry, problem=f"{name} is in neither a stable/ nor an unstable/ folder")
    for name, by_role in found.items():
        videos = [entry for side in _SIDES for entry in by_role[side]]
        if doubled := [entry.name for entries in by_role.values() if len(entries) > 1 for entry in entries]:
            problem = f"{' and '.join(doubled)} claim the same place in one pair"
            yield from (Item(entry.name, entry, problem=problem) for entry in videos)
        elif len(videos) == 1:
            lacking = "stable" if by_role["unstable"] else "unstable"
            yield Item(videos[0].name, videos[0], problem=f"{videos[0].name} has no {lacking} video of the same name")
        elif videos:
            sources = {role: entries[0] for role, entries in by_role.items() if entries}
            companions = {role: entry for role, entry in sources.items() if role != "unstable"}
            yield Item(name, sources["unstable"], companions, details=origin_of(sources))
