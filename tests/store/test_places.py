import errno
import os
from pathlib import Path

import pytest

from steadyreel.errors import UsageError
from steadyreel.store.places import Place

AWKWARD_NAMES = ["a b.mp4", "[1] *.mp4", "50%25 #1+?.mov", "日本/видео 🎬.mp4", "a?versionId=b"]


def test_awkward_names_are_taken_literally(folder, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    for name in AWKWARD_NAMES:
        (scratch / "finished").write_text(name)
        (folder / name).publish(scratch / "finished")

    assert sorted(entry.name for entry in folder.list()) == sorted(AWKWARD_NAMES)
    for entry in folder.list():
        place = Place(entry.url)
        assert place.read_bytes().decode() == place.fetch(scratch).read_text() == entry.name
        assert place.stat().version == entry.version
        place.remove()
    assert list(folder.list()) == []


def test_the_version_follows_the_content(folder):
    file = folder / "a.mp4"
    assert file.stat() is None
    file.write_bytes(b"one")
    first = file.stat()
    file.write_bytes(b"another")
    assert (first.size, file.stat().size) == (3, 7)
    assert first.version != file.stat().version


def test_a_folder_is_not_confused_with_one_that_starts_alike(folder):
    (folder / "night10/a.mp4").write_bytes(b"")
    assert (folder / "night10").is_folder()
    assert not (folder / "night1").is_folder()
    assert list((folder / "night1").list()) == []
    assert (folder / "night10").name_within(folder / "night1") is None


def test_a_skipped_folder_is_left_out_with_all_below_it(folder):
    for name in ("out/a", "out/deep/b", "outer/c", "z"):
        (folder / name).write_bytes(b"")
    assert sorted(entry.name for entry in folder.list(lambda name: name == "out")) == ["outer/c", "z"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.mp4").touch()
    (tmp_path / "real/up").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "real")
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe")
    assert sorted(entry.name for entry in Place.of(tmp_path).list()) == ["alias/a.mp4", "real/a.mp4"]


def test_a_copy_from_another_disk_is_never_seen_in_part(tmp_path, monkeypatch):
    finished, target = tmp_path / "finished", tmp_path / "videos/a.mp4"
    finished.write_bytes(b"whole")
    rename = Path.replace

    def rename_within_a_disk(path, new_path):
        if path == finished:
            raise OSError(errno.EXDEV, "another disk")
        return rename(path, new_path)

    monkeypatch.setattr(Path, "replace", rename_within_a_disk)
    seen = []
    Place.of(target).publish(finished, lambda: seen.append(os.listdir(target.parent)), Place.of(tmp_path / "staging"))  # noqa: PTH208
    assert seen == [[]]
    assert target.read_bytes() == b"whole"
    assert not finished.exists()


@pytest.mark.parametrize("text", ["", "s3://", "gs://bucket/a", "https://me:hunter2@host/a", "s3://id:hunter2@bucket"])
def test_what_is_no_place_is_refused_without_echoing_a_password(text):
    with pytest.raises(UsageError) as refusal:
        Place.of(text)
    assert "hunter2" not in str(refusal.value)


def test_an_s3_error_names_the_place(bucket):
    with pytest.raises(FileNotFoundError, match=f"{bucket}/missing"):
        Place.of(f"{bucket}/missing").read_bytes()
