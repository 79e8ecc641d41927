"""The settings behind a row, and the shell commands that redo it or show it beside its source."""

import json
import os
import shlex
from dataclasses import asdict
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any

from steadyreel.scores.settings import ScoreSettings
from steadyreel.stages.stabilize.profile import IMPLIED_SETTINGS, Profile, Weights
from steadyreel.stages.stabilize.settings import StabilizeSettings
from steadyreel.store.metrics.schema import DEFAULT_LABEL
from steadyreel.store.names import restored
from steadyreel.store.places import Place


def settings_in_words(row: SimpleNamespace) -> list[str]:
    if row.status == "pruned" or not row.settings:
        return []
    flags = _flags(row)
    lines = [f"the defaults, but for {_shell(*flags)}" if flags else "the defaults"]
    if "WEIGHTS" in flags:
        lines.append(f"WEIGHTS is the file whose SHA-256 starts with {row.weights_hash}")
    if row.rule:
        lines.append(f"set by the [[rule]] for {row.rule}")
    return lines


def redo(row: SimpleNamespace, output: Place) -> list[str]:
    if row.status == "pruned":
        return []
    flags = ["--redo", *_flags(row)]
    if row.label != DEFAULT_LABEL:
        flags.append(f"--label={row.label}")
    if not _is_stabilize(row):
        originals = ["--originals", row.original] if row.original else []
        return [_shell("steadyreel", "evaluate", row.source, output.url, *originals, *flags)]
    # A row from before the `path` column shows it in the name of its output, if it has one.
    path = row.path or (row.output or "").removeprefix(f"{output}/videos/").rpartition(".")[0]
    if row.source.endswith(f"/{path}"):
        input = row.source.removesuffix(f"/{path}") or "/"
    else:
        input, path = "INPUT", row.source
    return [_shell("steadyreel", "stabilize", input, output.url, f"--only={path}", *flags)]


def compare(row: SimpleNamespace) -> list[str]:
    before, after = (row.source, row.output) if row.status == "stabilized" else (row.original, row.source)
    if not (before and after):
        return []
    return [_shell("steadyreel", "compare", before, after, f"./{PurePosixPath(row.source).stem}-compared.mp4")]


def _is_stabilize(row: SimpleNamespace) -> bool:
    return row.method is not None


def _flags(row: SimpleNamespace) -> list[str]:
    """Those that turn today's defaults into the row's settings."""
    stored = json.loads(row.settings or "{}")
    defaults = asdict(ScoreSettings())
    if _is_stabilize(row):
        stored, defaults = IMPLIED_SETTINGS | stored, IMPLIED_SETTINGS | Profile.of(StabilizeSettings()).fingerprint
    defaults = json.loads(json.dumps(defaults))  # tuples become lists, as in the row
    changed = {
        name: value for name, value in stored.items() if name in defaults and value not in (defaults[name], None)
    }
    if "weights" in changed:
        changed["weights"] = "paper" if changed["weights"] == Weights.find("paper").hash else "WEIGHTS"
    return [word for name, value in changed.items() for word in _flag(name.replace("_", "-"), value)]


def _flag(name: str, value: Any) -> list[str]:
    match value:
        case bool():
            return [f"--{name}" if value else f"--no-{name}"]
        case [list(), *_]:
            return [word for each in value for word in _flag(name, each)]
        case list():
            return [f"--{name}", *map(str, value)]
    return [f"--{name}", str(value)]


def _shell(*words: str) -> str:
    """A name with control characters, or bytes that are not UTF-8, is spelled out in bash's $'...'."""
    return " ".join(
        shlex.quote(word)
        if word.isprintable()
        else "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
        for word in map(restored, words)
    )
