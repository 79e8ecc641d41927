"""Running the same command again does only what is new or changed."""

import os
import time

import pytest

from steadyreel.errors import UsageError
from steadyreel.store import s3
from tests.scripted import Night


def test_only_new_and_changed_files_are_done_again(any_night):
    night = any_night
    night.upload({"a.mp4": "one", "b.mp4": "two"})
    assert night.run().counts == {"stabilized": 2}

    night.upload({"b.mp4": "edited", "sub/c.mp4": "three"})
    second = night.run()
    assert (second.planned, second.skipped) == ({"new": 1, "changed": 1}, {"done": 1})
    assert night.outputs() == {"a.mp4.out": "one", "b.mp4.out": "edited", "sub/c.mp4.out": "three"}

    third = night.run()
    assert (third.counts, third.exit_status, len(night.rows())) == ({}, 0, 4)


def test_planning_makes_no_request_for_each_object(bucket, tmp_path, monkeypatch):
    night = Night(bucket, tmp_path / "diary", in_process=True)
    night.upload({f"{number}.mp4": "x" for number in range(20)})
    night.run()
    requests = []
    filesystem = type(s3.filesystem())
    send = filesystem.get_s3

    def counting(self, *arguments):
        requests.append(arguments)
        return send(self, *arguments)

    monkeypatch.setattr(filesystem, "get_s3", counting)
    assert night.run(dry_run=True).skipped == {"done": 20}
    assert 0 < len(requests) <= 7


def test_other_settings_make_results_stale_and_redo_stale_takes_them_last(night):
    night.upload({"old.mp4": "a much larger file"})
    night.run(fingerprint="a")
    summary = night.run(fingerprint="b")
    assert (summary.counts, summary.skipped) == ({}, {"stale": 1})
    assert "--redo-stale" in str(summary)

    night.upload({"new.mp4": "x"})
    night.run(fingerprint="b", redo_stale=True)
    assert night.diary.names() == ["old.mp4", "new.mp4", "old.mp4"]
    assert night.run(fingerprint="b", redo_stale=True).skipped == {"done": 2}


def test_a_number_is_the_same_setting_however_it_is_written(night):
    night.upload({"a.mp4": "x"})
    night.run(fingerprint=2)
    assert night.run(fingerprint=2.0).skipped == {"done": 1}


def test_one_file_is_redone_when_its_settings_change_or_its_output_is_gone(night):
    night.upload({"a.mp4": "x"})
    file = night.uploads / "a.mp4"
    assert [night.run(file, fingerprint=fingerprint).counts.total() for fingerprint in "aab"] == [1, 0, 1]
    (night.output / "videos/a.mp4.out").remove()
    assert night.run(file, fingerprint="b").counts.total() == 1


def test_a_rejected_file_waits_for_a_change(night):
    night.upload({"a.mp4": "reject"})
    assert night.run().exit_status == 0
    assert night.run().skipped == {"rejected": 1}
    assert [(row["status"], row["reason"], row["output"]) for row in night.rows()] == [
        ("rejected", "not a video", None)
    ]
    night.upload({"a.mp4": "repaired"})
    assert night.run().counts == {"stabilized": 1}


def test_one_rejected_file_fails_the_call_every_time(night):
    night.upload({"a.mp4": "reject"})
    assert [night.run(night.uploads / "a.mp4").exit_status for _ in range(2)] == [1, 1]


def test_a_failed_file_is_tried_in_three_runs(night):
    night.upload({"a.mp4": "raise"})
    runs = [night.run(attempts=1) for _ in range(4)]
    assert [run.exit_status for run in runs] == [1, 1, 1, 0]
    assert runs[-1].skipped == {"given_up": 1}
    assert night.run(attempts=1, redo=True).counts == {"failed": 1}


def test_each_label_has_its_own_ledger(night):
    night.upload({"a.mp4": "reject"})
    assert [night.run(label=label).counts.total() for label in ("x", "../y", "x")] == [1, 1, 0]
    assert [row["label"] for row in night.rows()] == ["x", "../y"]


def test_a_dry_run_names_the_files_and_writes_nothing(night, capsys):
    night.upload({"a.mp4": "x"})
    assert night.run(dry_run=True).planned == {"new": 1}
    assert "a.mp4" in capsys.readouterr().out
    assert not night.output.is_folder()
    assert night.diary.entries("load") == []


def test_the_largest_goes_first_and_a_limit_leaves_the_rest_for_later(night):
    night.upload({"a": "x", "b": "xxx", "c": "xx", "d": "xxxx"})
    assert night.run(limit=3).skipped == {"over_limit": 1}
    night.run(limit=3)
    assert night.diary.names() == ["b", "c", "a", "d"]


@pytest.mark.parametrize("since", ["36h", "1d", "2001-01-01", "2001-01-01T10:00+02:00"])
def test_since_leaves_out_older_files(night, since):
    night.upload({"old.mp4": "x", "new.mp4": "x"})
    os.utime((night.uploads / "old.mp4").url, (time.time(), 1e8))
    assert night.run(since=since).skipped == {"too_old": 1}
    assert night.diary.names() == ["new.mp4"]


def test_a_manifest_takes_the_place_of_the_listing(any_night, tmp_path):
    night = any_night
    night.upload({"#1 é.mp4": "x", "sub/b.mp4": "x", "unlisted.mp4": "x"})
    manifest = tmp_path / "manifest.txt"
    manifest.write_text(f'#1 é.mp4\r\n\r\n"{night.uploads}/sub/b.mp4"\r\nsub/b.mp4\r\nlate.mp4\r\n', "utf-8-sig")
    assert night.run(manifest=str(manifest)).counts == {"stabilized": 2, "rejected": 1}
    assert sorted(night.outputs()) == ["#1 é.mp4.out", "sub/b.mp4.out"]

    night.upload({"late.mp4": "x"})
    assert night.run(manifest=str(manifest)).counts == {"stabilized": 1}


def test_a_manifest_cannot_reach_outside_the_input(night, tmp_path):
    night.upload({"a.mp4": "x"})
    (tmp_path / "manifest.txt").write_text("a.mp4\n../diary\n")
    with pytest.raises(UsageError, match="line 2"):
        night.run(manifest=str(tmp_path / "manifest.txt"))


def test_an_output_that_a_new_result_replaces_under_another_name_is_removed(night):
    night.upload({"a.webm": "extension webm"})
    night.run()
    night.upload({"a.webm": "extension mp4"})
    night.run()
    assert list(night.outputs()) == ["a.webm.mp4"]
