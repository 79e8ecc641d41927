"""Results whose source is gone are counted, and removed only when that is asked for and certain."""

import os
from pathlib import Path

import pytest

from steadyreel.errors import UsageError

UPLOADS = {"ann/a.mp4": "x", "bob/b.mp4": "x", "bob/broken.mp4": "reject", "c.mp4": "x", "d.mp4": "x"}


def test_orphans_are_counted_then_listed_then_pruned(any_night, capsys):
    night = any_night
    night.upload(UPLOADS)
    night.run()
    night.delete("ann/a.mp4", "bob/broken.mp4")
    assert (night.run().orphans, night.saved_summary()["orphans"]) == (2, 2)
    capsys.readouterr()
    night.run(prune=True, dry_run=True)
    listed = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if line.startswith("prune")]
    assert (listed, len(night.outputs())) == (["ann/a.mp4", "bob/broken.mp4"], 4)

    summary = night.run(prune=True)
    assert (summary.pruned, summary.orphans, sorted(night.records())) == (2, 0, ["bob/b.mp4", "c.mp4", "d.mp4"])
    assert not (night.output / "videos/ann").is_folder()
    night.check_agreement()

    night.upload({"ann/a.mp4": "x"})
    assert night.run().planned == {"new": 1}
    night.check_agreement()


def test_a_partial_view_makes_no_orphan(night, tmp_path, lock_folder):
    night.upload(UPLOADS | {"../elsewhere/e.mp4": "x", "notes.txt": "x"})
    for input in (night.uploads, tmp_path / "elsewhere", night.uploads / "notes.txt"):
        night.run(input)
    before = night.outputs()
    (tmp_path / "list.txt").write_text("c.mp4")
    for view in ({"since": "2999-01-01"}, {"limit": 1, "redo": True}):
        assert night.run(prune=True, **view).orphans == 0
    assert night.run(night.uploads / "ann", prune=True, dry_run=True).orphans == 0
    for view in ({"manifest": str(tmp_path / "list.txt")}, {"input": night.uploads / "c*"}):
        summary = night.run(prune=True, **view)
        assert summary.orphans is None
        assert "nothing is pruned" in str(summary)
    lock_folder("uploads/bob")
    assert night.run(prune=True).orphans == 0
    assert night.outputs() == before


def test_a_linked_disk_that_is_away_makes_no_orphan(night, tmp_path):
    night.upload({"a.mp4": "x", "b.mp4": "x", "../disk/c.mp4": "x"})
    Path(night.uploads.url, "more").symlink_to(tmp_path / "disk")
    night.run(follow_links=True)
    (tmp_path / "disk").rename(tmp_path / "away")
    assert night.run(follow_links=True, prune=True).skipped == {"done": 2, "unreadable": 1}
    assert len(night.outputs()) == 3


def test_an_input_that_has_lost_most_of_its_files_is_refused(night):
    night.upload(UPLOADS)
    night.run()
    night.delete("ann/a.mp4", "bob/b.mp4", "c.mp4")
    with pytest.raises(UsageError, match=r"3 of the 5 files .* unmounted"):
        night.run(prune=True)
    assert (len(night.outputs()), night.saved_summary()["status"]) == (4, "stopped")
    assert night.run(prune=True, max_prune_share=1).pruned == 3


def test_odd_names_are_pruned_too(any_night):
    odd = os.fsdecode(b"caf\xe9.mp4") if any_night.uploads.is_local else "a//../b.mp4"
    any_night.upload({odd: "x", "plain.mp4": "x"})
    any_night.run()
    assert any_night.run(prune=True).pruned == 0
    any_night.delete(odd)
    assert any_night.run(prune=True).pruned == 1
    assert list(any_night.outputs()) == ["plain.mp4.out"]
    any_night.check_agreement()
