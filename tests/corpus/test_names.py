"""Which files are taken, and where their results go."""

import os

import pytest

from steadyreel.errors import UsageError
from steadyreel.store.places import Place
from tests.scripted import Night


def test_names_that_differ_in_extension_never_collide(any_night):
    for name in ("a.mp4", "a.MOV", "a"):
        any_night.upload({name: name})
        any_night.run()
    assert any_night.outputs() == {"a.mp4.out": "a.mp4", "a.MOV.out": "a.MOV", "a.out": "a"}


def test_a_name_that_is_not_utf8_is_done_once(night, folder):
    night.output = folder / "out"
    night.upload({os.fsdecode(b"caf\xe9.mp4"): "x"})
    assert [night.run().counts for _ in range(2)] == [{"stabilized": 1}, {}]


def test_a_name_too_long_for_its_output_is_rejected(night, folder):
    night.output = folder / "out"
    night.upload({"/".join(["x" * 255] * 4): "x"})
    assert night.run().reason_codes == {"bad_name": 1}


def test_a_name_cannot_steer_the_terminal(night, capsys):
    night.upload({"\x1b[2J\nstatus: ok.mp4": "reject"})
    night.run()
    assert capsys.readouterr().err == "rejected \\x1b[2J\\x0astatus: ok.mp4: not a video\n"


def test_odd_keys_stay_inside_the_output(bucket, tmp_path):
    night = Night(bucket, tmp_path / "diary", in_process=True)
    night.output = Place.of(tmp_path / "deep/out")
    night.upload({"../../a.mp4": "up", "b//a.mp4": "doubled", "b/a.mp4": "plain"})
    night.run()
    assert night.outputs() == {"%2E%2E/%2E%2E/a.mp4.out": "up", "b/%2F/a.mp4.out": "doubled", "b/a.mp4.out": "plain"}


def test_hidden_files_and_sidecars_are_counted_and_all_else_is_probed(any_night):
    names = [".DS_Store", ".cache/a.mp4", "__MACOSX/a.mp4", "a.JSON", "a.srt", "a.weird", "json", "x.jpg/a"]
    any_night.upload(dict.fromkeys(names, "x"))
    assert any_night.run().skipped == {"hidden": 3, "sidecar": 2}
    assert sorted(any_night.diary.names()) == ["a.weird", "json", "x.jpg/a"]


@pytest.mark.parametrize(
    ("input", "names"),
    [
        ("*.mp4", ["a.mp4"]),
        ("**/*.mp4", ["[x]/d.mp4", "a.mp4", "n1/b.mp4"]),
        ("n?", ["n1/b.mp4", "n2/c.mov"]),
        ("n[2-9]/c.mov", ["n2/c.mov"]),
        ("[x]", ["d.mp4"]),
        ("[x]/*.mp4", ["d.mp4"]),
        ("*.avi", []),
    ],
)
def test_globs(any_night, input, names):
    any_night.upload(dict.fromkeys(["a.mp4", "n1/b.mp4", "n2/c.mov", "[x]/d.mp4"], "x"))
    assert any_night.run(any_night.uploads / input).exit_status == 0
    assert sorted(any_night.diary.names()) == names


@pytest.mark.parametrize("input", ["missing", "missing [2027]", "missing/*.mp4"])
def test_a_missing_folder_is_an_error(any_night, input):
    any_night.upload({"a.mp4": "x"})
    with pytest.raises(UsageError, match="does not exist"):
        any_night.run(any_night.uploads / input)


def test_a_missing_bucket_is_an_error(night, s3_endpoint):
    with pytest.raises(UsageError, match="no such bucket"):
        night.run("s3://no-such-bucket/uploads")
    night.upload({"a.mp4": "x"})
    night.output = Place.of("s3://no-such-bucket/out")
    with pytest.raises(UsageError, match="s3://no-such-bucket does not exist"):
        night.run()


@pytest.mark.parametrize("inside", ["", "/steady"])
def test_an_output_inside_the_input_is_not_read_back(any_night, inside):
    any_night.output = Place(any_night.uploads.url + inside)
    any_night.upload({"a.mp4": "x"})
    assert [any_night.run().counts.total() for _ in range(2)] == [1, 0]


def test_results_never_land_among_the_sources(night):
    night.upload({"videos/a": "x", "videos/a.out": "precious"})
    night.output = night.uploads
    for input in (night.uploads, night.uploads / "videos"):
        with pytest.raises(UsageError, match="another OUTPUT"):
            night.run(input)
    assert night.outputs()["a.out"] == "precious"
