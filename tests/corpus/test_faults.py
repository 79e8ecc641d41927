"""Faults that need no cluster to show. tests/runtime/test_pool.py has the crashes and the hangs."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from steadyreel.runtime.pool import retry_queue
from steadyreel.store.ledger import Ledger
from steadyreel.store.places import Place
from tests.scripted import wait_until


@pytest.mark.parametrize("fault", ["raise-once", "fill-disk-once"])
def test_a_passing_fault_is_retried_on_a_fresh_worker(night, fault):
    night.upload({"a.mp4": fault})
    assert night.run().exit_status == 0
    assert [(row["status"], row["attempts"]) for row in night.rows()] == [("stabilized", 2)]
    assert len(night.diary.entries("load")) == 2


def test_a_lasting_fault_ends_in_a_failed_row_and_the_others_go_on(night):
    night.upload({"bad.mp4": "fill-disk", "good.mp4": "x"})
    assert night.run().exit_status == 1
    row = night.latest_rows()["bad.mp4"]
    assert (row["status"], row["attempts"], row["output"]) == ("failed", 3, None)
    assert "No space left" in row["reason"]
    assert list(night.outputs()) == ["good.mp4.out"]
    assert night.saved_summary()["status"] == "failed"


def test_an_upload_replaced_in_mid_read_is_read_again(any_night):
    any_night.upload({"a.mp4": "replace the second take"})
    any_night.run()
    assert any_night.outputs() == {"a.mp4.out": "the second take"}
    assert any_night.run().skipped == {"done": 1}


def test_a_fault_that_hits_every_video_stops_the_run_and_costs_them_no_night(night):
    night.upload({f"{number}.mp4": "raise the driver is too old" for number in range(100)})
    summary = night.run()
    assert (summary.status, summary.exit_status) == ("stopped", 1)
    assert "the driver is too old" in night.saved_summary()["cause"]
    assert len(set(night.diary.names())) == retry_queue.FAILURES_TO_STOP
    assert not any(record.failed_runs for record in night.records().values())


def test_nothing_counts_as_done_while_its_row_cannot_be_written(night):
    night.upload({"a.mp4": "x"})
    (night.output / "metrics-pending").write_bytes(b"a file in the folder's place")
    assert night.run().status == "stopped"
    (night.output / "metrics-pending").remove()
    assert night.run().counts == {"stabilized": 1}


def test_credentials_reach_no_log_and_no_row(night, capsys):
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    night.upload({"a.mp4": f"raise {secret} http://me:hunter2@host?X-Amz-Signature=f00d AKIA0123456789ABCDEF"})
    night.run()
    everything = repr((capsys.readouterr(), night.rows(), night.saved_summary()))
    assert "RuntimeError" in everything
    assert not [word for word in (secret, "hunter2", "f00d", "AKIA") if word in everything]


def test_scratch_space_is_given_back(any_night, tmp_path):
    any_night.upload({"a.mp4": "x", "b.mp4": "raise", "c.mp4": "reject"})
    any_night.run(scratch=str(tmp_path / "scratch"))
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_copy_that_a_killed_worker_abandoned_is_removed(night):
    night.upload({"a.mp4": "x"})
    for name, age_s in (("abandoned", 7200), ("growing", 0)):
        (copy := night.output / ".staging" / name).write_bytes(b"half")
        os.utime(copy.url, (time.time(), time.time() - age_s))
    night.run()
    assert [entry.name for entry in (night.output / ".staging").list()] == ["growing"]


@pytest.mark.parametrize(
    ("stop", "where", "exit_status", "status"),
    [
        (signal.SIGINT, {}, -signal.SIGINT, "interrupted"),
        (signal.SIGINT, {"in_process": False}, -signal.SIGINT, "interrupted"),
        (signal.SIGTERM, {"in_process": False}, 128 + signal.SIGTERM, "interrupted"),
        (signal.SIGKILL, {"in_process": False}, -signal.SIGKILL, "running"),
        (signal.SIGTERM, {"in_process": False, "ray_address": "local"}, 128 + signal.SIGTERM, "interrupted"),
        (signal.SIGKILL, {"in_process": False, "ray_address": "local"}, -signal.SIGKILL, "running"),
    ],
)
def test_a_rerun_finishes_what_a_killed_driver_began(night, tmp_path, stop, where, exit_status, status):
    gate, scratch = tmp_path / "gate", tmp_path / "scratch"
    night.settings["scratch"] = str(scratch)
    night.upload({"first.mp4": "x" * 1000, "second.mp4": f"await {gate}", "third.mp4": "x"})
    ledger = Ledger(night.output / "ledger/script")
    with subprocess.Popen(night.command(workers=1, **where), preexec_fn=hear_ctrl_c) as driver:
        wait_until(lambda: driver.poll() or ("second.mp4" in night.diary.names() and len(ledger.read())))
        driver.send_signal(stop)
    assert (driver.returncode, night.saved_summary()["status"]) == (exit_status, status)
    assert list(night.outputs()) == ["first.mp4.out"]
    wait_until(lambda: not is_alive(night.diary.entries("load")[0]["pid"]))

    gate.touch()
    assert night.run().counts == {"stabilized": 2}
    assert sorted(Place(row["source"]).name for row in night.rows()) == ["first.mp4", "second.mp4", "third.mp4"]
    assert list(scratch.iterdir()) == []


def test_two_overlapping_runs_corrupt_nothing(night):
    uploads = {f"{number}.mp4": f"meet 2{' ' * number}" for number in range(30)}
    night.upload(uploads)
    drivers = [subprocess.Popen(night.command()) for _ in range(2)]
    assert [driver.wait() for driver in drivers] == [0, 0]
    assert night.outputs() == {f"{name}.out": content for name, content in uploads.items()}
    assert night.run().skipped == {"done": 30}


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


def is_alive(pid):
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1  # the last thread closes the files
    except psutil.NoSuchProcess:
        return False
