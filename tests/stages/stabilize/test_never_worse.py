"""Only the camera's own motion is taken out."""

import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE
from tests.clips import scene
from tests.films import Film, captioned, shown

SIZE = 256, 144


def with_subject(picture, number, width, seed):
    """Far more detailed than the wall behind it, and swaying."""
    subject = cv2.convertScaleAbs(scene(1, (width, 125), seed=seed + 9)[0], alpha=3, beta=-250)
    place = np.float32([[1, 0, (256 - width) / 2 + 12 * np.sin(number / 2)], [0, 1, 22 + 3 * np.sin(number / 1.3)]])
    return cv2.warpAffine(subject, place, SIZE, picture // 4 + 100, borderMode=cv2.BORDER_TRANSPARENT)


@pytest.mark.parametrize(
    ("seed", "width", "method"), [(0, 110, "generator"), (1, 150, "tracker"), (2, 180, "generator")]
)
def test_a_tripod_shot_of_a_large_subject_stays_as_it_is(tmp_path, seed, width, method):
    pictures = [
        with_subject(each, number, width, seed) for number, each in enumerate(Film(30, shake_px=0, seed=seed).frames)
    ]
    row, *_ = shown(tmp_path, pictures, method=method)
    assert (row["status"], row["reason_code"]) == ("unchanged", "steady") and row["shake_before"] < 0.1
    _, warps, _ = shown(tmp_path, pictures, method=method, render="always")
    assert np.abs(np.diff(warps, axis=0)).max() < 0.002


@pytest.mark.parametrize(("line_px", "most_left"), [(48, 0.04), (30, 0.15)])
def test_a_watermark_all_over_the_picture_is_no_still_camera(tmp_path, line_px, most_left):
    film, pictures = Film(), []
    for picture in film.frames:
        for top in range(15, 144, line_px):
            picture = captioned(picture, "SAMPLE SAMPLE SAMPLE", (5, top), opacity=0.3)[0]
        pictures.append(picture)
    row, warps, _ = shown(tmp_path, pictures, method="generator")
    left = warps.mean(axis=(1, 2)) * SIZE / 2 - film.poses[:, :2]
    assert (
        row["status"] == "stabilized"
        and np.diff(left, 2, axis=0).std() < most_left * np.diff(film.poses[:, :2], 2, axis=0).std()
    )


def test_ignored_regions_count_for_neither_the_scores_nor_the_verdict(tmp_path):
    still = Film(1, shake_px=0, seed=1).frames[0]
    pictures = [np.hstack([each[:, :100], still[:, 100:156], each[:, 156:]]) for each in Film(20).frames]
    row, warps, _ = shown(tmp_path, pictures, ignore=[(0, 0, 0.4, 1), (0.6, 0, 1, 1)])
    assert row["status"] == "unchanged" and row["shake_before"] < 0.2 and np.allclose(warps, LATTICE)
    assert shown(tmp_path, pictures, ignore=(0.38, 0, 0.62, 1))[0]["shake_before"] > 5
