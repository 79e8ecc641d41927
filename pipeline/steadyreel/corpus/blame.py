"""Whose fault is a failure? Only a file's own may use up the runs that it gets before it is given up on."""

from collections import defaultdict
from collections.abc import Sequence

from steadyreel.corpus.contract import Outcome
from steadyreel.corpus.job import Job
from steadyreel.errors import ReasonCode

_NEVER_THE_FILES = {ReasonCode.STORAGE, ReasonCode.OUT_OF_MEMORY, ReasonCode.SOURCE_REPLACED, ReasonCode.NAME_CLASH}


def may_be_own_fault(outcome: Outcome) -> bool:
    return outcome.reason_code not in _NEVER_THE_FILES


def to_blame(failed: Sequence[Job], any_succeeded: bool) -> list[Job]:
    """Those of a run's failed jobs that are at fault themselves.

    When nothing succeeds and several files fail alike, the workers are the likelier cause, unless each of those files
    has been to blame before.
    """
    by_reason = defaultdict(list)
    for job in failed:
        if job.outcome and may_be_own_fault(job.outcome):
            by_reason[job.outcome.reason].append(job)
    return [
        job
        for alike in by_reason.values()
        if any_succeeded or len(alike) == 1 or all(job.failed_runs for job in alike)
        for job in alike
    ]
