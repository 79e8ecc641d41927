"""Compares a corpus with the ledger, and decides what this run does."""

import hashlib
import json
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from steadyreel.corpus.contract import FAILED, REJECTED, Corpus, Item, Outcome, Stage, Task
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.store.ledger import History, Record, storable
from steadyreel.store.places import Place

RUNS_BEFORE_GIVING_UP = 3
_PRIORITY = {"new": 0, "changed": 0, "retry": 1, "redo": 2, "stale": 2}


@dataclass(slots=True)
class Job:
    """An item on its way through one run. The plan makes it, a worker's node fills it in, and the driver records it."""

    item: Item
    why: str
    """new, changed, retry, redo or stale."""
    earlier: Record | None = None
    task: Task | None = None
    outcome: Outcome | None = None
    version: str = ""
    """The identity of what was really read, which may be newer than what was listed."""
    seconds: float = 0.0
    finished_at: float = 0.0

    def end(self, outcome: Outcome) -> Self:
        self.task, self.outcome, self.finished_at = None, outcome, time.time()
        return self

    def end_unread(self, status: str, reason: str) -> Self:
        self.version = version_of(self.item)
        return self.end(Outcome(status, reason))


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    """New files before the others, and within those the largest first, so that no long video starts last."""
    clashes: list[Job] = field(default_factory=list)
    """Items whose name already belongs to the result of another source."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Items that are left alone: done, stale, rejected, given_up, too_old or over_limit."""


def fingerprint_of(stage: Stage) -> str:
    return json.dumps(dict(stage.fingerprint), sort_keys=True, default=str)


def version_of(item: Item) -> str:
    """Changes whenever anything that the item is made from does."""
    version = item.source.version if item.source else ""
    if not item.companions and item.details is None:
        return version
    companions = sorted((key, entry.version) for key, entry in (item.companions or {}).items())
    return hashlib.sha256(repr((version, companions, item.details)).encode()).hexdigest()[:32]


def make_plan(corpus: Corpus, history: History, fingerprint: str, output: Place, settings: CorpusSettings) -> Plan:
    plan = Plan()
    earliest = settings.earliest_time()
    done = 0
    for item in corpus.items:
        if earliest is not None and item.source and _modified(item) < earliest:
            plan.skipped["too_old"] += 1
            continue
        known = history.glance(item.name)
        if known is None:
            plan.jobs.append(Job(item, "new"))
            continue
        version, earlier_fingerprint, status = known
        if version != version_of(item):
            why = "changed"
        elif settings.redo or (corpus.is_one_file and not _is_intact(history.record(item.name), fingerprint, output)):
            why = "redo"
        elif earlier_fingerprint != fingerprint and settings.redo_stale:
            why = "stale"
        elif status == FAILED:
            why = "retry"
        else:
            if status == REJECTED or earlier_fingerprint != fingerprint:
                plan.skipped[REJECTED if status == REJECTED else "stale"] += 1
            else:
                done += 1  # nearly every item ends here, and a Counter is slow
            continue
        _add_job(plan, Job(item, why, history.record(item.name)), settings)
    plan.skipped["done"] = done

    if settings.limit is not None and len(plan.jobs) > settings.limit:
        plan.jobs.sort(key=lambda job: (_PRIORITY[job.why], job.item.name))
        plan.skipped["over_limit"] = len(plan.jobs) - settings.limit
        del plan.jobs[settings.limit :]
    plan.jobs.sort(key=lambda job: (_PRIORITY[job.why], -job.item.size, job.item.name))
    plan.skipped = +plan.skipped
    return plan


def _add_job(plan: Plan, job: Job, settings: CorpusSettings) -> None:
    earlier, source = job.earlier, job.item.source
    assert earlier is not None
    # With another path but the same size it is the same file, in a folder that was moved or copied.
    is_another_source = source and source.size != earlier.size and storable(source.url) != earlier.source
    if job.why == "retry" and earlier.failed_runs >= RUNS_BEFORE_GIVING_UP:
        plan.skipped["given_up"] += 1
    elif is_another_source and earlier.outputs and not settings.redo:
        plan.clashes.append(job)
    else:
        plan.jobs.append(job)


def _modified(item: Item) -> float:
    return max(entry.modified for entry in (item.source, *(item.companions or {}).values()) if entry)


def _is_intact(record: Record | None, fingerprint: str, output: Place) -> bool:
    if record is None or record.status in (REJECTED, FAILED) or record.fingerprint != fingerprint:
        return False
    return all((output / name).stat() for name in record.outputs)
