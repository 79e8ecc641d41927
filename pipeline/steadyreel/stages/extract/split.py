"""Holds out whole videos, and with each all the others that show the same scene."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from steadyreel.stages.extract.settings import ExtractSettings


def split(names: Iterable[str], settings: ExtractSettings) -> tuple[list[str], list[str]]:
    """The training and the validation pairs, each in a shuffled order. Training is never left empty."""

    def lot(text: str) -> bytes:  # by name, so that new pairs hardly move the old ones
        return hashlib.sha256(f"{settings.seed}/{text}".encode()).digest()

    shuffled = sorted(names, key=lot)
    scenes = defaultdict(list)
    for name in shuffled:
        scenes[name.rpartition("--")[0] or name].append(name)
    if len(scenes) == 1:
        scenes = defaultdict(list, {name: [name] for name in shuffled})
    wanted, held_out = settings.validation_share * len(shuffled), set[str]()
    order = sorted(scenes, key=lot)
    for scene in order[:-1]:
        if len(held_out) + len(scenes[scene]) / 2 < wanted:  # it brings the count nearer to the share
            held_out.update(scenes[scene])
    if wanted and not held_out and len(order) > 1:
        held_out.update(scenes[min(order, key=lambda scene: len(scenes[scene]))])
    return [name for name in shuffled if name not in held_out], [name for name in shuffled if name in held_out]
