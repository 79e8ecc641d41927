"""The `evaluate` stage: scores a corpus, alone or against its originals, into the same metrics as `stabilize`."""

from dataclasses import asdict, replace
from functools import partial

from steadyreel.corpus.contract import Resources, Stage, Worker
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import UsageError
from steadyreel.stages.evaluate.pairing import paired, with_original
from steadyreel.stages.evaluate.settings import EvaluateSettings
from steadyreel.store.places import Place


def evaluate(videos: str | Place, output: str | Place, settings: EvaluateSettings, corpus: CorpusSettings) -> Summary:
    found = find_videos(videos, output, corpus)
    listed = list(found.items)
    if settings.originals is None:
        items = paired(listed, None)
    else:
        originals = find_videos(settings.originals, output, CorpusSettings(follow_links=corpus.follow_links))
        if found.is_one_file and originals.is_one_file:
            items = [with_original(listed[0], *originals.items)]
        else:
            items = paired(listed, list(originals.items))
        if items and not any(item.companions for item in items):
            raise UsageError(
                f"no video pairs with one in {settings.originals}; for {items[0].name}, {items[0].details.why_alone}"
            )
    if len(items) < len(listed):
        found.passed_over["original"] = len(listed) - len(items)

    assert found.root
    label = settings.label or found.root.name or "unlabelled"
    stage = Stage(
        "evaluate",
        partial(_make_worker, settings),
        fingerprint=asdict(settings.scores),
        label=label,
        writes_metrics=True,
        limits=asdict(settings.limits),
        worker_memory_bytes=700 << 20,
        modules=["steadyreel.stages.evaluate.worker"],
    )
    return run_corpus(stage, replace(found, items=items), output, corpus)


def _make_worker(settings: EvaluateSettings, resources: Resources) -> Worker:
    from steadyreel.stages.evaluate.worker import Evaluator

    return Evaluator(settings, resources)
