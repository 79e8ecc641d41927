"""Compares a corpus with the ledger, and decides what this run does."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, repeat

from steadyreel.corpus.contract import ARCHIVED, FAILED, REJECTED, Corpus, Item, Stage
from steadyreel.corpus.job import Job, version_of
from steadyreel.corpus.namesakes import is_same_file
from steadyreel.corpus.orphans import Orphans, find_orphans
from steadyreel.corpus.rules import RuleMatcher, Variant
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.store.history import History, Record, text_array
from steadyreel.store.names import storable
from steadyreel.store.places import Place, in_parallel

RUNS_BEFORE_GIVING_UP = 3
_PRIORITY = {"new": 0, "changed": 0, "retry": 1, "redo": 2, "stale": 2}


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    """New files before the others, and within those the largest first, so that no long video starts last."""
    clashes: list[Job] = field(default_factory=list)
    """Items whose name already belongs to the result of another source."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Items that are left alone: done, stale, rejected, given_up, archived, too_old or over_limit."""
    amendments: list[Record] = field(default_factory=list)
    """Records to bring up to date without any work."""
    orphans: Orphans | None = None
    """None where the run does not see all of INPUT."""
    unused_rules: list[str] = field(default_factory=list)

    def leave_out(self, is_left_out: Callable[[str], bool], why: str) -> None:
        """`is_left_out` is asked about each job's source."""
        jobs, self.jobs = self.jobs, [job for job in self.jobs if not is_left_out(job.item.url)]
        self.skipped += Counter({why: len(jobs) - len(self.jobs)})

    def skip(self, why: str) -> None:
        self.skipped["stale" if why == "outdated" else why] += 1


def make_plan(stage: Stage, corpus: Corpus, history: History, output: Place, settings: CorpusSettings) -> Plan:
    plan, matcher, earliest = Plan(), RuleMatcher(stage), settings.earliest_time()
    rows, versions, fingerprints, statuses = history.rows, history.versions, history.fingerprints, history.statuses
    elsewhere = history.rows_outside(corpus.root.url) if corpus.root else set()
    is_seen = bytearray(len(versions))
    may_skip = not (settings.redo or corpus.is_one_file)
    variants = matcher.variants_of(history.table["name"].combine_chunks())
    new, known, done = [], {}, 0
    for item in corpus.items:
        if (row := rows.get(storable(item.name))) is not None:
            is_seen[row] = True
        if earliest is not None and item.source and _modified(item) < earliest:
            plan.skipped["too_old"] += 1
        elif row is None:
            new.append(item)
        elif (
            may_skip
            and versions[row] == version_of(item)
            and fingerprints[row] == variants[row].fingerprint
            and statuses[row] not in (REJECTED, FAILED)
            and row not in elsewhere
        ):
            done += 1  # nearly every item ends here, and a Counter is slow
        else:
            variant = variants[row]
            why = _verdict(item, variant, history, row, settings)
            if corpus.is_one_file and why != "changed" and not _is_intact(history.record(row), variant, output):
                why = "redo"
            if why in _PRIORITY or row in elsewhere:
                known[row] = Job(item, variant, why)
            else:
                plan.skip(why)
    plan.skipped["done"] += done
    for job, record in zip(known.values(), history.records(list(known)), strict=True):
        job.earlier = record
        _add_known_item(plan, job, settings)
    plan.jobs += map(Job, new, matcher.variants_of(text_array(item.name for item in new)), repeat("new"))

    _choose(plan, settings.limit)
    if corpus.is_whole:
        plan.unused_rules = matcher.unused_rules()
        plan.orphans = find_orphans(corpus, history, is_seen, elsewhere) if stage.writes_metrics else None
    return plan


def _verdict(item: Item, variant: Variant, history: History, row: int, settings: CorpusSettings) -> str:
    """Why a recorded item is done again, which is a key of _PRIORITY, or else why it is left alone."""
    status, is_stale = history.statuses[row], _differ(history.fingerprints[row], variant.fingerprint)
    if history.versions[row] != version_of(item):
        return "changed"
    if settings.redo:
        return "redo"
    if is_stale and settings.redo_stale:
        return "stale"
    if status == FAILED:
        return "retry" if history.record(row).failed_runs < RUNS_BEFORE_GIVING_UP else "given_up"
    if status == REJECTED:
        return "retry" if _is_a_limit_raised(history.limits[row], variant.limits) else REJECTED
    return "outdated" if is_stale else "done"


def _add_known_item(plan: Plan, job: Job, settings: CorpusSettings) -> None:
    earlier, source = job.earlier, job.item.source
    assert earlier is not None
    if source and source.url != earlier.location and not settings.redo:
        if not is_same_file(job):
            job.why = "new"
            (plan.clashes if earlier.outputs else plan.jobs).append(job)
            return
        if job.why not in _PRIORITY:
            plan.amendments.append(earlier.amended(moved_to="" if source.url == earlier.source else source.url))
    if job.why in _PRIORITY:
        plan.jobs.append(job)
    else:
        plan.skip(job.why)


def _choose(plan: Plan, limit: int | None) -> None:
    """Applies --limit, of which an archived file takes no place, and puts the jobs in order."""
    waiting = plan.jobs if limit is None else sorted(plan.jobs, key=lambda job: (_PRIORITY[job.why], job.item.name))
    plan.jobs, limit, taken = [], limit or len(waiting), 0
    while batch := waiting[taken : taken + limit - len(plan.jobs)]:
        taken += len(batch)
        doubtful = [job.item.url for job in batch if job.item.source and job.item.source.is_archived]
        archived = set(compress(doubtful, in_parallel(_is_archived, doubtful)))
        plan.jobs += [job for job in batch if job.item.url not in archived]
    plan.skipped += Counter({ARCHIVED: taken - len(plan.jobs), "over_limit": len(waiting) - taken})
    plan.jobs.sort(key=lambda job: (_PRIORITY[job.why], -job.item.size, job.item.name))


def _is_archived(url: str) -> bool:
    with suppress(OSError):  # then a worker finds out
        return bool((entry := Place(url).stat()) and entry.is_archived)
    return False


@cache
def _differ(fingerprint: str, other: str) -> bool:
    """By value, since a setting may be 2 from Python and 2.0 from a flag."""
    return bool(json.loads(fingerprint) != json.loads(other))


@cache
def _is_a_limit_raised(then: str, now: str) -> bool:
    return bool(then) and any(json.loads(now).get(name, 0) > limit for name, limit in json.loads(then).items())


def _modified(item: Item) -> float:
    return max(entry.modified for entry in (item.source, *(item.companions or {}).values()) if entry)


def _is_intact(record: Record, variant: Variant, output: Place) -> bool:
    if record.status in (REJECTED, FAILED) or _differ(record.fingerprint, variant.fingerprint):
        return False
    return all((output / name).stat() for name in record.outputs)
