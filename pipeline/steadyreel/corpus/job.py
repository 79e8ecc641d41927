"""An item on its way through one run. The plan makes it, a worker's node fills it in, and the driver records it."""

import hashlib
import time
from dataclasses import dataclass
from typing import Self

from steadyreel.corpus.contract import Item, Outcome, Task
from steadyreel.corpus.rules import Variant
from steadyreel.errors import ReasonCode
from steadyreel.store.history import Record


@dataclass(slots=True)
class Job:
    item: Item
    variant: Variant
    why: str
    """new, changed, retry, redo or stale."""
    earlier: Record | None = None
    task: Task | None = None
    outcome: Outcome | None = None
    version: str = ""
    """The identity of what was really read, which may be newer than what was listed. Empty if it was gone."""
    seconds: float = 0.0
    finished_at: float = 0.0

    @property
    def failed_runs(self) -> int:
        """Before this one."""
        return self.earlier.failed_runs if self.earlier and self.why == "retry" else 0

    def end(self, outcome: Outcome) -> Self:
        self.task, self.outcome, self.finished_at = None, outcome, time.time()
        return self

    def end_unread(self, status: str, reason: str, code: ReasonCode) -> Self:
        self.version = version_of(self.item)
        return self.end(Outcome(status, reason, reason_code=code))


def version_of(item: Item) -> str:
    """Changes whenever anything that the item is made from does."""
    version = item.source.version if item.source else ""
    if not item.companions and item.details is None:
        return version
    companions = sorted((key, entry.version) for key, entry in (item.companions or {}).items())
    return hashlib.sha256(repr((version, companions, item.details)).encode()).hexdigest()[:32]
