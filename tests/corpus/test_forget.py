"""After `forget`, the name is in no byte of OUTPUT, and everybody else's results are as they were."""

import os
import threading

import pytest

from steadyreel.corpus import recorder
from steadyreel.corpus.tombstones import Tombstones
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.stages.forget import forget
from steadyreel.store.metrics.writer import RowWriter
from tests.scripted import wait_until


@pytest.mark.parametrize("source", ["quokka", "quo*", "*/**/*.mov"])
def test_every_trace_goes_and_nothing_else(night, source):
    broken = f"reject cannot open {night.uploads}/quokka/deep/b.mov"
    night.upload({"quokka/a.mov": "x", "quokka/deep/b.mov": broken, "quokka/pruned.mov": "x", "bob/quok.mp4": "x"})
    night.run()
    night.run(label="trial")
    night.delete("quokka/pruned.mov")
    night.run(prune=True)
    forget(night.output, [f"{night.uploads}/{source}"])
    assert night.places_that_hold("quokka") == []
    assert night.outputs() == {"bob/quok.mp4.out": "x"}
    assert (night.output / "labels/trial/videos/bob/quok.mp4.out").stat()
    assert [row["path"] for row in night.rows()] == ["bob/quok.mp4"] * 2


@pytest.mark.parametrize(
    ("name", "bystander"),
    [
        ("ann", "anna"),
        ("a.mp4", "a.mp4.bak"),
        ("clip[1].mp4", "clip1.mp4"),
        ("why?.mp4", "whys.mp4"),
        (os.fsdecode(b"caf\xe9.mp4"), "cafe.mp4"),
    ],
)
def test_a_name_is_taken_literally_and_whole(night, name, bystander):
    night.upload({name: "x", bystander: "x"})
    night.run()
    forget(night.output, [f"{night.uploads}/{name}"])
    assert list(night.outputs()) == [f"{bystander}.out"]
    night.check_agreement()


def test_a_dry_run_changes_nothing_and_says_what_would_be_done_again(night, capsys):
    night.upload({"ann/kept.mp4": "x", "ann/deleted.mp4": "x"})
    night.run(quiet=True)
    night.delete("ann/deleted.mp4")
    before = sorted(night.output.list())
    forget(night.output, [f"{night.uploads}/ann"], dry_run=True)
    assert sorted(night.output.list()) == before
    assert capsys.readouterr().out.splitlines()[2:] == [
        "would forget 2 source(s): 2 file(s), 2 row(s) and 2 ledger record(s)",
        f"{night.uploads}/ann/kept.mp4 still exists, and the next run would do it again: delete it",
    ]
    forget(night.output, [f"{night.uploads}/ann"])
    assert night.run().counts == {"stabilized": 1}


def test_what_killed_runs_and_clashes_left_goes_too(night):
    night.upload({"quokka/IMG.mov": "first", "bob/IMG.mov": "a namesake", "bob/b.mov": "x"})
    night.run(night.uploads / "quokka")
    night.run(night.uploads / "bob")
    for name in ("videos/unrecorded.mov.mp4", ".staging/.1.partial", "ledger/script/.2.partial"):
        (night.output / name).write_bytes(b"quokka")
    forget(night.output, [f"{night.uploads}/quokka"])
    assert night.places_that_hold("quokka") == []
    assert list(night.outputs()) == ["b.mov.out"]


def test_the_report_is_made_again_without_the_name(night):
    night.upload({"quokka.mp4": "reject", "bob.mp4": "x"})
    night.run()
    (page := night.output / "report.html").write_bytes(b"<title>steadyreel report</title> quokka.mp4")
    forget(night.output, [f"{night.uploads}/quokka.mp4"])
    assert b"</html>" in page.read_bytes()
    assert night.places_that_hold("quokka") == []


def test_a_damaged_file_that_may_hold_the_name_is_an_error_once_the_rest_is_done(night):
    night.upload({"quokka.mp4": "x"})
    night.run()
    (night.output / "ledger/script/torn.parquet").write_bytes(b"torn")
    with pytest.raises(SteadyreelError, match=r"torn\.parquet"):
        forget(night.output, [f"{night.uploads}/quokka.mp4"])
    assert night.places_that_hold("quokka") == []


def test_a_mistyped_output_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="not the OUTPUT"):
        forget(tmp_path / "typo", ["a.mp4"])


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_running_night_does_not_write_the_name_back(night, tmp_path, monkeypatch, is_deleted):
    monkeypatch.setattr(recorder, "_LEAST_PAUSE_S", 0.01)
    monkeypatch.setattr(recorder, "_PAUSE_PER_BUSY_SECOND", 0)
    hers = {
        "quokka/done.mp4": "x" * 2000,
        "quokka/broken.mp4": "reject quokka/broken.mp4".ljust(1000),
        "quokka/under-way.mp4": f"await {tmp_path}/gate",
        "quokka/waiting.mp4": "x",
    }
    night.upload(hers | {"bob/early.mp4": "x" * 1500, "bob/late.mp4": "x"})
    (run := threading.Thread(target=night.run)).start()
    wait_until(lambda: len(night.records()) == 3 and "quokka/under-way.mp4" in night.diary.names())
    if is_deleted:
        night.delete(*hers)
    forget(night.output, [f"{night.uploads}/quo*/*"])
    (tmp_path / "gate").touch()
    run.join()
    assert night.places_that_hold("quokka") == []
    assert (sorted(night.records()), night.saved_summary()["status"]) == (["bob/early.mp4", "bob/late.mp4"], "ok")
    night.check_agreement()


@pytest.mark.parametrize("content", ["x", "reject cannot open quokka.mp4"])
def test_a_name_that_is_written_just_after_forget_has_ended_is_erased_again(night, monkeypatch, content):
    flush = RowWriter.flush

    def forget_first(writer):
        monkeypatch.setattr(RowWriter, "flush", flush)
        night.delete("quokka.mp4")
        forget(night.output, [f"{night.uploads}/quo*"])
        flush(writer)

    night.upload({"quokka.mp4": content})
    monkeypatch.setattr(RowWriter, "flush", forget_first)
    night.run()
    assert night.places_that_hold("quokka") == []


def test_a_result_that_is_recorded_during_the_search_goes_too(night, monkeypatch):
    add = Tombstones.add

    def after_a_run(tombstones, sources):
        if sources:
            night.run()
        add(tombstones, sources)

    night.upload({"bob.mp4": "x"})
    night.run()
    night.upload({"quokka.mp4": "x"})
    monkeypatch.setattr(Tombstones, "add", after_a_run)
    forget(night.output, [f"{night.uploads}/quokka.mp4"])
    assert night.places_that_hold("quokka") == []
