import json

import cv2
import numpy as np
import pytest

import steadyreel
from steadyreel.cli.main import main
from steadyreel.core.mesh import LATTICE
from tests.cameras import assert_framed, plain_take
from tests.clips import frame_times, make_clip, read_frames, scene, shaky_clip, steady_clip
from tests.films import stabilized


@pytest.fixture(scope="module")
def pictures():
    return list(plain_take(40, carrier="vehicle").unstable_frames())


@pytest.mark.parametrize("method", ["generator", "tracker"])
@pytest.mark.parametrize(("online", "most_left"), [(False, 0.1), (True, 0.35)])
def test_a_shaky_clip_comes_out_steady(tmp_path, pictures, method, online, most_left):
    clip = make_clip(tmp_path / "a.mp4", pictures)
    row, warps = stabilized(clip, method=method, online=online, edges="crop")
    assert (row["status"], row["frames"], row["method"]) == ("stabilized", 40, method)
    assert row["shake_after"] < most_left * row["shake_before"]
    assert row["ve_after"] > row["ve_before"] and row["least_crop"] > 0.845
    assert (row["weights_hash"] is None) == (method == "tracker")
    assert json.loads(row["settings"])["online"] == online
    assert frame_times(row["output"]) == pytest.approx(frame_times(clip), abs=1e-3)
    assert_framed(warps, 0.85)


@pytest.mark.parametrize("method", ["generator", "tracker"])
def test_online_warps_depend_on_no_later_frame(tmp_path, pictures, method):
    other_ending = pictures[:13] + list(plain_take(11, seed=1).unstable_frames())
    clips = [
        make_clip(tmp_path / f"{i}.mkv", each, codec="ffv1") for i, each in enumerate([pictures[:24], other_ending])
    ]
    first, second = (stabilized(clip, method=method, online=True, render="always")[1] for clip in clips)
    assert np.array_equal(first[:13], second[:13])
    assert not np.allclose(first[14:], second[14:], atol=1e-3)


@pytest.mark.parametrize("pan", [0, 1])
def test_a_steady_clip_is_copied_unless_rendering_is_asked_for(tmp_path, pan):
    clip = steady_clip(tmp_path / "a.mp4", size=(320, 180), pan=pan)
    row, warps = stabilized(clip)
    assert (row["status"], row["cropping"]) == ("unchanged", 1) and row["reason"].startswith("steady already")
    assert np.array_equal(*([frame.to_ndarray() for frame in read_frames(path)] for path in (clip, row["output"])))
    assert np.allclose(warps, LATTICE)
    assert stabilized(clip, render="always")[0]["status"] == "stabilized"


def test_one_bad_second_in_a_calm_clip_is_mended(tmp_path):
    calm = scene(1, (160, 96), shake=0.3)
    clip = make_clip(tmp_path / "a.mp4", [*calm] * 300 + list(scene(20, (160, 96), shake=0.3)))
    row, _ = stabilized(clip, method="tracker")
    assert row["shake_before"] < 0.3 and row["status"] == "stabilized"


def test_a_screen_that_scrolls_is_not_shaky(tmp_path):
    (page,) = scene(1, (320, 400))
    tops = np.cumsum([0] * 10 + [9, 20, 3, 14] + [0] * 10 + [15, 4, 22, 6] + [0] * 10)
    row, _ = stabilized(make_clip(tmp_path / "a.mp4", [page[top : top + 180].copy() for top in tops]))
    assert row["shake_before"] > 1 and row["status"] == "unchanged" and "scrolls" in row["reason"]


def test_with_no_room_to_crop_a_clip_is_copied(tmp_path):
    row, _ = stabilized(shaky_clip(tmp_path / "a.mp4"), min_crop=1)
    assert row["status"] == "unchanged" and "--min-crop" in row["reason"]


@pytest.mark.parametrize("online", [False, True])
def test_letterbox_bars_stay_still(tmp_path, pictures, online):
    boxed = [cv2.copyMakeBorder(picture, 30, 30, 0, 0, cv2.BORDER_CONSTANT) for picture in pictures]
    row, _ = stabilized(make_clip(tmp_path / "a.mp4", boxed), online=online)
    lines = np.array([frame.to_ndarray(format="gray").mean(axis=1) for frame in read_frames(row["output"])])
    assert lines[:, :29].max() < 4 and lines[:, -29:].max() < 4 and lines[:, 31:-31].min() > 20
    assert row["shake_after"] < 0.4 * row["shake_before"]


@pytest.mark.parametrize(("rotation", "region"), [(0, (0.25, 0, 1, 1)), (90, (0, 0, 1, 0.75))])
def test_an_ignored_region_does_not_count(tmp_path, pictures, rotation, region):
    mostly_shaking = [np.hstack([pictures[0][:, :80], picture[:, 80:]]) for picture in pictures[:20]]
    clip = make_clip(tmp_path / "a.mp4", mostly_shaking, rotation=rotation)
    _, warps = stabilized(clip, ignore=region, render="always")
    assert np.abs(warps - LATTICE).max() < 0.01


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_fine_detail_is_kept(tmp_path, interpolation):
    (wall,) = scene(1, (200, 130))
    wall = cv2.add(wall, cv2.GaussianBlur(np.random.default_rng(0).integers(0, 90, wall.shape, np.uint8), (0, 0), 0.8))
    large = cv2.resize(wall, None, fx=4, fy=4, interpolation=cv2.INTER_LANCZOS4)
    corners = np.random.default_rng(1).integers(70, 90, (20, 2))
    shaken = [large[y : y + 384 : 4, x : x + 640 : 4].copy() for x, y in corners]
    clip = make_clip(tmp_path / "a.mp4", shaken, codec_options={"crf": "0"})
    row, _ = stabilized(clip, method="tracker", interpolation=interpolation, crf=0, max_growth=np.inf)
    before, after = (
        np.mean([cv2.Laplacian(frame.to_ndarray(format="gray"), cv2.CV_32F).std() for frame in read_frames(path)])
        for path in (clip, row["output"])
    )
    assert 0.88 < after / before < 1.04  # a plain linear warp keeps 0.7


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--min-crop", "1.5"], "--min-crop"),
        (["--weights", "nowhere.safetensors"], "no weights file"),
        (["--weights", __file__], "weights"),
        (["--ignore", "0.5", "0", "0.2", "1"], "--ignore"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, capsys, flags, complaint):
    try:
        status = main(["stabilize", str(shaky_clip(tmp_path / "a.mp4", 3)), str(tmp_path / "out"), *flags])
    except SystemExit as exit:
        status = exit.code
    assert status == 2 and complaint in capsys.readouterr().err


@pytest.mark.parametrize("setting", [{"min_corp": 0.9}, {"method": "magic"}])
def test_python_callers_are_checked_too(tmp_path, setting):
    with pytest.raises(steadyreel.UsageError, match=next(iter(setting))):
        steadyreel.stabilize(tmp_path, tmp_path / "out", **setting)
