"""Times the plan for a few new uploads among many that are done, beside a bare listing of the same files."""

import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import fsspec
import tyro

from steadyreel.corpus.contract import Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.layout import ledger_folder
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.plan import fingerprint_of
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.store.ledger import Ledger, Record
from steadyreel.store.places import Place

_STAGE = Stage("stabilize", make_worker=print, fingerprint={"min_crop": 0.85})
_NIGHTS = 10


def main(done: tuple[int, ...] = (100_000, 1_000_000), new: int = 100, repeats: int = 5) -> None:
    """Prints medians of alternating runs, each in a fresh process.

    The files are empty and local. That is the hardest case, since no listing is quicker than one of a cached disk.

    Args:
        done: How many uploads are done, for each row.
        new: How many are new.
        repeats: How often to time each.
    """
    print("| Done | Listing, fsspec | Listing, own | Plan | Plan / fsspec | Plan / own | Plan's memory |")
    print("|---:" * 7 + "|")
    for count in done:
        with TemporaryDirectory() as folder:
            _in_fresh_process(make_corpus, Path(folder), count, new)
            ways = (list_by_fsspec, list_by_place, plan)
            runs = [[_in_fresh_process(_measure, way, Path(folder)) for way in ways] for _ in range(repeats)]
        assert [found for found, _, _ in runs[0]] == [count + new, count + new, new]
        by_fsspec, own, planning = (statistics.median(run[way][1] for run in runs) for way in range(3))
        print(
            f"| {count:,} | {by_fsspec:.2f} s | {own:.2f} s | {planning:.2f} s | {planning / by_fsspec:.2f} "
            f"| {planning / own:.2f} | {runs[0][2][2]:,.0f} MB |"
        )


def make_corpus(folder: Path, done: int, new: int) -> None:
    """The ledger has a segment for each of several nights, as it would in use."""
    for number in range(done + new):
        path = folder / f"uploads/{number // 1000:04}/IMG_{number:07}.MOV"
        if number % 1000 == 0:
            path.parent.mkdir(parents=True)
        path.touch()
    fingerprint, entries = fingerprint_of(_STAGE), list(Place.of(folder / "uploads").list())[:done]
    records = [
        Record(e.name, e.version, fingerprint, "stabilized", 0, e.url, 0, (f"videos/{e.name}.mp4",), 0) for e in entries
    ]
    for night in range(_NIGHTS):
        Ledger(ledger_folder(Place.of(folder / "out"), _STAGE)).append(records[night::_NIGHTS])


def list_by_fsspec(folder: Path) -> int:
    return len(fsspec.filesystem("file").find(str(folder / "uploads"), detail=True))


def list_by_place(folder: Path) -> int:
    return len(list(Place.of(folder / "uploads").list()))


def plan(folder: Path) -> int:
    uploads, output = Place.of(folder / "uploads"), Place.of(folder / "out")
    settings = CorpusSettings(dry_run=True, quiet=True)
    return run_corpus(_STAGE, find_videos(uploads, output, settings), output, settings).planned.total()


def _measure(way, folder: Path) -> tuple[int, float, float]:
    """What it found, its seconds, and how many MB the process grew by."""
    peak_kb, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    found = way(folder)
    return found, time.perf_counter() - began, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kb) / 1000


def _in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    tyro.cli(main)
