"""Filled edges show the true scenery, and where no neighbour can, nothing is invented."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

import steadyreel
from steadyreel.core.crop import crop_of
from steadyreel.core.mesh import LATTICE, mode_fitter
from tests.clips import scene
from tests.films import Film, shown

TEN_BIT = {"pixel_format": "yuv420p10le"}
TURNED = {"rotation": 90, "picture_settings": {"sample_aspect_ratio": Fraction(4, 3)}}


def fill_errors(film, warps, outputs):
    """How far each filled pixel is from the true scenery."""
    views = (film.true_view(number, warp) for number, warp in enumerate(warps))
    return np.concatenate(
        [np.abs(output - true)[beyond] for output, (true, beyond) in zip(outputs, views, strict=True)]
    )


@pytest.mark.parametrize(("seed", "options"), [(0, {}), (1, TEN_BIT), (2, TURNED)])
def test_the_whole_view_is_kept_and_filled_with_the_true_scenery(tmp_path, seed, options):
    film = Film(seed=seed)
    row, warps, outputs = shown(tmp_path, film.frames, options)
    errors = fill_errors(film, warps, outputs)
    assert crop_of(warps).mean() > 0.97 and row["shake_after"] < 0.1 * row["shake_before"]
    assert errors.mean() < 3 and np.mean(errors > 20) < 0.005
    assert row["filled"] == pytest.approx(len(errors) / outputs.size, abs=0.002) and row["filled"] > 0.015
    assert row["cropping"] == pytest.approx(crop_of(warps.clip(-1, 1))[::15].mean(), abs=0.01)


def test_the_exposure_of_each_neighbour_is_matched(tmp_path):
    film = Film()
    gains = np.random.default_rng(0).uniform(0.7, 1, len(film.wide))
    film.wide = [cv2.convertScaleAbs(picture, alpha=gain) for picture, gain in zip(film.wide, gains, strict=True)]
    row, warps, outputs = shown(tmp_path, film.frames)
    assert row["filled"] > 0.015 and fill_errors(film, warps, outputs).mean() < 3


def test_an_edge_that_something_keeps_crossing_is_not_filled(tmp_path):
    film = Film()
    for number, picture in enumerate(film.wide):
        picture[:, :75] = cv2.convertScaleAbs(scene(1, (75, len(picture)), seed=number)[0], alpha=3, beta=-250)
    row, warps, _ = shown(tmp_path, film.frames)
    assert warps[..., 0].min() > -1.02 and row["shake_after"] < 0.2 * row["shake_before"]


def test_nothing_is_taken_from_across_a_cut(tmp_path):
    film, other = Film(20), Film(20, seed=1)
    film.wide += other.wide
    _, warps, outputs = shown(tmp_path, film.frames)
    assert np.mean(fill_errors(film, warps, outputs) > 20) < 0.01


def test_a_smaller_output_is_filled_too(tmp_path):
    film = Film(24)
    _, warps, outputs = shown(tmp_path, film.frames, max_height=72)
    views = [cv2.resize(film.true_view(*each)[0], (128, 72), interpolation=cv2.INTER_AREA) for each in enumerate(warps)]
    assert np.abs(outputs - views).mean() < 3 and np.abs(warps).max() > 1.03


def test_the_live_stabilizer_fills_from_the_frames_before():
    film, stabilizer, buffer = (
        Film(60, shake_px=5),
        steadyreel.Stabilizer(method="tracker"),
        np.empty((144, 256, 3), np.uint8),
    )
    outputs, warps = [], []
    for frame in film.frames:
        buffer[:] = frame  # as a camera's driver reuses it
        outputs.append(cv2.cvtColor(stabilizer(buffer), cv2.COLOR_RGB2GRAY))
        warps.append(stabilizer.last_warp)
    errors = fill_errors(film, warps, outputs)
    assert len(errors) > 0.001 * np.size(outputs) and errors.mean() < 4 and crop_of(np.array(warps)).mean() > 0.89


@pytest.mark.parametrize("edges", ["fill", "crop"])
def test_a_tripod_that_is_knocked_once_gets_no_zoom_or_roll_of_ours(tmp_path, edges):
    knock = Film(12, shake_px=6).frames
    calm = Film(1, shake_px=0).frames
    row, warps, _ = shown(tmp_path, calm * 130 + knock + calm * 60, edges=edges, render="always")
    *_, roll, zoom = ((warps - LATTICE).reshape(len(warps), -1) @ mode_fitter(16 / 9, 4).T).T
    assert np.ptp(zoom) < 0.003 and np.abs(np.degrees(roll[-30:])).max() < 0.3
    assert edges == "crop" or row["shake_after"] < 0.4 * row["shake_before"]
