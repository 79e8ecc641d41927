"""The `stabilize` stage. The driver only hashes the weights: it is the workers that load them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

from steadyreel.corpus.contract import Resources, Stage, Worker
from steadyreel.corpus.engine import run_corpus, usual_input
from steadyreel.corpus.flat_settings import checked, nested
from steadyreel.corpus.layout import LABELS_FOLDER, RESULT_FOLDERS, stays_inside
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import UsageError
from steadyreel.stages.stabilize.profile import Profile, Weights
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.store.metrics.schema import Row
from steadyreel.store.places import Place

_WORKER_MODULES = ("steadyreel.stages.stabilize.worker", "steadyreel.core.path.plan")
_GPU_REPAID_BYTES = 100_000_000  # a minute or two of work, beside the seconds that CUDA and the self-check take
_GENERATOR_MODULES = ("steadyreel.model.weights", "steadyreel.model.compact.generator")


def stabilize(
    input: str | Place,
    output: str | Place,
    settings: StabilizeSettings,
    corpus: CorpusSettings,
    label: str | None = None,
    rules: Sequence[Mapping[str, Any]] = (),
) -> Summary:
    input, output = Place.of(input), Place.of(output)
    if label is not None and not stays_inside(label.strip()):
        raise UsageError(f"--label must be a name, not {label!r}")
    stage = replace(
        _stage_with_rules(settings, rules, corpus.device == "cuda"), label=None if label == Row.label else label
    )
    # One upload from the folder that OUTPUT mirrors gets the name, and so the rules, that it would get at night.
    if (root := usual_input(stage, output)) and _is_file_in(input, root) and not (corpus.only or corpus.manifest):
        input, corpus = root, replace(corpus, only=input.url, follow_links=True)
    return run_corpus(stage, find_videos(input, output, corpus, (*RESULT_FOLDERS, LABELS_FOLDER)), output, corpus)


def _is_file_in(place: Place, folder: Place) -> bool:
    is_below = place.url.startswith((folder / "").url) or place.name_within(folder)
    return bool(is_below and place.stat())


def _stage_with_rules(settings: StabilizeSettings, rules: Sequence[Mapping[str, Any]], demands_gpu: bool) -> Stage:
    if isinstance(rules, Mapping) or not all(isinstance(rule, Mapping) for rule in rules):
        raise UsageError('rule is a list of tables, such as [{"match": "partners/*", "render": "never"}]')
    changes = [_changes(rule, f"rule {number}: ") for number, rule in enumerate(rules, start=1)]
    profile_of = cache(Profile.of)

    def under_rules(numbers: Sequence[int]) -> Stage:
        changed = settings
        for number in numbers:
            try:
                changed = nested(StabilizeSettings, changes[number], base=changed)
            except UsageError as error:
                raise UsageError(f"rule {number + 1}: {error}") from None
        return replace(_stage(profile := profile_of(changed), demands_gpu), task_settings=profile)

    stage = _stage(profile_of(settings), demands_gpu)
    on_gpus = [each for each in (stage, *(under_rules([number]) for number in range(len(rules)))) if each.uses_gpu]
    stage = replace(stage, rules=[rule["match"] for rule in rules], under_rules=under_rules, uses_gpu=bool(on_gpus))
    return replace(stage, gpu_repaid_bytes=min((each.gpu_repaid_bytes for each in on_gpus), default=0))


def _changes(rule: Mapping[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(rule.get("match"), str):
        raise UsageError(f'{where}it needs one glob, such as match = "partners/*"')
    changes = checked(StabilizeSettings, {key: rule[key] for key in rule if key != "match"}, where, "a rule")
    return {"weights": None, **changes} if changes.get("method") == "tracker" else changes  # TOML cannot say None


def _stage(profile: Profile, demands_gpu: bool) -> Stage:
    is_compact = profile.weights is not None and profile.weights.hash == Weights.find(None).hash
    # Most videos never ask the compact generator, unless it steers them.
    needs_torch = profile.weights is not None and (not is_compact or profile.settings.path.online or demands_gpu)
    return Stage(
        "stabilize",
        partial(_make_worker, profile, demands_gpu),
        profile.fingerprint,
        writes_metrics=True,
        columns=profile.columns,
        uses_gpu=profile.weights is not None,
        gpu_repaid_bytes=_GPU_REPAID_BYTES if is_compact else 0,
        limits=asdict(profile.settings.limits),
        modules=[*_WORKER_MODULES, *(_GENERATOR_MODULES if needs_torch else ())],
    )


def _make_worker(profile: Profile, demands_gpu: bool, resources: Resources) -> Worker:
    from steadyreel.stages.stabilize.worker import StabilizeWorker

    return StabilizeWorker(profile, resources, demands_gpu)
