import numpy as np
import pytest

from benchmarks.paper_ablations import Ablations, largest_common_crop
from steadyreel.stages.train.settings import WorkerSettings
from tests.clips import shaky_clip
from tests.pairs import small_shards, tiny_plan


def test_the_common_crop_is_the_largest_without_a_border():
    transforms = np.tile(np.eye(3), (3, 1, 1))
    transforms[:, 0, 2] = 0, 0.3, -0.1

    crop = largest_common_crop(transforms)

    assert (crop[0, 0], crop[0, 2]) == pytest.approx((0.8, -0.1))


def test_a_row_is_trained_rendered_and_scored(tmp_path, capsys):
    (tmp_path / "videos").mkdir()
    for name in ("1.mp4", "1stb.mp4"):
        shaky_clip(tmp_path / "videos" / name, count=40, size=(240, 136))
    plan, here = tiny_plan(1), WorkerSettings(in_process=True, quiet=True)
    places = small_shards(tmp_path / "shards").place, tmp_path / "videos", tmp_path / "runs"

    Ablations(*places, ("without-stn2",), plan.network, plan.training, cluster=here).print_tables()

    (row,) = (line.split(" | ") for line in capsys.readouterr().out.splitlines() if "without-stn2" in line)
    assert [float(score) for score in row[1:3]] == pytest.approx([1, 1], abs=0.02)
    assert row[5] == "1 of 1 |"
