"""What a run did: returned to the caller, printed, and kept as JSON for a scheduler to read."""

import json
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from steadyreel.corpus.contract import FAILED, REJECTED, Outcome

SUMMARY_VERSION = 1
_REASONS_KEPT = 10
_SKIPPED_WORDS = {
    "done": "done earlier",
    "stale": "done with other settings or weights (--redo-stale redoes them)",
    "rejected": "rejected earlier and unchanged since",
    "given_up": "given up on after failing in three runs (--redo tries again)",
    "too_old": "older than --since",
    "over_limit": "beyond --limit",
    "hidden": "hidden",
    "sidecar": "sidecars",
    "link": "links that lead out of INPUT (--follow-links takes them)",
    "unreadable": "files or folders that cannot be read",
    "archived": "archived (they are taken once they are restored)",
    "forgotten": "being forgotten",
}


@dataclass
class Summary:
    stage: str
    output: str
    run_id: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}")
    status: Literal["planned", "running", "ok", "failed", "stopped", "interrupted"] = "running"
    """`failed`: it ran to the end, but some files failed. `stopped`: it ended early, for `cause`."""
    cause: str | None = None
    planned: Counter[str] = field(default_factory=Counter)
    """Files to work on, by why: new, changed, retry, redo or stale."""
    counts: Counter[str] = field(default_factory=Counter)
    """Files handled, by status."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Files left alone, by why."""
    reasons: Counter[str] = field(default_factory=Counter)
    """Why files were rejected or failed."""
    reason_codes: Counter[str] = field(default_factory=Counter)
    """Why files were left unchanged, were rejected or failed, by `reason_code`."""
    orphans: int | None = None
    """Results whose source is gone and that are still there. None when the run did not see all of INPUT."""
    pruned: int = 0
    warnings: list[str] = field(default_factory=list)
    """What the run had to go on without."""
    input: str | None = None
    """The folder below which the files are named."""
    is_one_file: bool = False
    label: str | None = None
    retries: int = 0
    frames: int = 0
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    seconds: float = 0.0
    _examples: dict[str, Outcome] = field(default_factory=dict, repr=False)

    def count(self, outcome: Outcome) -> None:
        self.counts[outcome.status] += 1
        self.frames += outcome.row.get("frames") or 0
        for warning in outcome.warnings:
            self.warn(warning)
        if outcome.reason_code:
            self.reason_codes[outcome.reason_code.value] += 1
        if outcome.status in (REJECTED, FAILED):
            self.reasons[f"{outcome.status}: {outcome.reason}"] += 1
            self._examples.setdefault(str(outcome.reason_code), outcome)

    def warn(self, warning: str) -> None:
        """Of warnings that are alike up to their colon, only the first is kept."""
        if warning.partition(": ")[0] not in (each.partition(": ")[0] for each in self.warnings):
            self.warnings.append(warning)

    @property
    def exit_status(self) -> int:
        return 0 if self.status in ("ok", "planned") else 1

    @property
    def files_left(self) -> int:
        return self.planned.total() - self.counts.total()

    @property
    def frames_per_second(self) -> float:
        return self.frames / self.seconds if self.seconds else 0.0

    def as_dict(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {"version": SUMMARY_VERSION, **stored, "reasons": dict(self.reasons.most_common(_REASONS_KEPT))}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = [f"{self.stage}: {self._headline()}"]
        lines += [f"  {count:>7,}  {_SKIPPED_WORDS.get(why, why)}" for why, count in self.skipped.most_common()]
        if self.pruned:
            lines.append(f"  {self.pruned:>7,}  results removed, since their source is gone")
        if self.orphans:
            lines.append(f"  {self.orphans:>7,}  results whose source is gone (--prune removes them)")
        if problems := [(n, self._examples[c]) for c, n in self.reason_codes.most_common() if c in self._examples]:
            lines.append("problems:")
            lines += [f"  {n:>7,}  {each.status}, {each.reason_code}, such as: {each.reason}" for n, each in problems]
        lines += [f"warning: {warning}" for warning in self.warnings]
        if self.status != "planned":
            lines.append(
                f"status: {self.status}" + (f": {self.cause}" if self.cause else f"; results in {self.output}")
            )
        return lines

    def _headline(self) -> str:
        if not self.planned:
            return "nothing new to do"
        if self.status == "planned":
            return f"would work on {self.planned.total():,} ({listed(self.planned)})"
        speed = f", {self.frames_per_second:,.0f} frames a second" if self.frames else ""
        left = f"; {self.files_left:,} left for the next run" if self.files_left else ""
        return f"{listed(self.counts) or 'nothing finished'} in {duration(self.seconds)}{speed}{left}"


def summary_json(summary: dict[str, Any]) -> str:
    return json.dumps(summary, indent=2) + "\n"


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{int(seconds < 10)}f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02} min"
