"""Checkpoints: the networks, the optimizers and the place in the schedule and the data, in one safetensors file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from steadyreel.errors import UsageError
from steadyreel.model.tensor_file import TensorFormat
from steadyreel.model.training.recipe import Recipe
from steadyreel.model.training.settings import TrainingPlan

_FORMAT = TensorFormat("checkpoint", version=1)
_OPTIMIZERS_KEY = "learners"  # part of the format


@dataclass
class Position:
    steps: int = 0
    batches: int = 0


def identity_of(plan: TrainingPlan, shards_fingerprint: str) -> dict[str, Any]:
    """What must not change when a run resumes. Its length may."""
    identity = {"recipe": plan.recipe, "shards": shards_fingerprint, "seed": plan.loop.seed}
    identity |= asdict(plan.network) | asdict(plan.training)
    del identity["steps"]
    return json.loads(json.dumps(identity))


def save_checkpoint(path: Path, recipe: Recipe, position: Position, identity: dict[str, Any]) -> None:
    tensors = {f"networks/{key}": tensor for key, tensor in recipe.state_dict().items()}
    for name, optimizer in recipe.optimizers.items():
        tensors |= {f"{_OPTIMIZERS_KEY}/{name}/{key}": tensor for key, tensor in optimizer.state().items()}
    _FORMAT.write(path, tensors, {"position": asdict(position), "identity": identity})


def restore_checkpoint(path: Path, recipe: Recipe, identity: dict[str, Any]) -> Position:
    tensors, facts = _FORMAT.read(path)
    # A setting that the checkpoint lacks is one that a later release added.
    changes = [
        f"{name} was {then!r}, now {identity[name]!r}"
        for name, then in facts["identity"].items()
        if identity.get(name, then) != then
    ]
    if changes:
        raise UsageError(f"this folder holds another run ({'; '.join(changes)}): repeat its settings or use a new one")
    recipe.load_state_dict(_under("networks/", tensors))
    for name, optimizer in recipe.optimizers.items():
        optimizer.restore(_under(f"{_OPTIMIZERS_KEY}/{name}/", tensors))
    return Position(**facts["position"])


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
