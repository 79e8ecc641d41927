"""The `stabilize` stage. The driver only hashes the weights: it is the workers that load them."""

from dataclasses import asdict
from functools import partial

from steadyreel.stages.corpus.contract import Resources, Stage, Worker
from steadyreel.stages.corpus.engine import run_corpus
from steadyreel.stages.corpus.listing import find_videos
from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.corpus.summary import Summary
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.stages.stabilize.weights import Weights
from steadyreel.store.places import Place


def stabilize(input: str | Place, output: str | Place, settings: StabilizeSettings, corpus: CorpusSettings) -> Summary:
    following = settings.following
    weights = Weights.find(following.weights) if following.method == "generator" else None
    columns = {"method": following.method, "weights_hash": weights.hash if weights else None}
    recipe = {"render": settings.render, "save_motion": settings.save_motion}
    for group in (following, settings.path, settings.encoding, settings.scoring):
        recipe |= asdict(group)
    stage = Stage(
        "stabilize",
        partial(_make_worker, settings, weights),
        recipe | {"weights": columns["weights_hash"]},
        writes_metrics=True,
        columns=columns,
        uses_gpu=weights is not None,
    )
    return run_corpus(stage, find_videos(input, output, corpus, writes=("videos", "motion")), output, corpus)


def _make_worker(settings: StabilizeSettings, weights: "Weights | None", resources: Resources) -> Worker:
    from steadyreel.stages.stabilize.worker import StabilizeWorker

    return StabilizeWorker(settings, weights, resources)
