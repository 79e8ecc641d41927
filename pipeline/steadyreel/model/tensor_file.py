"""Safetensors files that say what they are. Weights and checkpoints are both of this kind; neither is a pickle."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from steadyreel.errors import UsageError

# One key, since safetensors writes several in no fixed order and equal weights should make equal files.
_KEY = "steadyreel"


@dataclass(frozen=True)
class TensorFormat:
    kind: str
    version: int

    def write(self, path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        """The file appears only when it is complete."""
        plain = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        header = {**facts, "kind": self.kind, "version": self.version, "sha256": _digest(plain)}
        partial = path.with_name(f".{path.name}.partial")
        with partial.open("wb") as file:
            file.write(save(plain, {_KEY: json.dumps(header, sort_keys=True)}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors, on the CPU, and the facts written with them."""
        if not path.is_file():
            raise UsageError(f"there is no {self.kind} file at {path}")
        try:
            with safe_open(path, "pt") as file:
                facts = json.loads((file.metadata() or {}).get(_KEY, "{}"))
                if not isinstance(facts, dict) or facts.get("kind") != self.kind:
                    raise UsageError(f"{path} is a safetensors file, but not a steadyreel {self.kind} file")
                if facts["version"] > self.version:
                    raise UsageError(f"{path} has {self.kind} format {facts['version']}: upgrade steadyreel to read it")
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged, or is not a safetensors {self.kind} file ({error})") from error
        if facts.get("sha256") != _digest(tensors):
            raise UsageError(f"{path} is damaged: its contents do not match their checksum")
        return tensors, facts


def _digest(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
