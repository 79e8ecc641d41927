"""How `forget` tells the runs beside it, and those after a kill, which sources to leave no trace of.

A tombstone is a file of salted hashes, so it holds no name. It is pending until someone has erased those sources. It
binds every run that began before then, since such a run may hold the names in memory.
"""

import hashlib
import json
import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from steadyreel.corpus.layout import TOMBSTONES_FOLDER
from steadyreel.store.names import storable
from steadyreel.store.places import Entry, Place, in_parallel

TOMBSTONE_VERSION = 1
_KEPT_FOR_S = 7 * 24 * 3600


class _Tombstone(NamedTuple):
    place: Place
    salt: str
    digests: frozenset[str]
    is_pending: bool


class Tombstones:
    """Those that bind this process: the ones that were pending when it began, and all later ones."""

    def __init__(self, output: Place) -> None:
        self._folder = output / TOMBSTONES_FOLDER
        self._listed: dict[str, Entry] = {}
        self._binding = [tombstone for tombstone in self._read_new() if tombstone.is_pending]
        self._settled = 0
        self._presumed: set[str] = set()

    def __len__(self) -> int:
        return len(self._binding)

    @property
    def are_settled(self) -> bool:
        return self._settled == len(self._binding)

    def covers(self, source: str) -> bool:
        if storable(source) in self._presumed:
            return True
        return any(digests and _digest(salt, source) in digests for _, salt, digests, _ in self._binding)

    def presume(self, source: str) -> None:
        """Covers a source in this process alone."""
        self._presumed.add(storable(source))

    def announce(self) -> None:
        """An empty tombstone tells the runs that a search begins, and may miss what they have not yet recorded."""
        self.add(set())

    def add(self, sources: set[str]) -> None:
        salt = secrets.token_hex(16)
        digests = frozenset(_digest(salt, source) for source in sources)
        _write(_Tombstone(self._folder / f"{secrets.token_hex(16)}.json", salt, digests, is_pending=bool(sources)))
        self.refresh()

    def refresh(self) -> bool:
        """Whether there are new ones."""
        self._binding += (new := self._read_new())
        return bool(new)

    def settle(self) -> None:
        """Says that the sources of all that are known so far have been erased."""
        for tombstone in self._binding[self._settled :]:
            if tombstone.is_pending:
                _write(tombstone._replace(is_pending=False))
        self._settled = len(self._binding)

    def remove_old(self) -> None:
        binding = {tombstone.place.url for tombstone in self._binding}
        for url, entry in self._listed.items():
            if url not in binding and time.time() - entry.modified > _KEPT_FOR_S:
                Place(url).remove()

    def _read_new(self) -> list[_Tombstone]:
        entries = (entry for entry in self._folder.list() if entry.name.endswith(".json"))
        new = {entry.url: entry for entry in entries if entry.url not in self._listed}
        tombstones = [tombstone for tombstone in in_parallel(_read, map(Place, new)) if tombstone]
        self._listed |= new
        return tombstones


def _digest(salt: str, source: str) -> str:
    return hashlib.blake2s((salt + storable(source)).encode(), digest_size=12).hexdigest()


def _read(place: Place) -> _Tombstone | None:
    with suppress(FileNotFoundError, ValueError):  # just removed as old, or a stray file
        stored = json.loads(place.read_bytes())
        return _Tombstone(place, stored["salt"], frozenset(stored["digests"]), stored["pending"])
    return None


def _write(tombstone: _Tombstone) -> None:
    place, salt, digests, is_pending = tombstone
    stored = {"version": TOMBSTONE_VERSION, "pending": is_pending, "salt": salt, "digests": sorted(digests)}
    place.write_bytes(json.dumps(stored).encode())
