import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE, pixel_centres, sample
from steadyreel.core.thumbnail import square, thumbnail
from steadyreel.core.warp import sharpened, warp_planes, warped


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(301, 533), (541, 963), (720, 1280, 3)])
def test_the_lattice_changes_nothing(shape, depth, interpolation):
    picture = np.random.default_rng(0).integers(0, 256, shape).astype(depth)
    assert np.array_equal(warped(picture, LATTICE, interpolation), picture)


@pytest.mark.parametrize("offset_px", [(0.0, 0.0), (-0.25, 0.0), (-0.25, -0.25)])
@pytest.mark.parametrize(("width", "height", "most_px"), [(640, 362, 0.02), (963, 541, 0.1), (540, 960, 0.1)])
@pytest.mark.parametrize("seed", range(3))
def test_each_sample_comes_from_where_the_mesh_says(seed, width, height, most_px, offset_px):
    xs, ys = pixel_centres(width) + 2 * offset_px[0] / width, pixel_centres(height) + 2 * offset_px[1] / height
    places = np.stack(np.meshgrid(xs, ys)).astype(np.float32)
    warp = 0.8 * LATTICE + np.random.default_rng(seed).normal(0, 0.005 / 3**seed, LATTICE.shape)
    seen = np.empty_like(places)
    warp_planes(list(places), warp, list(seen), offset_px=offset_px)
    wanted = sample(warp[None], np.moveaxis(places, 0, -1)[None])[0]
    assert np.abs((np.moveaxis(seen, 0, -1) - wanted) * (width / 2, height / 2)).max() < most_px


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize(("depth", "peak"), [(np.uint8, 255), (np.uint16, 1023)])
@pytest.mark.parametrize("shape", [(181, 321), (541, 963)])
def test_two_planes_cut_from_larger_ones_are_warped_as_each_is_alone(shape, depth, peak, interpolation):
    random, pane = np.random.default_rng(0), np.s_[:, 3:-2, 5:-7]
    planes, outputs = random.integers(1, peak, (2, *shape)).astype(depth), np.zeros((2, *shape), depth)
    warp, wanted = 0.9 * LATTICE + random.normal(0, 0.003, LATTICE.shape), outputs.astype(int)
    warp_planes(list(planes[pane]), warp, list(outputs[pane]), interpolation)
    wanted[pane] = [warped(plane, warp, interpolation) for plane in planes[pane]]
    assert np.abs(outputs - wanted).max() <= 1


def test_ten_bits_are_sharpened_as_floats_are_and_never_wrap_below_black():
    picture = np.random.default_rng(0).choice([0, 1023], (40, 60)).astype(np.uint16)[:, :50]
    exact = sharpened(picture.astype(np.float32), 0.9 * LATTICE)
    assert exact.min() < -50 and np.abs(sharpened(picture, 0.9 * LATTICE) - exact.clip(0)).max() <= 1


def test_thumbnails_keep_the_shape_and_the_levels():
    small = thumbnail(np.full((2160, 3840), 800, np.uint16), bit_depth=10)
    assert (small.shape, small.dtype, set(small.ravel())) == ((270, 480), np.uint8, {200})
    assert square(small).shape == (256, 256)


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("shift_px", [0.2, 0.5, 0.75])
def test_a_fraction_of_a_pixel_moves_the_picture_by_just_that(shift_px, interpolation):
    ramp = np.tile(np.arange(64, dtype=np.float32), (8, 1))
    moved = warped(ramp, LATTICE + np.array([shift_px / 32, 0]), interpolation)
    assert (moved - ramp)[:, 4:-4] == pytest.approx(shift_px, abs=0.005)
