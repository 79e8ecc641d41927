"""Finds the rules that match each item's name, and so the settings that it gets."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyreel.corpus.contract import Stage
from steadyreel.corpus.globs import glob_regex
from steadyreel.errors import UsageError


class Variant(NamedTuple):
    """What the engine needs of a stage, as it is under some of its rules."""

    fingerprint: str
    """As JSON, like `limits`."""
    limits: str
    columns: Mapping[str, Any]
    task_settings: Any = None
    rule: str | None = None
    """The globs of those rules."""

    @classmethod
    def of(cls, stage: Stage, numbers: Sequence[int] = ()) -> "Variant":
        rule = ", ".join(stage.rules[number] for number in numbers) or None
        if numbers and stage.under_rules:
            stage = stage.under_rules(numbers)
        fingerprint = json.dumps(dict(stage.fingerprint), sort_keys=True, default=str)
        return cls(fingerprint, json.dumps(dict(stage.limits)), stage.columns, stage.task_settings, rule)


class RuleMatcher:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._regexes = [_rule_regex(glob) for glob in stage.rules]
        self._variants = {0: Variant.of(stage)}
        """By the set of rules, which has a bit for each."""

    def variants_of(self, names: pa.Array) -> list[Variant]:
        """For storable names."""
        if not self._regexes:
            return [self._variants[0]] * len(names)
        numbers = range(len(self._regexes))
        rule_sets = np.zeros(len(names), object)  # Python's integers, which have room for any number of rules
        self._set_bits(rule_sets, names, np.flatnonzero(self._match_any(names, numbers)), numbers)
        for new in set(found := rule_sets.tolist()) - self._variants.keys():
            self._variants[new] = Variant.of(self._stage, [number for number in numbers if new >> number & 1])
        return list(map(self._variants.__getitem__, found))

    def unused_rules(self) -> list[str]:
        return [glob for n, glob in enumerate(self._stage.rules) if not any(bits >> n & 1 for bits in self._variants)]

    def _set_bits(self, rule_sets: np.ndarray, names: pa.Array, places: np.ndarray, numbers: range) -> None:
        """The names at `places` each match some of these rules. A pass tests many rules at once, so this bisects."""
        if len(numbers) == 1:
            rule_sets[places] += 1 << numbers[0]
        elif len(places):
            first, second = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
            in_first = self._match_any(names.take(places), first)
            in_second = ~in_first
            in_second[in_first] = self._match_any(names.take(places[in_first]), second)
            self._set_bits(rule_sets, names, places[in_first], first)
            self._set_bits(rule_sets, names, places[in_second], second)

    def _match_any(self, names: pa.Array, numbers: range) -> np.ndarray:
        regex = "|".join(self._regexes[number] for number in numbers)
        return pc.match_substring_regex(names, f"^(?:{regex})$").to_numpy(zero_copy_only=False)


def _rule_regex(glob: str) -> str:
    path = glob.removeprefix("./").rstrip("/")
    if not path or path.startswith(("/", "s3://")):
        raise UsageError(f"a rule's match is a path below INPUT, such as partners/*, not {glob!r}")
    if "/" not in glob and path.startswith("*"):  # *.mov means such files in every folder
        path = f"**/{path}"
    # Macs store an accent apart from its letter.
    regex = "|".join(glob_regex(form) for form in {unicodedata.normalize(form, path) for form in ("NFC", "NFD")})
    try:
        pc.match_substring_regex("", regex)
    except pa.ArrowInvalid:
        raise UsageError(f"a rule's match, {glob!r}, is not a valid glob") from None
    return regex
