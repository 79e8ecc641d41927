"""`steadyreel.stabilize`: the command as a function."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from steadyreel.corpus.flat_settings import nested, setting_types
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import UsageError
from steadyreel.stages.stabilize import run
from steadyreel.stages.stabilize.settings import StabilizeSettings


def stabilize(
    input: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    label: str | None = None,
    rule: Sequence[Mapping[str, Any]] = (),
    **settings: Any,
) -> Summary:
    """Stabilize a video, or every new video in a folder or bucket, and return the run's summary.

    Every flag of `steadyreel stabilize` is a keyword: `min_crop=0.9`, `online=True`, `workers=4`. So are the settings
    file's rules: `rule=[{"match": "partners/*", "render": "never"}]`.
    """
    values = {
        name.replace("-", "_"): os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in settings.items()
    }
    if unknown := values.keys() - setting_types(StabilizeSettings) - setting_types(CorpusSettings).keys():
        raise UsageError(f"stabilize has no setting {', '.join(map(repr, sorted(unknown)))}")
    stage_settings, corpus_settings = nested(StabilizeSettings, values), nested(CorpusSettings, values)
    return run.stabilize(os.fspath(input), os.fspath(output), stage_settings, corpus_settings, label, rule)
