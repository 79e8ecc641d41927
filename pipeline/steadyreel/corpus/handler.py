"""What surrounds a stage's worker on its node: download, work, check the sources again, publish."""

import itertools
import os
import shutil
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steadyreel.corpus.contract import REJECTED, Item, Outcome, Progress, Resources, Task, Worker
from steadyreel.corpus.layout import STAGING_FOLDER
from steadyreel.corpus.plan import Job, version_of
from steadyreel.errors import RejectedError, SteadyreelError
from steadyreel.runtime.scratch import Scratch
from steadyreel.store.places import Entry, Place

_LONGEST_NAME_BYTES = 255


@dataclass(frozen=True)
class Result:
    status: str
    reason: str | None = None
    version: str = ""
    """The identity of what was really read, which may be newer than what was listed."""
    outputs: tuple[str, ...] = ()
    row: Mapping[str, Any] = field(default_factory=dict)
    finished_at: float = field(default_factory=time.time)


@dataclass
class _Passage:
    job: Job
    item: Item
    folder: Path
    seconds: float = 0.0
    path: Path | None = None
    companions: dict[str, Path] = field(default_factory=dict)
    outcome: Outcome | None = None
    has_vanished: bool = False


class CorpusHandler:
    def __init__(
        self,
        make_worker: Callable[[Resources], Worker],
        output: Place,
        shared_folders: Sequence[Place],
        scratch_parent: str | None,
        resources: Resources,
    ) -> None:
        for folder in shared_folders:
            if folder.is_local and not folder.is_folder():
                raise SteadyreelError(f"{socket.gethostname()} cannot see {folder}: use S3, or mount it on every node")
        self._worker = make_worker(resources)
        self._output = output
        self._scratch = Scratch(scratch_parent)
        self._numbers = itertools.count()
        self._columns = {"worker": f"{socket.gethostname()}:{os.getpid()}", "device": resources.device}

    def fetch(self, job: Job, progress: Progress) -> _Passage:
        began = time.monotonic()
        passage = _Passage(job, job.item, self._scratch.path / str(next(self._numbers)))
        (passage.folder / "work").mkdir(parents=True)
        try:
            passage.item = item = _as_it_is_now(job.item)
        except FileNotFoundError as error:
            passage.outcome, passage.has_vanished = Outcome(REJECTED, str(error)), True
            return passage
        if item.source:
            passage.path = Place(item.source.url).fetch(passage.folder / "source", progress)
        for number, (key, entry) in enumerate((item.companions or {}).items()):
            passage.companions[key] = Place(entry.url).fetch(passage.folder / f"companion-{number}", progress)
        passage.seconds += time.monotonic() - began
        return passage

    def work(self, passage: _Passage, progress: Progress) -> _Passage:
        if passage.outcome:
            return passage
        began, item = time.monotonic(), passage.item
        source = item.source.url if item.source else item.name
        task = Task(
            item.name, source, passage.path, passage.folder / "work", progress, passage.companions, item.details
        )
        try:
            passage.outcome = self._worker(task)
            for name in passage.outcome.files:
                self._check_name(name)
                if item.source and Place(source).name_within(self._output / name) == "":
                    raise RejectedError("its output would replace it: choose another OUTPUT")
        except RejectedError as error:
            passage.outcome = Outcome(REJECTED, str(error))
        passage.seconds += time.monotonic() - began
        return passage

    def deliver(self, passage: _Passage, progress: Progress) -> Result:
        began, outcome = time.monotonic(), passage.outcome
        assert outcome is not None
        # A rejection is checked too: half of an upload that is still arriving looks like a broken file.
        version = "" if passage.has_vanished else version_of(passage.item)
        if not passage.has_vanished and version_of(_as_it_is_now(passage.item)) != version:
            raise SteadyreelError("the source was replaced while it was being read")

        columns: dict[str, Any] = {"bytes_in": passage.item.source.size} if passage.item.source else {}
        for name, path in reversed(list(outcome.files.items())):
            columns["bytes_out"] = path.stat().st_size
            (self._output / name).publish(path, progress, self._output / STAGING_FOLDER)
        if outcome.files and passage.job.earlier:
            for superseded in set(passage.job.earlier.outputs) - set(outcome.files):
                self._check_name(superseded)
                (self._output / superseded).remove()
        shutil.rmtree(passage.folder, ignore_errors=True)

        row = {**self._columns, **columns, **outcome.row, "total_s": passage.seconds + time.monotonic() - began}
        return Result(outcome.status, outcome.reason, version, tuple(outcome.files), row)

    def close(self) -> None:
        self._scratch.close()

    def _check_name(self, name: str) -> None:
        parts = name.split("/")
        if {"", ".", ".."} & set(parts):
            raise RejectedError(f"the output's name, {name}, would lead outside OUTPUT")
        if self._output.is_local and max(len(os.fsencode(part)) for part in parts) > _LONGEST_NAME_BYTES:
            raise RejectedError(f"the output's name would be over {_LONGEST_NAME_BYTES} bytes: rename the file")


def _as_it_is_now(item: Item) -> Item:
    def current(entry: Entry) -> Entry:
        if (found := Place(entry.url).stat()) is None:
            raise FileNotFoundError(f"{entry.url} was deleted after it was listed")
        return found

    return item._replace(
        source=item.source and current(item.source),
        companions={key: current(entry) for key, entry in (item.companions or {}).items()},
    )
