"""The `extract` stage: one item for each pair, and then the index that splits them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from steadyreel.corpus.contract import Item, Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.model.data.shards import FORMAT_VERSION
from steadyreel.runtime.display import printable
from steadyreel.stages.extract.pairing import pair_up
from steadyreel.stages.extract.settings import ExtractSettings
from steadyreel.stages.extract.split import split
from steadyreel.stages.extract.worker import Extractor, file_of
from steadyreel.store.places import Place
from steadyreel.store.shards import current_footer, save_index


def extract(pairs: str | Place, frames: str | Place, settings: ExtractSettings, corpus: CorpusSettings) -> Summary:
    pairs, frames = Place.of(pairs), Place.of(frames)
    found = find_videos(pairs, frames, corpus)
    videos = [(item.name, item.source) for item in found.items if item.source]
    truths = [(entry.name, entry) for entry in pairs.list() if entry.name.endswith(".npz")] if pairs.is_folder() else []
    items = list(pair_up(videos + truths))
    if all(item.problem for item in items):
        raise UsageError(f"{pairs} has no pair: it needs videos of the same name in stable/ and in unstable/")
    found = replace(found, items=items, passed_over=found.passed_over - Counter(sidecar=len(truths)))
    stage = Stage(
        "extract",
        Extractor,
        fingerprint={"format": FORMAT_VERSION},
        worker_memory_bytes=700 << 20,
        modules=[Extractor.__module__],
    )
    summary = run_corpus(stage, found, frames, replace(corpus, redo_stale=True))
    if not corpus.dry_run and summary.status != "stopped":
        lines = list(_write_index(items, frames, settings))
        if not corpus.quiet:
            print("\n".join(map(printable, lines)))
    return summary


def _write_index(items: list[Item], frames: Place, settings: ExtractSettings) -> Iterator[str]:
    """Indexes the pairs whose frames are up to date, from this run or an earlier one, and tells of all the others."""
    ready = []
    for item in items:
        if item.problem:
            yield f"unmatched: {item.problem}"
        elif (notes := current_footer(frames / file_of(item.name), item.details)) is None:
            yield f"not extracted: {item.name}"
        else:
            ready.append(item.name)
            if notes["remark"]:
                yield f"unequal lengths: {item.name}: {notes['remark']}"
    training, validation = split(ready, settings)
    save_index(frames, "frames", {"training": [*map(file_of, training)], "validation": [*map(file_of, validation)]})
    if not ready:
        raise SteadyreelError("no pair could be extracted")
    yield f"{len(training):,} pair(s) to train on, {len(validation):,} held out"
