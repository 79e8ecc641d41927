import numpy as np
import pyarrow.parquet as pq

import steadyreel
from steadyreel.store.metrics_motion import read_motion
from tests.clips import shaky_clip


def test_warps_depend_neither_on_the_workers_nor_on_the_video_before(tmp_path, local_host):
    uploads = tmp_path / "uploads"
    (uploads / "day 1").mkdir(parents=True)
    names = ["a.mp4", "a.MOV", "day 1/b.mp4"]
    for seed, name in enumerate(names):
        shaky_clip(uploads / name, 20 + seed, seed=seed)
    (uploads / "broken.mp4").write_text("not a video")

    for workers in (1, 2):
        summary = steadyreel.stabilize(uploads, tmp_path / str(workers), workers=workers, save_motion=True)
        assert (summary.counts, summary.exit_status) == ({"stabilized": 3, "rejected": 1}, 0)
    for name in names:
        steadyreel.stabilize(uploads / name, tmp_path / "alone", save_motion=True)
        alone = read_motion(tmp_path / "alone/motion" / f"{(uploads / name).name}.parquet")[1]
        for workers in ("1", "2"):
            assert np.array_equal(read_motion(tmp_path / workers / "motion" / f"{name}.parquet")[1], alone)

    rows = {row["source"]: row for row in pq.read_table(tmp_path / "2/metrics").to_pylist()}
    assert rows[str(uploads / "a.MOV")]["output"] == str(tmp_path / "2/videos/a.MOV.mp4")
    assert rows[str(uploads / "broken.mp4")]["reason"] and rows[str(uploads / "broken.mp4")]["output"] is None
