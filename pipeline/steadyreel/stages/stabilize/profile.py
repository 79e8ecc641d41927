"""All that decides a result: the settings, and the very weights that the driver and every worker must use."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from steadyreel.errors import UsageError
from steadyreel.model.catalog import names_shipped_weights, shipped_weights
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.store.places import Place

if TYPE_CHECKING:  # a driver never imports torch
    from steadyreel.model.contract import Generator

# What a fingerprint means by leaving a setting out. Results from before the setting existed stay current that way.
IMPLIED_SETTINGS = {"edges": "crop", "graphics": "move", "web": False, "max_height": None}


@dataclass(frozen=True)
class Weights:
    source: Place | str  # the name of those that ship, which each node has in a folder of its own
    hash: str

    @classmethod
    def find(cls, where: str | None) -> Self:
        source = "compact" if not where else where if names_shipped_weights(where) else Place.of(where)
        return cls(source, _hash_of(_place_of(source)))

    def load(self, device: str) -> "Generator":
        from steadyreel.model.weights import load_generator

        place = _place_of(self.source)
        with TemporaryDirectory() as folder:
            path = place.fetch(Path(folder))
            if _hash_of(Place.of(path)) != self.hash:
                raise UsageError(f"{place} is not the weights file that this run started with")
            return load_generator(path, device)


@dataclass(frozen=True)
class Profile:
    settings: StabilizeSettings
    weights: Weights | None  # None for the tracker

    @classmethod
    def of(cls, settings: StabilizeSettings) -> Self:
        processing = settings.processing
        return cls(settings, Weights.find(processing.weights) if processing.method == "generator" else None)

    @property
    def columns(self) -> dict[str, Any]:
        """What every row made with this profile says."""
        return {"method": self.settings.processing.method, "weights_hash": self.weights and self.weights.hash}

    @property
    def fingerprint(self) -> dict[str, Any]:
        """The settings that affect the result, as JSON values."""
        settings = self.settings
        fingerprint: dict[str, Any] = {"render": settings.render, "save_motion": settings.save_motion}
        for group in (settings.processing, settings.path, settings.encoding, settings.scoring):
            fingerprint |= asdict(group)
        regions = settings.processing.ignore
        fingerprint |= {
            "weights": self.columns["weights_hash"],
            "ignore": regions[0] if len(regions) == 1 else regions or None,
        }
        return {name: value for name, value in fingerprint.items() if (name, value) not in IMPLIED_SETTINGS.items()}


def _place_of(source: Place | str) -> Place:
    return source if isinstance(source, Place) else Place.of(shipped_weights(source))


def _hash_of(place: Place) -> str:
    if place.stat() is None:
        raise UsageError(f"there is no weights file at {place}: give `compact`, `paper` or a file that `train` wrote")
    return hashlib.sha256(place.read_bytes()).hexdigest()[:16]
