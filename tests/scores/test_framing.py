import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE
from steadyreel.scores.framing import FramingMeter, share_of_source
from steadyreel.scores.settings import ScoreSettings
from tests.scores.films import ASPECT, SIZE, film

SOURCE = film([0])[0]
CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def shown(linear, shift=(0, 0), size=SIZE):
    """The source through a linear map from output pixels to source pixels, about the centres."""
    offset = (np.array(SIZE) - 1) / 2 + shift - linear @ (np.array(size) - 1) / 2
    return cv2.warpAffine(SOURCE, np.c_[linear, offset], size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


def framing_of(*outputs, warp=None, output_aspect=None):
    meter = FramingMeter(ScoreSettings())
    for output in outputs:
        meter.add(SOURCE, output, (ASPECT, output_aspect or ASPECT), warp)
    return meter.result()


@pytest.mark.parametrize("seed", range(12))
def test_a_crop_reads_as_its_linear_share_and_a_turn_is_no_distortion(seed):
    random = np.random.default_rng(seed)
    crop, turn = random.uniform(0.5, 0.88), random.uniform(-0.04, 0.04)
    linear = crop * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    scores = framing_of(shown(linear, random.uniform(-6, 6, 2)))
    assert scores.cropping == pytest.approx(crop, abs=0.003)
    assert scores.distortion > 0.995


def test_a_shear_is_distortion_though_its_eigenvalues_are_equal():
    linear = 0.8 * np.array([[1, 0.1], [0, 1]])
    largest, smallest = np.linalg.svd(linear, compute_uv=False)
    assert framing_of(shown(linear)).distortion == pytest.approx(smallest / largest, abs=0.003)


def test_cropping_is_the_mean_and_distortion_the_worst():
    scores = framing_of(shown(np.diag([0.9, 0.9])), shown(np.diag([0.81, 0.64])))
    assert [scores.cropping, scores.least_crop, scores.distortion] == pytest.approx([0.81, 0.72, 0.79], abs=0.004)


@pytest.mark.parametrize("planned", [0.8, 0.85, 0.3])
def test_the_score_comes_from_pixels_whatever_was_planned(planned):
    assert framing_of(shown(0.8 * np.eye(2)), warp=planned * LATTICE).cropping == pytest.approx(0.8, abs=0.003)


def test_a_black_border_is_not_view():
    assert framing_of(shown(np.eye(2), (48, 0))).cropping == pytest.approx(0.9**0.5, abs=0.003)


def test_a_view_whose_edges_nearly_lie_on_the_sources_shows_all_of_it():
    views = CORNERS + np.random.default_rng(0).normal(0, 1e-3, (2000, 4, 2))
    assert min(share_of_source(view.astype(np.float32)) for view in views) > 0.99


@pytest.mark.parametrize(
    ("view", "share"),
    [
        (2**0.5 * np.array([[0, -1], [1, 0], [0, 1], [-1, 0]]), 2 * (2**0.5 - 1)),  # an octagon
        (3 * CORNERS, 1),
        (CORNERS + 1, 0.25),
        (CORNERS + 3, 0),
    ],
)
def test_only_the_part_of_a_view_that_lies_in_the_source_counts(view, share):
    assert share_of_source(view) == pytest.approx(share, abs=1e-4)


def test_a_square_cut_out_is_cropped_but_not_distorted():
    scores = framing_of(shown(np.eye(2), size=(240, 240)), output_aspect=1)
    assert [scores.cropping, scores.distortion] == pytest.approx([240 / 360, 1], abs=0.005)


@pytest.mark.parametrize("output", [film([0], seed=1)[0], 0 * SOURCE], ids=["another video", "black"])
def test_an_output_that_does_not_match_has_no_scores(output):
    scores = framing_of(output)
    assert (scores.cropping, scores.distortion, scores.confidence) == (None, None, 0)
    assert "matched" in scores.reason
    assert framing_of(output, SOURCE).confidence == 0.5
