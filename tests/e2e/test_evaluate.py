import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

from steadyreel.cli.main import main
from steadyreel.store.metrics.sql import ask_metrics
from steadyreel.store.places import Place
from tests.clips import make_clip
from tests.scores.films import film, hand_shake, true_shake

PATH = hand_shake(np.arange(20) / 30)
SIZE = (320, 180)


def clip(path, frames, **options):
    return make_clip(path, [np.dstack([frame] * 3) for frame in frames], rate=30, **options)


def through(linear, frames, size=SIZE):
    matrix = np.c_[linear, (np.array(SIZE) - 1) / 2 - linear @ (np.array(size) - 1) / 2]
    return [cv2.warpAffine(frame, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP) for frame in frames]


def evaluate(videos, output, *flags):
    return main(["evaluate", str(videos), str(output), "--in-process", *map(str, flags)])


def rows_in(output):
    return sorted(pq.read_table(output / "metrics").to_pylist(), key=lambda row: row["source"])


def test_a_known_crop_and_shear_are_read_from_rendered_video_of_another_size_and_container(tmp_path):
    frames, shear = film(PATH, SIZE), np.array([[1, 0.1], [0, 1]])
    clip(tmp_path / "in/crop.MOV", frames), clip(tmp_path / "in/shear.mp4", frames)
    clip(tmp_path / "theirs/crop.mkv", through(0.4 * np.eye(2), frames, (640, 360)))
    clip(tmp_path / "theirs/shear.mp4.mp4", through(0.8 * shear, frames))
    assert evaluate(tmp_path / "theirs", tmp_path / "out", "--originals", tmp_path / "in") == 0
    cropped, sheared = rows_in(tmp_path / "out")
    assert [cropped["cropping"], cropped["distortion"]] == pytest.approx([0.8, 1], abs=0.01)
    assert [sheared["cropping"], sheared["distortion"]] == pytest.approx([0.8, 1 / np.linalg.cond(shear)], abs=0.01)
    assert cropped["shake_before"] == pytest.approx(true_shake(PATH), rel=0.03)
    assert cropped["shake_after"] == pytest.approx(true_shake(PATH) / 0.8, rel=0.03)
    assert (cropped["status"], cropped["label"], cropped["frames"], cropped["width"]) == ("scored", "theirs", 20, 640)


def test_a_stabilizer_that_turned_the_pixels_upright_is_not_blamed_for_it(tmp_path):
    frames = film(PATH, SIZE)
    original = clip(tmp_path / "phone.mov", frames, rotation=90)
    turned = clip(tmp_path / "result.mp4", [np.rot90(frame) for frame in frames])
    assert evaluate(turned, tmp_path / "out", "--originals", original) == 0
    [row] = rows_in(tmp_path / "out")
    assert [row["cropping"], row["distortion"]] == pytest.approx([1, 1], abs=0.01)


def test_alone_a_video_fills_the_after_columns_and_a_broken_one_is_rejected(tmp_path):
    clip(tmp_path / "in/a.mp4", film(PATH, SIZE))
    clip(tmp_path / "in/black.mp4", [np.zeros((64, 96), np.uint8)] * 5)
    (tmp_path / "in/broken.mp4").write_text("hello")
    for _ in range(2):  # the second run has nothing to do
        assert evaluate(tmp_path / "in", tmp_path / "out", "--label", "raw") == 0
    shaky, black, broken = rows_in(tmp_path / "out")
    assert shaky["shake_after"] == pytest.approx(true_shake(PATH), rel=0.03)
    assert shaky["shake_before"] is shaky["cropping"] is black["ve_after"] is None
    assert black["reason"] == dict(black["unmeasured"])["ve_after"] == "too little detail could be tracked"
    assert (broken["status"], broken["label"]) == ("rejected", "raw")


def test_trouble_with_the_originals_is_named(tmp_path, capsys):
    clip(tmp_path / "theirs/a.mp4", film(PATH[:3], SIZE)), clip(tmp_path / "theirs/b.mp4", film(PATH[:3], SIZE))
    (tmp_path / "in").mkdir()
    assert evaluate(tmp_path / "theirs", tmp_path / "out", "--originals", tmp_path / "in") == 2
    assert "no video pairs" in capsys.readouterr().err
    (tmp_path / "in/a.mp4").write_text("hello")
    assert evaluate(tmp_path / "theirs", tmp_path / "out", "--originals", tmp_path / "in") == 0
    a, b = rows_in(tmp_path / "out")
    assert a["status"] == "rejected" and a["reason"].startswith("its original cannot be read")
    assert (b["status"], b["reason"], b["cropping"]) == ("scored", "no original has its name", None)


def test_two_stabilizers_of_nus_on_s3_share_one_table_through_the_actor_pool(tmp_path, bucket, shared_ray):
    root = Place.of(bucket)
    for name, share in (("nus/Running/0.avi", 1), ("nus/Running/0stb.avi", 0), ("lazy/Running/0.mp4", 1)):
        (root / name).publish(clip(tmp_path / name, film(3 * share * PATH, SIZE), muxer="matroska"))
    assert main(["evaluate", f"{bucket}/nus", f"{bucket}/out", "--label", "Liu"]) == 0
    assert main(["evaluate", f"{bucket}/lazy", f"{bucket}/out", "--originals", f"{bucket}/nus"]) == 0
    sql = "SELECT label, category, ve_after - ve_before FROM videos ORDER BY 3"
    assert ask_metrics(root / "out", lambda metrics: metrics.execute(sql).fetchall()) == [
        ("lazy", "Running", pytest.approx(0, abs=0.02)),
        ("Liu", "Running", pytest.approx(0.9, abs=0.1)),
    ]
