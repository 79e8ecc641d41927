import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE, warps_of
from steadyreel.core.synthetic.take import Take
from steadyreel.core.warp import warped
from tests.cameras import plain_take


def difference(a, b):
    return cv2.absdiff(a, b)[30:-30, 30:-30].mean()


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_is_what_the_frames_show(seed):
    take = plain_take(6, seed, shake_size=0.04)
    stable, unstable = list(take.stable_frames()), list(take.unstable_frames())
    assert difference(warped(unstable[5], LATTICE + take.true_flow()[5]), unstable[4]) < 1.5
    straightened = warped(unstable[5], warps_of(take.true_transforms())[5])
    assert difference(straightened, stable[5]) < 0.5 * difference(unstable[5], stable[5])


@pytest.mark.parametrize("seed", range(12))
def test_a_seed_always_gives_the_same_take(seed):
    first, second = (list(Take.random(np.random.default_rng(seed), (128, 72), 3).unstable_frames()) for _ in range(2))
    assert np.array_equal(first, second) and first[0].shape == (72, 128, 3)
