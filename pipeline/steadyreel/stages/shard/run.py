"""The `shard` stage: one item for each shard, and the index once all are there."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.corpus.contract import Corpus, Item, Outcome, Resources, Stage, Task, Worker
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import RejectedError, SteadyreelError, UsageError
from steadyreel.model.data.shards import FORMAT_VERSION, INDEX_NAME, write_shard
from steadyreel.stages.shard.settings import ShardSettings
from steadyreel.store.places import Entry, Place
from steadyreel.store.shards import current_footer, load_index, origin_of, save_index

SPLITS = ("training", "validation")


def shard(frames: str | Place, shards: str | Place, settings: ShardSettings, corpus: CorpusSettings) -> Summary:
    frames, shards = Place.of(frames), Place.of(shards)
    if shards.name_within(frames) == "":
        raise UsageError("FRAMES and SHARDS must be different folders")
    index, files = load_index(frames, "frames"), {entry.name: entry for entry in frames.list()}
    if missing := [name for split in SPLITS for name in index[split] if name not in files]:
        raise UsageError(f"{frames} lacks {missing[0]}, which its index names: run `extract --redo`")
    items = {
        split: list(_packed(split, [files[name] for name in index[split]], settings.shard_megabytes * 1e6))
        for split in SPLITS
    }
    everything = [item for split in SPLITS for item in items[split]]

    def unfinished() -> list[str]:
        return [item.name for item in everything if current_footer(shards / item.name, item.details) is None]

    if not corpus.dry_run and unfinished() and (shards / INDEX_NAME).stat():
        (shards / INDEX_NAME).remove()  # a mix of old and new shards could have one video on both sides
    stage = Stage("shard", _make_worker, fingerprint={"format": FORMAT_VERSION}, worker_memory_bytes=700 << 20)
    summary = run_corpus(stage, Corpus(everything, frames), shards, replace(corpus, redo_stale=True))
    if not corpus.dry_run:
        if left := unfinished():
            raise SteadyreelError(f"{len(left)} shard(s) are not made, the first being {left[0]}: try --redo")
        save_index(shards, "shards", {split: [item.name for item in items[split]] for split in SPLITS})
    return summary


def _packed(split: str, pairs: list[Entry], shard_bytes: float) -> Iterator[Item]:
    groups: list[dict[str, Entry]] = []
    room = 0.0
    for pair in pairs:
        if room <= 0:
            groups.append({})
            room = shard_bytes
        groups[-1][f"{len(groups[-1]):06d}"] = pair
        room -= pair.size
    for number, group in enumerate(groups):
        yield Item(f"{split}-{number:05d}.parquet", companions=group, details=origin_of(group))


def _make_worker(resources: Resources) -> Worker:
    return _pack


def _pack(task: Task) -> Outcome:
    def videos() -> Iterator[pa.Table]:
        for done, (_, path) in enumerate(sorted(task.companions.items())):
            task.progress(done / len(task.companions))
            try:
                with path.open("rb") as file:
                    yield pq.ParquetFile(file).read(use_threads=False)
            except pa.ArrowInvalid as error:
                raise RejectedError(f"{path.name} is damaged: run `extract --redo` ({error})") from error

    frames = write_shard(task.scratch / task.name, videos(), {"origin": task.details})
    return Outcome("packed", files={task.name: task.scratch / task.name}, row={"frames": frames})
