"""The generator that a run of the `paper` recipe starts from."""

from pathlib import Path
from typing import Any

from steadyreel.errors import UsageError
from steadyreel.model.catalog import names_shipped_weights, new_generator, shipped_weights
from steadyreel.model.compact.generator import CompactGenerator
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.weights import load_generator


def starting_generator(settings: PaperSettings, start_from: str | None) -> Any:
    generator = new_generator("paper", settings)
    if start_from is None:
        return generator
    source = load_generator(
        shipped_weights(start_from) if names_shipped_weights(start_from) else Path(start_from).expanduser()
    )
    if source.settings == settings:
        generator.load_state_dict(source.state_dict())
    elif settings.localiser == "aligning" and isinstance(source, CompactGenerator):
        generator.localisers.start_from(source.aligner)
    else:
        raise UsageError(f"--start-from {start_from} holds another network ({source.settings}): give the same settings")
    return generator
