"""Times planning and `forget` among many uploads that are done, beside a bare listing of the same files."""

import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fsspec
import tyro

from steadyreel.corpus.contract import Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.layout import ledger_folder
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.rules import Variant
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.stages.forget import forget
from steadyreel.store.history import Record
from steadyreel.store.ledger import Ledger
from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.places import Place

_STAGE = Stage("stabilize", make_worker=print, fingerprint={"min_crop": 0.85}, writes_metrics=True)
_NIGHTS = 10
_FILES_PER_FOLDER = 1000
_ORPHANS = 1000
# Ninety rules take a folder each, and ten a tenth of the names in every folder, so every upload matches one or two.
_RULES = [*(f"{number:04}/*" for number in range(90)), *(f"*{digit}.MOV" for digit in range(10))]


def main(done: tuple[int, ...] = (100_000, 1_000_000), new: int = 100, repeats: int = 5) -> None:
    """Prints medians of alternating runs, each in a fresh process, in seconds of CPU time.

    The files are empty and local. That is the hardest case, since no listing is quicker than one of a cached disk.

    Args:
        done: How many uploads are done, for each row.
        new: How many are new.
        repeats: How often to time each.
    """
    ways = {
        "Listing, fsspec": list_by_fsspec,
        "Listing, own": list_by_place,
        "Plan": partial(plan, rules=[], counts_orphans=False),
        "With orphans and 100 rules": partial(plan, rules=_RULES, counts_orphans=True),
        "`--only`, planned": plan_one,
        "`forget`": forget_one,
    }
    print("| Done |", " | ".join(ways), "| Orphans and rules add | Plan's memory |")
    print("|---:" * (len(ways) + 3) + "|")
    for count in done:
        with TemporaryDirectory() as folder:
            _in_fresh_process(make_corpus, Path(folder), count, new)
            runs = [[_in_fresh_process(_measure, way, Path(folder)) for way in ways.values()] for _ in range(repeats)]
        listed = count + new - _ORPHANS
        assert [found for found, _, _ in runs[0]] == [listed, listed, (new, None), (new, _ORPHANS), 1, 1]
        seconds = [statistics.median(run[way][1] for run in runs) for way in range(len(ways))]
        cells = [f"{count:,}", *(f"{each:.2f} s" for each in seconds), f"{seconds[3] / seconds[2] - 1:.0%}"]
        print("|", " | ".join(cells), f"| {runs[0][3][2]:,.0f} MB |")


def make_corpus(folder: Path, done: int, new: int) -> None:
    """The ledger has a segment for each of several nights, as it would in use."""
    uploads, output = Place.of(folder / "uploads"), Place.of(folder / "out")
    Path(uploads.url).mkdir()
    run_corpus(_STAGE, find_videos(uploads, output, CorpusSettings()), output, CorpusSettings(quiet=True))
    names = [f"{number // _FILES_PER_FOLDER:04}/IMG_{number:07}.MOV" for number in range(done + new)]
    for number, name in enumerate(names):
        if number % _FILES_PER_FOLDER == 0:
            (folder / "uploads" / name).parent.mkdir()
        (folder / "uploads" / name).touch()
    fingerprint, writer = Variant.of(_STAGE).fingerprint, RowWriter(output)
    for night in range(_NIGHTS):
        records = []
        for name in names[night:done:_NIGHTS]:
            source, video = (uploads / name).stat(), f"videos/{name}.mp4"
            records.append(Record(name, source.version, fingerprint, "stabilized", 0, source.url, 0, (video,), 0))
            columns = {"output": (output / video).url, "path": name, "finished_at": datetime.now(UTC)}
            writer.add(Row(source=source.url, status="stabilized", settings=fingerprint, **columns))
        writer.flush()
        Ledger(ledger_folder(output, _STAGE)).append(records)
    publish_pending(output)
    for name in names[1 : done : done // _ORPHANS]:
        (uploads / name).remove()


def list_by_fsspec(folder: Path) -> int:
    return len(fsspec.filesystem("file").find(str(folder / "uploads"), detail=True))


def list_by_place(folder: Path) -> int:
    return len(list(Place.of(folder / "uploads").list()))


def plan(folder: Path, rules: list[str], counts_orphans: bool) -> tuple[int, int | None]:
    settings = CorpusSettings(dry_run=True, quiet=True)
    corpus = replace(find_videos(str(folder / "uploads"), str(folder / "out"), settings), is_whole=counts_orphans)
    summary = run_corpus(replace(_STAGE, rules=rules), corpus, str(folder / "out"), settings)
    return summary.planned.total(), summary.orphans


def plan_one(folder: Path) -> int:
    settings = CorpusSettings(dry_run=True, quiet=True, only="0000/IMG_0000000.MOV")
    corpus = find_videos(str(folder / "uploads"), str(folder / "out"), settings)
    return run_corpus(_STAGE, corpus, str(folder / "out"), settings).planned.total()


def forget_one(folder: Path) -> int:
    """Another upload each time."""
    number = 1510 + len(list(folder.glob("out/.tombstones/*")))
    with (folder / "said.txt").open("w") as said, redirect_stdout(said):
        forget(str(folder / "out"), [f"{folder}/uploads/0001/IMG_{number:07}.MOV"])
    return (folder / "said.txt").read_text().count("1 file(s), 1 row(s) and 1 ledger record(s)")


def _measure(way, folder: Path) -> tuple[object, float, float]:
    """What it found, its CPU seconds, and how many MB the process grew by."""
    peak_kb, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    found = way(folder)
    return found, time.process_time() - began, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kb) / 1000


def _in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    tyro.cli(main)
