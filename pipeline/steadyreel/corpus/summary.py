"""What a run did: returned to the caller, printed, and kept as JSON for a scheduler to read."""

import json
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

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
    retries: int = 0
    frames: int = 0
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    seconds: float = 0.0

    @property
    def exit_status(self) -> int:
        return 0 if self.status in ("ok", "planned") else 1

    @property
    def files_left(self) -> int:
        return self.planned.total() - self.counts.total()

    @property
    def frames_per_second(self) -> float:
        return self.frames / self.seconds if self.seconds else 0.0

    def to_json(self) -> str:
        reasons = dict(self.reasons.most_common(_REASONS_KEPT))
        return json.dumps({"version": SUMMARY_VERSION, **vars(self), "reasons": reasons}, indent=2) + "\n"

    def __str__(self) -> str:
        lines = [f"{self.stage}: {self._headline()}"]
        lines += [f"  {count:>7,}  {_SKIPPED_WORDS.get(why, why)}" for why, count in self.skipped.most_common()]
        if self.reasons:
            lines += ["commonest problems:", *(f"  {n:>7,}  {why}" for why, n in self.reasons.most_common(5))]
        if self.status != "planned":
            lines.append(
                f"status: {self.status}" + (f": {self.cause}" if self.cause else f"; results in {self.output}")
            )
        return "\n".join(lines)

    def _headline(self) -> str:
        if not self.planned:
            return "nothing new to do"
        if self.status == "planned":
            return f"would work on {self.planned.total():,} ({listed(self.planned)})"
        speed = f", {self.frames_per_second:,.0f} frames a second" if self.frames else ""
        left = f"; {self.files_left:,} left for the next run" if self.files_left else ""
        return f"{listed(self.counts) or 'nothing finished'} in {duration(self.seconds)}{speed}{left}"


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{int(seconds < 10)}f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02} min"
