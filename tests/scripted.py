"""A corpus stage for tests, whose files say what the worker should do with them.

A file's first word is the order. Anything else is copied to videos/NAME.out. Each load and each attempt leaves a line
in a diary, which tests read to see what happened in which process.
"""

import errno
import json
import math
import os
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.corpus.contract import Outcome, Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.store.ledger import Ledger
from steadyreel.store.metrics.sql import ask_metrics, read_rows
from steadyreel.store.names import storable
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
    def __init__(self, diary, load_error, max_bytes, resources):
        self.diary, self.max_bytes = diary, max_bytes
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        aws = sorted(name for name in os.environ if name.startswith("AWS_"))
        diary.write(event="load", gpu=visible, home=os.environ["HOME"], aws=aws, **vars(resources))
        if load_error:
            raise load_error

    def __call__(self, task):
        self.diary.write(event="work", name=task.name, spare_threads=task.spare_threads)
        content = task.path.read_bytes()
        if len(content) > self.max_bytes:
            raise RejectedError("too large", ReasonCode.OVER_LIMIT)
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
                raise RejectedError(argument or "not a video", ReasonCode.NOT_VIDEO)
            case "raise":
                raise RuntimeError(argument or "CUDA error: an illegal memory access")
            case "fill-disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "freeze":
                os.kill(os.getpid(), signal.SIGSTOP)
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

    def run(self, input=None, *, fingerprint="a", label=None, load_error=None, rules=(), limits=(), **changes):
        """`rules` are pairs of a glob and the fingerprint that it gives."""
        settings = CorpusSettings(**self.settings | changes)
        make_worker = partial(ScriptedWorker, self.diary, load_error, dict(limits).get("max_bytes", math.inf))
        stage = Stage("script", make_worker, {"setting": fingerprint}, label, writes_metrics=True, uses_gpu=True)
        stage = replace(stage, limits=dict(limits), rules=[glob for glob, _ in rules])
        stage = replace(stage, under_rules=lambda found: replace(stage, fingerprint={"setting": rules[found[-1]][1]}))
        corpus = find_videos(input or self.uploads, self.output, settings, writes=("videos",))
        return run_corpus(stage, corpus, self.output, settings)

    def delete(self, *names):
        for name in names:
            (self.uploads / name).remove()

    def command(self, **changes):
        """The same run as a process of its own."""
        arguments = [self.output.parent.url, str(self.diary.path), json.dumps(self.settings | changes)]
        return [sys.executable, "-m", "tests.scripted", *arguments]

    def outputs(self):
        return {entry.name: Place(entry.url).read_bytes().decode() for entry in (self.output / "videos").list()}

    def rows(self):
        return sorted(read_rows(self.output).to_pylist(), key=lambda row: row["finished_at"])

    def records(self):
        history = Ledger(self.output / "ledger/script").read()
        return {record.name: record for record in history.records(list(history.rows.values()))}

    def check_agreement(self):
        """The files in OUTPUT, the ledger and the `videos` view must tell one story."""
        view = dict(ask_metrics(self.output, lambda sql: sql.sql("SELECT source, output FROM videos").fetchall()))
        records = self.records().values()
        urls = {r.source: storable((self.output / r.outputs[0]).url) if r.outputs else None for r in records}
        assert view == {storable(source): url for source, url in urls.items()}
        assert {f"videos/{name}" for name in self.outputs()} == {name for r in records for name in r.outputs}

    def places_that_hold(self, text):
        """The files and folders of OUTPUT that have the text in their name, their bytes or their Parquet values."""
        found = [str(path) for path in Path(self.output.url).rglob(f"*{text}*")] if self.output.is_local else []
        for entry in self.output.list():
            content = Place(entry.url).read_bytes()
            if content.startswith(b"PAR1"):
                content += repr(pq.read_table(pa.BufferReader(content)).to_pylist()).encode()
            if text in entry.name or text.encode() in content:
                found.append(entry.name)
        return found

    def latest_rows(self):
        return {row["source"].removeprefix(f"{self.uploads}/"): row for row in self.rows()}

    def saved_summary(self):
        return json.loads((self.output / "runs/latest-script.json").read_bytes())


if __name__ == "__main__":
    from tests import scripted  # so that workers can import the classes by name

    sys.exit(scripted.Night(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3])).run().exit_status)
