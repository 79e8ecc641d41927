from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.motion import Motion
from steadyreel.core.path.online import OnlinePath
from steadyreel.core.synthetic.flaws import Flaws
from steadyreel.core.synthetic.subjects import random_subjects
from steadyreel.core.thumbnail import square
from steadyreel.model.compact.recipe import CompactRecipe, augmented, runs_of
from steadyreel.model.compact.settings import SHIPPED_WEIGHTS, CompactSettings, CompactTraining
from steadyreel.model.data.batch import Batch, Frames
from steadyreel.model.weights import load_generator
from tests.cameras import ASPECT, assert_framed, filmed_motion, grey, plain_take, share_left


@pytest.fixture(scope="module")
def generator():
    return load_generator(SHIPPED_WEIGHTS)


def squares_of(take):
    return np.stack([square(each) for each in grey(take.unstable_frames())])


def measured(generator, squares, batch=8):
    estimator, times_s = generator.start_video(Framing(ASPECT)), np.arange(len(squares)) / 30
    starts = range(0, len(squares), batch)
    return Motion.joined([estimator.measure(squares[i : i + batch], times_s[i : i + batch]) for i in starts])


def error_px(generator, take):
    """The median error of the whole picture's shift, in pixels of the square."""
    residual = (measured(generator, squares_of(take)).flow - take.true_flow())[1:].mean(axis=(1, 2))
    return np.median(np.linalg.norm(residual, axis=1)) * 128


def test_the_shipped_weights_are_small():
    assert SHIPPED_WEIGHTS.stat().st_size < 5e6


@pytest.mark.parametrize(("shake_size", "most_px"), [(0.003, 0.05), (0.08, 0.3)])
@pytest.mark.parametrize("seed", range(2))
def test_motion_is_measured_to_a_fraction_of_a_pixel(generator, seed, shake_size, most_px):
    assert error_px(generator, plain_take(10, seed, (448, 252), shake_size, "vehicle")) < most_px


def test_it_measures_a_window_that_slides_over_a_picture(generator):
    """The other tests film with the camera that the weights were trained on. This one only slices an array."""
    picture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8), (0, 0), 1.5)
    corners = np.array([(20, 20), (23, 20), (23, 15), (10, 31)])
    flow = measured(generator, np.stack([picture[y : y + 256, x : x + 256] for x, y in corners])).flow
    scenery_px = -np.diff(corners, axis=0)[:, None, None]
    assert np.abs(flow[1:] * 128 - scenery_px).max() < 0.2


def watermark():
    letters = np.zeros((252, 448), np.uint8)
    for row in range(30, 252, 60):
        cv2.putText(letters, "preview only  " * 3, (-row, row), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    return np.full((252, 448, 3), 255, np.uint8), letters * np.float32(0.8 / 255)


@pytest.mark.parametrize(
    "flaws", [Flaws(noise=18), Flaws(gain=0.3, flicker=0.5), Flaws(defocus_px=3), Flaws(overlay=watermark())]
)
def test_bad_pictures_do_not_throw_it(generator, flaws):
    assert error_px(generator, replace(plain_take(10, 1, (448, 252), carrier="vehicle"), flaws=flaws)) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_a_moving_subject_is_not_camera_motion(generator, seed):
    subjects = random_subjects(np.random.default_rng(seed), ASPECT, 10, fps=6)  # a crawl would pass for parallax
    assert error_px(generator, replace(plain_take(10, 1, (448, 252), carrier="tripod"), subjects=subjects)) < 0.15


def test_a_lasting_double_exposure_is_followed_by_its_stronger_image(generator):
    take = plain_take(32, 1, (448, 252), carrier="vehicle")
    ghosted = measured(generator, squares_of(replace(take, flaws=Flaws(ghost=0.4, ghost_lag=2)))).flow
    truth = take.true_flow()
    average = 0.6 * truth + 0.4 * np.roll(truth, 2, axis=0)
    assert np.abs(ghosted - truth)[8:].mean() < 0.6 * np.abs(average - truth)[8:].mean()


def test_a_cut_is_found_and_a_blank_frame_has_no_motion(generator):
    first, second = (squares_of(plain_take(5, seed)) for seed in (0, 1))
    assert np.flatnonzero(measured(generator, np.concatenate([first, second])).cut).tolist() == [0, 5]
    assert np.abs(measured(generator, np.zeros_like(first)).flow).max() < 1e-6


def test_batches_do_not_matter(generator):
    squares = squares_of(plain_take(20))
    assert measured(generator, squares, 1).flow == pytest.approx(measured(generator, squares, 7).flow, abs=1e-5)


@pytest.mark.parametrize("pan", [0, 0.4])
def test_the_learned_steering_beats_a_spring(generator, pan):
    shares = []
    for seed in range(3):
        motion, times_s = filmed_motion(120, seed, size=0.03, pan=pan)
        warps = [
            path.steer(motion, times_s)
            for path in (generator.start_video(Framing(ASPECT)), OnlinePath(Framing(ASPECT)))
        ]
        assert_framed(warps[0], 0.85)
        shares.append([share_left(motion, times_s, each) for each in warps])
    learned, spring = np.mean(shares, axis=0)
    assert learned < spring


def batch_of(takes):
    pixels = torch.from_numpy(np.stack([squares_of(take) for take in takes]))[:, :, None]
    flow = torch.from_numpy(np.stack([take.true_flow() for take in takes])).float()
    run, older = (Frames(pixels[:, part], None, None, None, flow[:, part]) for part in (np.s_[1:], np.s_[:1]))
    return Batch({"run": run, "older": older}, torch.full((len(takes),), ASPECT))


def test_augmented_runs_keep_their_truth(generator):
    torch.manual_seed(0)
    pixels, flows_px, _ = augmented(*runs_of(batch_of([plain_take(4, 1, carrier="vehicle")] * 12)))
    for run, flow_px in zip(pixels, flows_px, strict=True):
        found = measured(generator, run[:, 0].numpy()).flow[2:] * 128
        assert np.abs(found - flow_px.permute(0, 2, 3, 1).numpy()).mean() < 0.15


def test_training_lowers_the_error_and_reaches_every_part():
    torch.manual_seed(0)
    recipe = CompactRecipe(CompactSettings(8, 8), CompactTraining(steps=1000, batch_size=2, learning_rate=0.03))
    before = {name: each.clone() for name, each in recipe.named_parameters()}
    batch = batch_of([replace(plain_take(4, seed), flaws=Flaws(noise=10)) for seed in range(2)])
    losses = [float(next(recipe.learn(batch, step)).losses["flow"]) for step in range(25)]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    unmoved = [name for name, each in recipe.named_parameters() if torch.equal(each, before[name])]
    assert all(name.endswith("standing.bias") for name in unmoved)  # a softmax ignores those
