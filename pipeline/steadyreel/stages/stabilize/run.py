"""The `stabilize` stage. The driver only hashes the weights: it is the workers that load them."""

from functools import partial

from steadyreel.corpus.contract import Resources, Stage, Worker
from steadyreel.corpus.engine import run_corpus
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.stages.stabilize.profile import Profile
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.store.places import Place


def stabilize(input: str | Place, output: str | Place, settings: StabilizeSettings, corpus: CorpusSettings) -> Summary:
    profile = Profile.of(settings)
    stage = Stage(
        "stabilize",
        partial(_make_worker, profile),
        profile.fingerprint,
        writes_metrics=True,
        columns=profile.columns,
        uses_gpu=profile.weights is not None,
    )
    return run_corpus(stage, find_videos(input, output, corpus, writes=("videos", "motion")), output, corpus)


def _make_worker(profile: Profile, resources: Resources) -> Worker:
    from steadyreel.stages.stabilize.worker import StabilizeWorker

    return StabilizeWorker(profile, resources)
