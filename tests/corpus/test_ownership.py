"""No upload gets, replaces or keeps alive the result of another."""

import os
import shutil
import threading
from pathlib import Path

import pytest

from steadyreel.errors import UsageError
from tests.scripted import wait_until


@pytest.mark.parametrize("second", ["a longer one", "other"])
@pytest.mark.parametrize("same_time", [False, True])
def test_a_namesake_from_another_input_does_not_replace_a_result(night, second, same_time):
    night.upload({"monday/IMG_1.MOV": "first", "tuesday/IMG_1.MOV": second})
    for day, time in (("monday", 1e9), ("tuesday", 1e9 + (not same_time))):
        os.utime(f"{night.uploads}/{day}/IMG_1.MOV", (time, time))
    night.run(night.uploads / "monday")
    assert night.run(night.uploads / "tuesday").reason_codes == {"name_clash": 1}
    assert "monday/IMG_1.MOV" in night.rows()[-1]["reason"]
    assert night.outputs() == {"IMG_1.MOV.out": "first"}

    night.run(night.uploads / "tuesday", redo=True)
    assert night.outputs() == {"IMG_1.MOV.out": second}
    night.check_agreement()


def test_a_namesake_does_not_replace_a_result_whose_source_has_gone(any_night):
    night = any_night
    night.upload({"monday/IMG_1.MOV": "first"})
    night.run(night.uploads / "monday")
    night.delete("monday/IMG_1.MOV")
    night.upload({"tuesday/IMG_1.MOV": "other"})
    assert night.run(night.uploads / "tuesday").counts == {"failed": 1}
    assert night.outputs() == {"IMG_1.MOV.out": "first"}


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree, os.symlink])
def test_a_folder_under_another_path_is_still_done_and_still_followed(night, tmp_path, carry):
    night.upload({"a.mp4": "x", "b.mp4": "y", "c.mp4": "z"})
    night.run()
    carry(night.uploads.url, new := tmp_path / "new")
    assert night.run(new).skipped == {"done": 3}
    (new / "a.mp4").write_text("replaced")
    (new / "b.mp4").unlink()
    summary = night.run(new, prune=True)
    assert (summary.counts, summary.pruned) == ({"stabilized": 1}, int(carry is not shutil.copytree))
    night.check_agreement()


def test_a_copy_without_its_times_is_no_clash(night, tmp_path):
    night.upload({"a.mp4": "x"})
    os.utime(f"{night.uploads}/a.mp4", (1e9, 1e9))
    night.run()
    copy = shutil.copytree(night.uploads.url, tmp_path / "copy", copy_function=shutil.copy)
    assert night.run(copy).counts == {"stabilized": 1}


@pytest.mark.parametrize("broken", ["reject", "raise"])
def test_the_old_video_goes_when_an_upload_is_replaced_by_a_broken_one(any_night, broken):
    any_night.upload({"a.mp4": "x"})
    any_night.run()
    any_night.upload({"a.mp4": broken})
    any_night.run(attempts=1)
    assert any_night.outputs() == {}
    any_night.check_agreement()


def test_the_old_video_stays_owned_while_the_fault_is_not_the_files(night):
    night.upload({"a.mp4": "x", "b.mp4": "a large one"})
    night.run()
    night.upload({"a.mp4": "fill-disk"})
    assert night.run(attempts=1, redo=True, limits={"max_bytes": 10}).counts == {"failed": 1, "rejected": 1}
    assert night.outputs() == {"a.mp4.out": "x", "b.mp4.out": "a large one"}
    night.check_agreement()
    assert night.run(dry_run=True).planned == {"changed": 1}


@pytest.fixture
def linked(night, tmp_path):
    night.upload({"a.mp4": "x"})
    (tmp_path / "private").mkdir()
    (tmp_path / "private/b.mp4").write_text("secret")
    for name, target in {"inside.mp4": "a.mp4", "file.mp4": "../private/b.mp4", "folder": "../private"}.items():
        Path(night.uploads.url, name).symlink_to(target)
    return night


def test_a_link_that_leads_out_of_the_input_is_taken_only_when_asked(linked, tmp_path):
    (tmp_path / "input").symlink_to(linked.uploads.url)
    summary = linked.run(tmp_path / "input")
    assert (sorted(linked.outputs()), summary.skipped) == (["a.mp4.out", "inside.mp4.out"], {"link": 2})
    assert "--follow-links" in str(summary)
    assert linked.run(tmp_path / "input", follow_links=True).counts == {"stabilized": 2}
    assert linked.run(tmp_path / "input").orphans == 0


def test_neither_a_manifest_nor_a_glob_nor_only_follows_such_a_link(linked, tmp_path):
    (tmp_path / "list.txt").write_text("a.mp4\nfile.mp4\nfolder/b.mp4\n")
    assert linked.run(manifest=str(tmp_path / "list.txt")).skipped == {"link": 2}
    assert linked.run(linked.uploads / "f*").skipped == {"link": 2}
    with pytest.raises(UsageError, match="--follow-links"):
        linked.run(only="folder/b.mp4")
    assert list(linked.outputs()) == ["a.mp4.out"]
    assert linked.run(linked.uploads / "file.mp4").counts == {"stabilized": 1}  # INPUT itself may be a link


def test_a_file_that_becomes_such_a_link_after_the_listing_is_not_read(night, tmp_path):
    (tmp_path / "secret").write_text("secret")
    night.upload({"a.mp4": f"await {tmp_path}/gate", "b.mp4": "x"})
    (run := threading.Thread(target=night.run)).start()
    wait_until(night.diary.names)
    night.delete("b.mp4")
    Path(night.uploads.url, "b.mp4").symlink_to(tmp_path / "secret")
    (tmp_path / "gate").touch()
    run.join()
    assert list(night.outputs()) == ["a.mp4.out"]


def test_videos_get_the_group_of_a_setgid_output(night):
    if not (groups := {12345} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}):
        pytest.skip("this user is in only one group")
    night.upload({"ann/a.mp4": "x"})
    (output := Path(night.output.url)).mkdir()
    os.chown(output, -1, group := groups.pop())
    output.chmod(0o2775)
    night.run()
    assert (output / "videos/ann/a.mp4.out").stat().st_gid == group
