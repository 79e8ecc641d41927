"""`steadyreel.stabilize`: the command as a function."""

import os
from dataclasses import fields, is_dataclass
from typing import Any

from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import UsageError
from steadyreel.stages.stabilize import run
from steadyreel.stages.stabilize.settings import StabilizeSettings


def stabilize(input: str | os.PathLike[str], output: str | os.PathLike[str], **settings: Any) -> Summary:
    """Stabilize a video, or every new video in a folder or bucket, and return the run's summary.

    Every flag of `steadyreel stabilize` is a keyword: `min_crop=0.9`, `online=True`, `workers=4`.
    """
    left = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in settings.items()}
    stage_settings, corpus_settings = _take(StabilizeSettings, left), _take(CorpusSettings, left)
    if left:
        raise UsageError(f"stabilize has no setting {', '.join(map(repr, left))}")
    return run.stabilize(os.fspath(input), os.fspath(output), stage_settings, corpus_settings)


def _take(group: Any, values: dict[str, Any]) -> Any:
    """A group of settings, and the groups inside it, made from those of the values that belong to them."""
    nested = {field.name: _take(field.type, values) for field in fields(group) if is_dataclass(field.type)}
    own = [field.name for field in fields(group) if field.name in values and field.name not in nested]
    return group(**nested, **{name: values.pop(name) for name in own})
