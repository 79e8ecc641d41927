import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE, warps_of
from steadyreel.core.motion import Motion
from steadyreel.model.contract import Generator
from steadyreel.model.training.validation import validate
from tests.pairs import pair_table, shaken, shards_of


class Oracle(Generator):
    """Knows the truth of the pairs here, and takes out a share of it."""

    sees_colour = False

    def __init__(self, share):
        super().__init__()
        self.videos = 0
        *_, transforms, flow = shaken(40)
        self.warps, self.flow = 0.85 * LATTICE + share * (warps_of(transforms) - LATTICE), share * flow

    def start_video(self, framing):
        self.videos += 1
        return self

    def measure(self, squares, times_s):
        frames = np.rint(times_s * 30).astype(int)
        return Motion(self.flow[frames], np.ones(len(frames)), frames == 0)

    def steer(self, motion, times_s):
        return self.warps[np.rint(times_s * 30).astype(int)]


def test_scores_tell_a_perfect_generator_from_an_idle_one(tmp_path):
    shards = shards_of(tmp_path, [], [pair_table("held", 40)])

    perfect, idle = (validate(Oracle(share), shards, frames=100) for share in (1, 0))

    assert [perfect["flow_error_px"], perfect["shake_after"], idle["itf_gain_db"]] == pytest.approx([0, 0, 0], abs=0.01)
    assert idle["shake_after"] == pytest.approx(idle["shake_before"] / 0.85)
    assert perfect["itf_gain_db"] > 10


def test_without_truth_it_scores_the_pictures_of_as_many_whole_videos_as_asked(tmp_path):
    shards, oracle = shards_of(tmp_path, [], [pair_table(name, 10, truth=False) for name in "abc"]), Oracle(0)

    assert set(validate(oracle, shards, frames=11)) == {"itf_gain_db", "itf_gain_stable_db"}
    assert oracle.videos == 2
