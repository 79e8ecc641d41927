import itertools

import pytest

from steadyreel.runtime.pool.contract import Failed, Fault, Finished
from steadyreel.runtime.pool.retry_queue import FAILURES_TO_STOP, QueuedJob, RetryQueue, StoppedError

FAULT = Fault("broken")


def queue_of(jobs, events):
    return RetryQueue(jobs, 3, events.append, clock=itertools.count(100, 100).__next__)


def work(queue, fails):
    while queue.unfinished:
        queued = queue.take()
        queue.fail(queued, FAULT) if fails(queued.job) else queue.finish(queued, None)


def test_bad_files_at_the_head_of_the_queue_do_not_stop_the_run():
    events = []
    work(queue_of(map(QueuedJob, range(2000)), events), fails=lambda job: job < 20)
    assert sorted(event.job for event in events if isinstance(event, Failed)) == list(range(20))
    assert sum(isinstance(event, Finished) for event in events) == 1980


def test_files_that_failed_on_earlier_nights_do_not_stop_the_run():
    events = []
    work(queue_of([QueuedJob(job, is_suspect=True) for job in range(50)], events), fails=lambda job: True)
    assert [event.attempts for event in events if isinstance(event, Failed)] == [3] * 50


def test_many_jobs_lost_with_one_node_do_not_stop_the_run():
    queue = queue_of(map(QueuedJob, range(100)), [])
    for queued in [queue.take() for _ in range(32)]:
        queue.fail(queued, FAULT)
    work(queue, fails=lambda job: False)


@pytest.mark.parametrize("long_job_succeeds", [True, False])
def test_the_verdict_waits_for_a_long_job_that_is_under_way(long_job_succeeds):
    queue = queue_of(map(QueuedJob, range(100)), [])
    long_job, failed = queue.take(), set()
    while queued := queue.take():
        queue.fail(queued, FAULT)
        failed.add(queued.job)
    assert len(failed) == FAILURES_TO_STOP
    if long_job_succeeds:
        queue.finish(long_job, None)
        assert queue.take()
    else:
        with pytest.raises(StoppedError, match="in a row failed: broken"):
            queue.fail(long_job, FAULT)


def test_a_retry_goes_to_another_node():
    queue = queue_of([QueuedJob("a")], [])
    queue.fail(queue.take(), FAULT, node="bad")
    assert queue.take(shunned_node="bad") is None
    assert queue.take(shunned_node="good").job == "a"
