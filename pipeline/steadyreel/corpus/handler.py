"""What surrounds a stage's worker on its node: download, work, check the sources again, publish."""

import itertools
import os
import shutil
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from steadyreel.corpus.contract import REJECTED, Item, Outcome, Progress, Resources, Task, Worker
from steadyreel.corpus.layout import STAGING_FOLDER
from steadyreel.corpus.plan import Job, version_of
from steadyreel.errors import RejectedError, SteadyreelError
from steadyreel.runtime.scratch import Scratch
from steadyreel.store.places import Entry, Place

_LONGEST_NAME_BYTES = 255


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
        self._columns: dict[str, Any] = {"worker": f"{socket.gethostname()}:{os.getpid()}", "device": resources.device}

    def fetch(self, job: Job, progress: Progress) -> Job:
        began = time.monotonic()
        try:
            item = _as_it_is_now(job.item)
        except FileNotFoundError as error:
            return replace(job).end(Outcome(REJECTED, str(error)))
        folder = self._scratch.path / str(next(self._numbers))
        (folder / "work").mkdir(parents=True)
        path = item.source and Place(item.source.url).fetch(folder / "source", progress)
        companions = {
            key: Place(entry.url).fetch(folder / f"companion-{number}", progress)
            for number, (key, entry) in enumerate((item.companions or {}).items())
        }
        task = Task(item.name, item.url, path, folder / "work", progress, companions, item.details)
        return replace(job, item=item, task=task, version=version_of(item), seconds=time.monotonic() - began)

    def work(self, job: Job, progress: Progress) -> Job:
        if job.task is None:
            return job
        began = time.monotonic()
        try:
            job.outcome = self._worker(replace(job.task, progress=progress))
            for name in job.outcome.files:
                self._check_name(name)
                if job.item.source and Place(job.item.url).name_within(self._output / name) == "":
                    raise RejectedError("its output would replace it: choose another OUTPUT")
        except RejectedError as error:
            job.outcome = Outcome(REJECTED, str(error))
        job.seconds += time.monotonic() - began
        return job

    def deliver(self, job: Job, progress: Progress) -> Job:
        if job.task is None or job.outcome is None:
            return job
        began, outcome = time.monotonic(), job.outcome
        # A rejection is checked too: half of an upload that is still arriving looks like a broken file.
        if version_of(_as_it_is_now(job.item)) != job.version:
            raise SteadyreelError("the source was replaced while it was being read")

        columns = dict(self._columns)
        for name, path in reversed(list(outcome.files.items())):
            columns["bytes_out"] = path.stat().st_size
            (self._output / name).publish(path, progress, self._output / STAGING_FOLDER)
        if outcome.files and job.earlier:
            for superseded in set(job.earlier.outputs) - set(outcome.files):
                self._check_name(superseded)
                (self._output / superseded).remove()
        shutil.rmtree(job.task.scratch.parent, ignore_errors=True)
        columns["total_s"] = job.seconds + time.monotonic() - began
        return job.end(replace(outcome, row=columns | dict(outcome.row)))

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
