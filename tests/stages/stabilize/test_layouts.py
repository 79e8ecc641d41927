"""What is not scenery stays where it is: graphics, bars and all that surrounds a picture."""

import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE
from tests.clips import scene
from tests.films import Film, captioned, shown


def grey(pictures):
    return np.array([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures], float)


def unrest(frames):
    return np.abs(np.diff(frames, axis=0)).mean()


@pytest.mark.parametrize(("edges", "options"), [("fill", {}), ("crop", {}), ("fill", {"pixel_format": "yuv420p10le"})])
def test_a_caption_stays_from_its_first_frame_to_its_last_and_leaves_no_trail(tmp_path, edges, options):
    film = Film(60)
    mask = captioned(film.frames[0])[1]
    pictures = [captioned(each)[0] if 13 <= number < 47 else each for number, each in enumerate(film.frames)]
    row, warps, outputs = shown(tmp_path, pictures, options, edges=edges)
    beside = cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0
    for number, (output, given) in enumerate(zip(outputs, grey(pictures), strict=True)):
        wrong = np.abs(output - film.true_view(number, warps[number])[0]) > 50
        assert wrong[beside].sum() < 0.03 * mask.sum()
        assert np.abs(output - given)[mask].mean() < 6 if 13 <= number < 47 else wrong[mask].mean() < 0.02
    assert mask.mean() * 34 / 60 < row["graphics"] < 2 * mask.mean() * 34 / 60


def test_a_clock_stays_whole_with_its_quickest_digits(tmp_path):
    clocks = [captioned(each, f"2027-01-04 9:15:07.{n * 37 % 100:02}", (8, 20)) for n, each in enumerate(Film().frames)]
    pictures, masks = zip(*clocks, strict=True)
    *_, outputs = shown(tmp_path, pictures)
    digits = np.array(masks) & ~np.logical_and.reduce(masks)
    assert np.abs(outputs - grey(pictures))[digits].mean() < 8


def test_a_banner_stays_with_its_body(tmp_path):
    pictures = Film().frames
    for picture in pictures:
        picture[100:128, 20:190] = 20, 30, 90
        cv2.putText(picture, "Harbour news", (30, 120), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1)
    *_, outputs = shown(tmp_path, pictures)
    assert np.abs(outputs - grey(pictures))[:, 100:128, 20:190].mean() < 3


def test_a_caption_stays_with_the_see_through_box_behind_it(tmp_path):
    pictures = Film().frames
    for picture in pictures:
        picture[102:132, 20:190] //= 3
        cv2.putText(picture, "Harbour news", (30, 122), cv2.FONT_HERSHEY_SIMPLEX, 0.75, (255, 255, 255), 2)
    *_, outputs = shown(tmp_path, pictures)
    assert np.abs(outputs - grey(pictures))[:, 103:131, 21:189].mean() < 4
    assert min(outputs[:, rows, 30:180].mean(axis=(1, 2)).min() for rows in (np.s_[96:100], np.s_[134:138])) > 100


def with_bonnet(picture):
    rows, columns = np.mgrid[:144, :256]
    return np.where((rows > 110 + ((columns - 128) / 30) ** 2)[..., None], scene(1, (256, 144), seed=5)[0], picture)


def with_face(picture, number):
    face = cv2.circle(np.zeros((144, 256), np.uint8), (128, 80), 35, 255, -1)
    sway = np.float32([[1, 0, np.sin(number / 3)], [0, 1, 0.7 * np.cos(number / 4)]])
    skin, opacity = (cv2.warpAffine(each, sway, (256, 144)) for each in (scene(1, (256, 144), seed=5)[0], face))
    return np.where(opacity[..., None] > 127, cv2.convertScaleAbs(skin, alpha=2, beta=-120), picture)


@pytest.mark.parametrize(
    "dressed",
    [lambda each, _: with_bonnet(each), with_face, lambda each, _: captioned(each, opacity=0.45)[0]],
    ids=["bonnet", "face", "see-through"],
)
def test_what_only_looks_fixed_is_scenery_and_is_stabilized(tmp_path, dressed):
    row, *_ = shown(tmp_path, [dressed(each, number) for number, each in enumerate(Film().frames)], method="generator")
    assert (row["status"], row["graphics"]) == ("stabilized", 0)


def test_graphics_can_be_left_to_move(tmp_path):
    pictures = [captioned(each)[0] for each in Film(24).frames]
    row, _, outputs = shown(tmp_path, pictures, graphics="move")
    assert row["graphics"] == 0 and unrest(outputs[:, 110:130]) > 3 * unrest(outputs[:, :100])


def in_bars(picture, colour, top, bottom, left=0, right=0):
    return cv2.copyMakeBorder(picture, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour)


def on_its_own_blur(picture):
    behind = cv2.blur(cv2.resize(picture, (416, 144)), (31, 31))
    behind[:, 80:336] = picture
    return behind


@pytest.mark.parametrize(
    ("framed", "top", "left"),
    [
        (lambda each: in_bars(each, (200, 40, 40), 0, 0, 64), 0, 64),
        (lambda each: in_bars(each, (255, 255, 255), 21, 35, 10, 50), 21, 10),
        (lambda each: captioned(in_bars(each, 0, 70, 70), at=(30, 40))[0], 70, 0),
        (lambda each: np.vstack([scene(1, (256, 60), seed=3)[0], each]), 60, 0),
        (on_its_own_blur, 0, 80),
    ],
    ids=["one red bar", "white all round", "a title in a bar", "a still photograph above", "blurred copy"],
)
def test_a_picture_is_stabilized_inside_its_own_rectangle(tmp_path, framed, top, left):
    pictures = [framed(each) for each in Film().frames]
    *_, outputs = shown(tmp_path, pictures)
    inside = np.s_[:, top : top + 144, left : left + 256]
    given, outside = grey(pictures), np.ones(outputs.shape, bool)
    outside[inside] = False
    assert np.percentile(np.abs(outputs - given)[outside], 99.5) < 12
    assert unrest(outputs[inside]) < 0.15 * unrest(given[inside])


def test_bars_that_go_away_count_only_while_they_are_there(tmp_path):
    boxed = [in_bars(each[30:-30], 0, 30, 30) for each in Film().frames]
    *_, outputs = shown(tmp_path, boxed + Film(seed=1).frames)
    assert outputs[:40, :30].mean(axis=2).max() < 3 and unrest(outputs[:40]) < 2 and unrest(outputs[40:]) < 2


def test_a_collage_is_left_as_it_is(tmp_path):
    pictures = [np.hstack(pair) for pair in zip(Film().frames, Film(seed=1).frames, strict=True)]
    row, warps, _ = shown(tmp_path, pictures)
    assert (row["status"], row["reason_code"]) == ("unchanged", "collage") and np.allclose(warps, LATTICE)
