"""The actor pool in plain processes and on a real Ray, by way of the scripted stage."""

import pytest

from steadyreel.errors import UsageError
from tests.scripted import Night


@pytest.fixture
def night(any_host, tmp_path):
    return Night(tmp_path, tmp_path / "diary", scratch=str(tmp_path / "scratch"))


def test_each_core_gets_a_worker_that_loads_once(night):
    night.upload({f"{number}.mp4": "meet 2" for number in range(10)})
    assert night.run().counts == {"stabilized": 10}
    assert [(load["device"], load["threads"]) for load in night.diary.entries("load")] == [("cpu", 1)] * 2
    assert len(night.diary.names()) == 10


def test_a_crash_is_retried_and_a_file_that_always_crashes_cannot_stall_the_run(night, tmp_path):
    night.upload({"poison.mp4": "crash", "unlucky.mp4": "crash-once", "a.mp4": "x", "b.mp4": "x"})
    night.run(attempts=2)
    rows = night.latest_rows()
    assert {name: (row["status"], row["attempts"]) for name, row in rows.items()} == {
        "poison.mp4": ("failed", 2),
        "unlucky.mp4": ("stabilized", 2),
        "a.mp4": ("stabilized", 1),
        "b.mp4": ("stabilized", 1),
    }
    assert "the worker died" in rows["poison.mp4"]["reason"]


def test_the_deadline_follows_progress(night):
    night.upload({"stuck.mp4": "hang", "long.mp4": "plod 3"})
    night.run(stall_seconds=2, attempts=1)
    rows = night.latest_rows()
    assert rows["long.mp4"]["status"] == "stabilized"
    assert "no progress for 2 s" in rows["stuck.mp4"]["reason"]


def test_on_s3_a_fault_costs_only_its_own_file_an_attempt(any_host, bucket, tmp_path):
    night = Night(bucket, tmp_path / "diary", scratch=str(tmp_path / "scratch"))
    night.upload({"gpu-error.mp4": "raise-once CUDA error"} | {f"{number}.mp4": "x" for number in range(6)})
    night.run(workers=1)
    assert sorted(row["attempts"] for row in night.rows()) == [1] * 6 + [2]
    assert len({entry["pid"] for entry in night.diary.entries("work") if entry["name"] == "gpu-error.mp4"}) == 2
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_worker_that_cannot_load_stops_the_run_with_the_cause(night):
    night.upload({"a.mp4": "x"})
    with pytest.raises(UsageError, match="wrong weights"):
        night.run(load_error=UsageError("wrong weights"))
    summary = night.run(load_error=ImportError("no libcuda"))
    assert (summary.status, summary.cause) == ("stopped", "no worker can start: ImportError: no libcuda")
    assert night.rows() == []
