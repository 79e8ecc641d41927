import numpy as np
import pytest

from steadyreel.cli.main import main
from steadyreel.stages.compare import compare
from tests.clips import frame_times, make_clip, read_frames, scene


def greys(levels, size=(96, 64)):
    return [np.full((size[1], size[0], 3), level, np.uint8) for level in levels]


def levels_in(path):
    pictures = np.array([frame.to_ndarray(format="rgb24") for frame in read_frames(path)])
    return pictures[:, -8, 8, 0], pictures[:, -8, -8, 0]


def test_the_source_is_on_the_left_at_the_same_height_and_times(tmp_path):
    times_s = [0, 0.04, 0.2, 0.24]
    source = make_clip(tmp_path / "a.mp4", greys([10, 20, 30, 40]), times_s=times_s)
    stabilized = make_clip(tmp_path / "b.mkv", greys([110, 120, 130, 140], (192, 128)), times_s=times_s)
    out = compare(source, stabilized, tmp_path / "out.mp4").url
    np.testing.assert_allclose(levels_in(out), [[10, 20, 30, 40], [110, 120, 130, 140]], atol=4)
    assert frame_times(out) == pytest.approx(times_s, abs=1e-3)
    assert (read_frames(out)[0].width, read_frames(out)[0].height) == (192, 64)


def test_a_copy_at_half_the_frame_rate_stays_in_step(tmp_path):
    source = make_clip(tmp_path / "a.mp4", greys(range(20, 220, 20)), rate=50)
    stabilized = make_clip(tmp_path / "b.mp4", greys(range(20, 220, 40)), rate=25)
    np.testing.assert_allclose(*levels_in(compare(source, stabilized, tmp_path / "out.mp4").url), atol=4)


def test_both_are_shown_upright(tmp_path):
    source = make_clip(tmp_path / "a.mp4", scene(3), rotation=90)
    stabilized = make_clip(tmp_path / "b.mp4", [np.rot90(picture).copy() for picture in scene(3)])
    picture = read_frames(compare(source, stabilized, tmp_path / "out.mp4").url)[0].to_ndarray(format="gray")
    assert picture.shape == (96, 128)
    assert np.abs(picture[20:, :64].astype(int) - picture[20:, 64:]).mean() < 5


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a.mp4", "b.mp4", "b.mp4", "--overwrite"], 2, "one of the two videos"),
        (["a.mp4", "b.mp4", "text.mp4"], 2, "--overwrite"),
        (["a.mp4", "missing.mp4", "out.mp4"], 2, "missing.mp4 is not a file"),
        (["a.mp4", "text.mp4", "out.mp4"], 1, "text.mp4: "),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, monkeypatch, capsys, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    make_clip("a.mp4"), make_clip("b.mp4"), (tmp_path / "text.mp4").write_text("hello")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["compare", *arguments]) == status
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
