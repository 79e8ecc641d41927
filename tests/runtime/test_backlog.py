import itertools

import pytest

from steadyreel.runtime.backlog import FAILURES_TO_STOP, Backlog, StoppedError, Ticket
from steadyreel.runtime.events import Failed, Fault, Finished

FAULT = Fault("broken")


def backlog_of(tickets, events):
    return Backlog(tickets, 3, events.append, clock=itertools.count(100, 100).__next__)


def work(backlog, fails):
    while backlog.unfinished:
        ticket = backlog.take()
        backlog.fail(ticket, FAULT) if fails(ticket.job) else backlog.finish(ticket, None)


def test_bad_files_at_the_head_of_the_queue_do_not_stop_the_run():
    events = []
    work(backlog_of(map(Ticket, range(2000)), events), fails=lambda job: job < 20)
    assert sorted(event.job for event in events if isinstance(event, Failed)) == list(range(20))
    assert sum(isinstance(event, Finished) for event in events) == 1980


def test_files_that_failed_on_earlier_nights_do_not_stop_the_run():
    events = []
    work(backlog_of([Ticket(job, is_suspect=True) for job in range(50)], events), fails=lambda job: True)
    assert [event.attempts for event in events if isinstance(event, Failed)] == [3] * 50


def test_many_jobs_lost_with_one_node_do_not_stop_the_run():
    backlog = backlog_of(map(Ticket, range(100)), [])
    for ticket in [backlog.take() for _ in range(32)]:
        backlog.fail(ticket, FAULT)
    work(backlog, fails=lambda job: False)


@pytest.mark.parametrize("long_job_succeeds", [True, False])
def test_the_verdict_waits_for_a_long_job_that_is_under_way(long_job_succeeds):
    backlog = backlog_of(map(Ticket, range(100)), [])
    long_job, failed = backlog.take(), set()
    while ticket := backlog.take():
        backlog.fail(ticket, FAULT)
        failed.add(ticket.job)
    assert len(failed) == FAILURES_TO_STOP
    if long_job_succeeds:
        backlog.finish(long_job, None)
        assert backlog.take()
    else:
        with pytest.raises(StoppedError, match="in a row failed: broken"):
            backlog.fail(long_job, FAULT)


def test_a_retry_goes_to_another_node():
    backlog = backlog_of([Ticket("a")], [])
    backlog.fail(backlog.take(), FAULT, node="bad")
    assert backlog.take(shunned_node="bad") is None
    assert backlog.take(shunned_node="good").job == "a"
