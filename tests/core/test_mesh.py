import numpy as np
import pytest

from steadyreel.core.crop import confine, crop_of
from steadyreel.core.mesh import LATTICE, mode_fitter, motion_modes, sample, unwarp, warps_of
from tests.cameras import assert_framed


def random_warps(seed, count=20, size=0.05):
    rng = np.random.default_rng(seed)
    whole = np.tensordot(rng.normal(0, size, (count, 12)) * ([1] * 4 + [0.2] * 8), motion_modes(1.5), 1)
    return 0.9 * LATTICE + whole + rng.normal(0, 0.002, (count, *LATTICE.shape))


@pytest.mark.parametrize("seed", range(5))
def test_an_affine_warp_is_exact_between_and_beyond_its_vertices(seed):
    rng = np.random.default_rng(seed)
    transform = np.eye(3) + np.vstack([rng.normal(0, 0.1, (2, 3)), [0, 0, 0]])
    points = rng.uniform(-1.5, 1.5, (1, 50, 2))
    assert sample(warps_of(transform[None]), points) == pytest.approx(points @ transform[:2, :2].T + transform[:2, 2])


@pytest.mark.parametrize("seed", range(5))
def test_unwarp_undoes_a_warp(seed):
    warps, points = random_warps(seed), np.random.default_rng(seed).uniform(-1, 1, (20, 30, 2))
    assert unwarp(warps, sample(warps, points)) == pytest.approx(points, abs=1e-4)


@pytest.mark.parametrize("aspect", [9 / 16, 1, 2.39])
def test_the_fitter_recovers_the_modes(aspect):
    amounts = np.random.default_rng(0).normal(size=12)
    assert mode_fitter(aspect, 12) @ np.tensordot(amounts, motion_modes(aspect), 1).ravel() == pytest.approx(amounts)


def test_a_crop_reads_as_its_linear_share():
    assert crop_of(np.stack([0.8 * LATTICE + 0.05, LATTICE])) == pytest.approx([0.8, 1])


@pytest.mark.parametrize("min_crop", [0.5, 0.85, 0.99, 1.0])
@pytest.mark.parametrize("seed", range(5))
def test_any_warp_can_be_confined(seed, min_crop):
    assert_framed(confine(random_warps(seed, size=0.15), min_crop), min_crop)


def test_a_warp_that_fits_is_left_alone():
    warps = random_warps(0, size=0.005)
    assert confine(warps, 0.85) == pytest.approx(warps)
