import numpy as np

from steadyreel.cli.main import main
from tests.clips import read_frames, steady_clip

SMALL = ["--pair-frames", "5", "--diagonal", "160", "--in-process"]


def test_steady_clips_become_pairs_in_deepstabs_layout(tmp_path):
    (tmp_path / "steady").mkdir()
    steady_clip(tmp_path / "steady/wall.mp4", count=7)
    (tmp_path / "steady/broken.mp4").write_text("not a video")
    assert main(["synthesize", f"{tmp_path}/steady", f"{tmp_path}/pairs", "--pairs-per-clip", "3", *SMALL]) == 0
    for side in ("stable", "unstable"):
        videos = sorted((tmp_path / "pairs" / side).iterdir())
        assert [video.name for video in videos] == [f"wall.mp4--00{number}.mp4" for number in range(3)]
        assert [len(read_frames(video)) for video in videos] == [5, 5, 5]
    truth = np.load(tmp_path / "pairs/truth/wall.mp4--002.npz")
    assert (truth["version"], truth["transforms"].shape, truth["flow"].shape) == (1, (5, 3, 3), (5, 9, 9, 2))


def test_without_clips_the_scenes_are_procedural_and_seeded(tmp_path):
    for name, seed in (("a", "0"), ("b", "0"), ("c", "1")):
        assert main(["synthesize", str(tmp_path / name), "--procedural", "2", "--seed", seed, *SMALL]) == 0
    a, b, c = ((tmp_path / name / "unstable/scene-00001.mp4").read_bytes() for name in "abc")
    assert a == b != c


def test_a_missing_folder_is_an_error(tmp_path, capsys):
    assert main(["synthesize", f"{tmp_path}/nowhere", f"{tmp_path}/pairs"]) == 2
    assert "nowhere does not exist" in capsys.readouterr().err
