"""The `synthesize` stage: one item for each steady clip, and one for each procedural scene."""

from dataclasses import asdict, replace
from functools import partial

from steadyreel.corpus.contract import Corpus, Item, Stage
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import UsageError
from steadyreel.stages.synthesize.settings import SynthesizeSettings
from steadyreel.stages.synthesize.worker import Synthesizer

_DEFAULT_PROCEDURAL = 32


def synthesize(steady: str | None, pairs: str, settings: SynthesizeSettings, corpus: CorpusSettings) -> Summary:
    found = find_videos(steady, pairs, corpus, writes=("stable", "unstable")) if steady else Corpus([])
    clips = list(found.items)
    procedural = settings.procedural if settings.procedural is not None else 0 if clips else _DEFAULT_PROCEDURAL
    if not clips and not procedural:
        raise UsageError("there are no steady clips, and --procedural is 0: nothing to make")
    scenes = [Item(f"scene-{number:05}") for number in range(procedural)]
    fingerprint = asdict(replace(settings, procedural=None))  # asking for more scenes leaves the others done
    stage = Stage(
        "synthesize",
        partial(Synthesizer, settings),
        fingerprint,
        worker_memory_bytes=700 << 20,
        modules=[Synthesizer.__module__],
    )
    everything = replace(found, items=clips + scenes, is_one_file=found.is_one_file and not scenes)
    return run_corpus(stage, everything, pairs, replace(corpus, redo_stale=True))
