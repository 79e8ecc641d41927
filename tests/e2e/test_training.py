import subprocess
import sys

import pytest

from steadyreel.cli.main import main
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.weights import load_generator
from tests.pairs import small_shards, tiny_vgg, write_pair


def steadyreel(*arguments):
    return main([str(argument) for argument in arguments])


def shards_from_videos(folder, truth):
    for seed in range(3):
        write_pair(folder / "pairs", str(seed), frames=16, seed=seed, truth=truth)
    assert steadyreel("extract", folder / "pairs", folder / "frames", "--in-process") == 0
    assert steadyreel("shard", folder / "frames", folder / "shards", "--in-process") == 0
    return folder / "shards"


def test_the_compact_recipe_trains_to_the_same_weights_from_the_same_seed(tmp_path):
    shards = shards_from_videos(tmp_path, truth=True)

    for run, seed in (("one", 0), ("again", 0), ("other", 1)):
        assert steadyreel("train", shards, tmp_path / run, "--steps", 2, "--seed", seed, "--in-process") == 0

    one, again, other = ((tmp_path / run / "generator.safetensors").read_bytes() for run in ("one", "again", "other"))
    assert one == again != other


@pytest.mark.usefixtures("shared_ray")
def test_the_paper_recipe_trains_on_ray_from_videos_alone(tmp_path, capsys):
    shards, run = shards_from_videos(tmp_path, truth=False), tmp_path / "run"
    narrow = ["--width", 2, "--history-length", 3, "--perceptual-network", tiny_vgg(tmp_path / "vgg.safetensors")]

    assert steadyreel("train", shards, run, "--in-process") == 2
    assert "use `--recipe paper`" in capsys.readouterr().err
    assert steadyreel("train", shards, run, "--recipe", "paper", "--steps", 2, "--threads", 1, *narrow) == 0

    assert "held out: itf_gain_db" in capsys.readouterr().err
    assert load_generator(run / "generator.safetensors").settings == PaperSettings(width=2, history_length=3)


def test_a_run_stops_at_its_time_limit_and_carries_on_with_neither_ray_nor_pyav(tmp_path, capsys):
    call = ["train", small_shards(tmp_path / "shards").place, str(tmp_path / "run"), "--recipe=paper", "--in-process"]
    call += ["--width=2", "--perceptual-weight=0", "--steps=3", "--run-length=2", "--time-limit-s=1e-3"]
    script = f"import sys; sys.modules.update(ray=None, av=None); from steadyreel.cli.main import main; main({call})"

    first = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "Stopped at step 2 of 3" in first.stderr
    assert steadyreel(*call) == 0
    assert "step 3/3" in capsys.readouterr().err
