"""What surrounds a stage's worker on its node: download, work, check the sources again, publish."""

import itertools
import os
import shutil
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from steadyreel.corpus.contract import ARCHIVED, REJECTED, Item, Outcome, Progress, Resources, Task, Worker
from steadyreel.corpus.job import Job, version_of
from steadyreel.corpus.layout import RUNS_FOLDER, STAGING_FOLDER, label_prefix, remove_result, stays_inside
from steadyreel.errors import ReasonCode, RejectedError, SteadyreelError
from steadyreel.runtime.scratch import Scratch
from steadyreel.store.names import storable
from steadyreel.store.places import Entry, Place
from steadyreel.store.s3 import ArchivedError, split

_LONGEST_NAME_BYTES = 255
_LONGEST_KEY_BYTES = 1024


class CorpusHandler:
    def __init__(
        self,
        make_worker: Callable[[Resources], Worker],
        label: str | None,
        root: Place | None,
        follows_links: bool,
        output: Place,
        scratch_parent: str | None,
        resources: Resources,
    ) -> None:
        for folder in (output / RUNS_FOLDER, root):
            if folder and folder.is_local and not folder.is_folder():
                raise SteadyreelError(f"{socket.gethostname()} cannot see {folder}: use S3, or mount it on every node")
        self._worker = make_worker(resources)
        self._root = root
        self._output = output
        self._prefix = label_prefix(label)
        self._follows_links = follows_links
        self._scratch = Scratch(scratch_parent)
        self._numbers = itertools.count()
        self._columns = {"worker": f"{socket.gethostname()}:{os.getpid()}", "device": resources.device}

    def fetch(self, job: Job, progress: Progress) -> Job:
        began, folder = time.monotonic(), self._scratch.path / str(next(self._numbers))
        try:
            item = self._as_it_is_now(job.item)
            path = item.source and Place(item.source.url).fetch(folder / "source", progress)
            companions = {
                key: Place(entry.url).fetch(folder / f"companion-{number}", progress)
                for number, (key, entry) in enumerate((item.companions or {}).items())
            }
        except (RejectedError, ArchivedError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            return replace(job).end(_rejection(error) if isinstance(error, RejectedError) else Outcome(ARCHIVED))
        (folder / "work").mkdir(parents=True)
        settings = job.variant.task_settings
        task = Task(item.name, item.url, path, folder / "work", progress, companions, item.details, settings)
        return replace(job, item=item, task=task, version=version_of(item), seconds=time.monotonic() - began)

    def work(self, job: Job, progress: Progress, spare_threads: int) -> Job:
        if job.task is None:
            return job
        began, began_cpu = time.monotonic(), time.process_time()
        try:
            outcome = self._worker(replace(job.task, progress=progress, spare_threads=spare_threads))
            outcome = replace(outcome, files={self._name_in_output(name): path for name, path in outcome.files.items()})
            for name in outcome.files:
                self._check_name(name, job.item)
        except RejectedError as error:
            outcome = _rejection(error)
        except BaseException:
            shutil.rmtree(job.task.scratch.parent, ignore_errors=True)
            raise
        job.outcome = replace(outcome, row={"cpu_s": time.process_time() - began_cpu, **outcome.row})
        job.seconds += time.monotonic() - began
        return job

    def deliver(self, job: Job, progress: Progress) -> Job:
        if job.task is None or job.outcome is None:
            return job
        began, outcome = time.monotonic(), job.outcome
        columns: dict[str, Any] = dict(self._columns)
        try:
            # A rejection is checked too: half of an upload that is still arriving looks like a broken file.
            if version_of(self._as_it_is_now(job.item)) != job.version:
                raise SteadyreelError("the source was replaced while it was being read", ReasonCode.SOURCE_REPLACED)
            for name, path in reversed(list(outcome.files.items())):
                columns["bytes_out"] = path.stat().st_size
                (self._output / name).publish(path, progress, self._output / STAGING_FOLDER)
        except RejectedError as error:
            job.version, outcome = "", _rejection(error)
        finally:
            shutil.rmtree(job.task.scratch.parent, ignore_errors=True)
        if outcome.files and job.earlier:
            for superseded in set(job.earlier.outputs) - set(outcome.files):
                remove_result(self._output, superseded)
        columns["total_s"] = job.seconds + time.monotonic() - began
        return job.end(replace(outcome, row=columns | dict(outcome.row)))

    def close(self) -> None:
        self._scratch.close()

    def _as_it_is_now(self, item: Item) -> Item:
        def current(entry: Entry) -> Entry:
            if found := Place(entry.url).stat():
                return found
            if self._root and self._root.is_local and not self._root.is_folder():
                raise FileNotFoundError(f"INPUT, {self._root}, has gone")
            raise RejectedError(f"{entry.url} was deleted after it was listed", ReasonCode.SOURCE_GONE)

        # Hours may have passed since the listing.
        if item.source and self._root and not self._follows_links and Place(item.url).leads_outside(self._root):
            raise RejectedError("it has become a link that leads out of INPUT", ReasonCode.SOURCE_GONE)
        return item._replace(
            source=item.source and current(item.source),
            companions={key: current(entry) for key, entry in (item.companions or {}).items()},
        )

    def _name_in_output(self, name: str) -> str:
        return self._prefix + (name if self._output.is_local else storable(name))  # a key must be UTF-8

    def _check_name(self, name: str, item: Item) -> None:
        if not stays_inside(name):
            problem = f"the output's name, {name}, would lead outside OUTPUT"
        elif self._output.is_local and max(len(os.fsencode(part)) for part in name.split("/")) > _LONGEST_NAME_BYTES:
            problem = f"the output's name would be over {_LONGEST_NAME_BYTES} bytes: rename the file"
        elif not self._output.is_local and len(split((self._output / name).url)[1].encode()) > _LONGEST_KEY_BYTES:
            problem = f"the output's key would be over {_LONGEST_KEY_BYTES:,} bytes: rename the file"
        elif item.source and Place(item.url).name_within(self._output / name) == "":
            problem = "its output would replace it: choose another OUTPUT"
        else:
            return
        raise RejectedError(problem, ReasonCode.BAD_NAME)


def _rejection(error: RejectedError) -> Outcome:
    return Outcome(REJECTED, str(error), reason_code=error.code)
