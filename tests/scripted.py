"""A corpus stage for tests, whose files say what the worker should do with them.

A file's first word is the order. Anything else is copied to videos/NAME.out. Each load and each attempt leaves a line
in a diary, which tests read to see what happened in which process.
"""

import errno
import json
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from steadyreel.corpus.contract import Outcome, Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import RejectedError
from steadyreel.store.places import Place


class Diary:
    def __init__(self, path):
        self.path = Path(path)

    def write(self, **entry):
        with self.path.open("a") as file:
            file.write(json.dumps({"pid": os.getpid(), **entry}) + "\n")

    def entries(self, event):
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def names(self):
        return [entry["name"] for entry in self.entries("work")]


class ScriptedWorker:
    def __init__(self, diary, load_error, resources):
        self.diary = diary
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        aws = sorted(name for name in os.environ if name.startswith("AWS_"))
        diary.write(event="load", gpu=visible, home=os.environ["HOME"], aws=aws, **vars(resources))
        if load_error:
            raise load_error

    def __call__(self, task):
        self.diary.write(event="work", name=task.name)
        content = task.path.read_bytes()
        order, _, argument = content.decode().partition(" ")
        if not order.endswith("-once") or self.diary.names().count(task.name) == 1:
            self.obey(order.removesuffix("-once"), argument, task)
        result = task.scratch / "result"
        result.write_bytes(content)
        extension = argument if order == "extension" else "out"
        return Outcome("stabilized", files={f"videos/{task.name}.{extension}": result}, row={"frames": len(content)})

    def obey(self, order, argument, task):
        match order:
            case "reject":
                raise RejectedError("not a video")
            case "raise":
                raise RuntimeError(argument or "CUDA error: an illegal memory access")
            case "fill-disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(600)
            case "replace":
                Place(task.source).write_bytes(argument.encode())
            case "plod":
                end = time.monotonic() + float(argument)
                wait_until(lambda: time.monotonic() > end, task.progress)
            case "await":
                wait_until(Path(argument).exists, task.progress)
            case "meet":
                wait_until(lambda: len({e["pid"] for e in self.diary.entries("work")}) >= int(argument), task.progress)


def wait_until(condition, meanwhile=lambda: None, timeout_s=180):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        meanwhile()
        time.sleep(0.02)


class Night:
    """A folder of uploads, an output folder, and a way to run the scripted stage from one to the other."""

    def __init__(self, folder, diary_path, **settings):
        self.uploads, self.output = Place.of(folder) / "uploads", Place.of(folder) / "out"
        self.diary = Diary(diary_path)
        self.settings = settings

    def upload(self, files):
        for name, content in files.items():
            (self.uploads / name).write_bytes(content.encode())

    def run(self, input=None, *, fingerprint="a", label=None, load_error=None, **changes):
        settings = CorpusSettings(**self.settings | changes)
        make_worker = partial(ScriptedWorker, self.diary, load_error)
        stage = Stage("script", make_worker, {"setting": fingerprint}, label, writes_metrics=True, uses_gpu=True)
        corpus = find_videos(input or self.uploads, self.output, settings, writes=("videos",))
        return run_corpus(stage, corpus, self.output, settings)

    def command(self, **changes):
        """The same run as a process of its own."""
        arguments = [self.output.parent.url, str(self.diary.path), json.dumps(self.settings | changes)]
        return [sys.executable, "-m", "tests.scripted", *arguments]

    def outputs(self):
        return {entry.name: Place(entry.url).read_bytes().decode() for entry in (self.output / "videos").list()}

    def rows(self):
        files = [Place(entry.url) for entry in (self.output / "metrics").list() if entry.name.endswith(".parquet")]
        rows = [row for file in files for row in pq.ParquetFile(file.open()).read().to_pylist()]
        return sorted(rows, key=lambda row: row["finished_at"])

    def latest_rows(self):
        return {row["source"].removeprefix(f"{self.uploads}/"): row for row in self.rows()}

    def saved_summary(self):
        return json.loads((self.output / "runs/latest-script.json").read_bytes())


if __name__ == "__main__":
    from tests import scripted  # so that workers can import the classes by name

    sys.exit(scripted.Night(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3])).run().exit_status)
