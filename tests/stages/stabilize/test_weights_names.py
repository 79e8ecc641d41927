import shutil

import numpy as np
import pytest

from steadyreel import Stabilizer
from steadyreel.errors import UsageError
from steadyreel.model.catalog import shipped_weights
from steadyreel.stages.stabilize.profile import Profile, Weights
from steadyreel.stages.stabilize.settings import ProcessingSettings, StabilizeSettings
from tests.cameras import motion_from, plain_take, share_left


def fingerprint(weights):
    return Profile.of(StabilizeSettings(processing=ProcessingSettings(weights=weights))).fingerprint


def test_compact_is_the_default_and_a_name_is_as_good_as_its_file():
    assert fingerprint("compact") == fingerprint(None) != fingerprint("paper")
    assert fingerprint("paper") == fingerprint(str(shipped_weights("paper")))


def test_a_file_named_paper_comes_first_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").mkdir()
    assert Weights.find("paper").load("cpu").recipe == "paper"

    (tmp_path / "paper").rmdir()
    shutil.copy(shipped_weights("compact"), "paper")
    assert [Weights.find(name).load("cpu").recipe for name in ("paper", "./paper")] == ["compact"] * 2


def test_a_misspelt_name_is_told_the_choices():
    with pytest.raises(UsageError, match="`compact`, `paper` or a file"):
        Weights.find("papr")


def test_the_live_stabilizer_steadies_with_the_papers_weights():
    take, stabilizer, warps = plain_take(20, seed=3), Stabilizer(weights="paper"), []

    for frame in take.unstable_frames():
        stabilizer(frame)
        warps.append(stabilizer.last_warp)

    assert share_left(motion_from(take.true_flow()), np.arange(20) / 30, np.array(warps)) < 0.6
