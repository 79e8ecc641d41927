import re
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from steadyreel.errors import UsageError
from steadyreel.store import metrics_motion
from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import MetricsWriter
from steadyreel.store.places import Place

NIGHT = datetime(2027, 1, 2, 23, 59, tzinfo=UTC)


def writer_to(folder, **options):
    return MetricsWriter(lambda name, content: (Place.of(folder) / name).write_bytes(content), **options)


def sources_in(folder):
    return sorted(pq.read_table(folder / "metrics")["source"].to_pylist())


def test_duckdb_pandas_and_pyarrow_read_the_files_directly(tmp_path):
    writer = writer_to(tmp_path)
    writer.add(Row(source="a", status="scored", shake_after=0.5, timeline_after=[0.5, None], finished_at=NIGHT))
    writer.add(
        Row(source="b", status="rejected", unmeasured={"ve_after": "why"}, finished_at=NIGHT + timedelta(hours=1))
    )
    writer.flush()
    assert sorted(path.name for path in (tmp_path / "metrics").iterdir()) == ["date=2027-01-02", "date=2027-01-03"]
    assert sources_in(tmp_path) == ["a", "b"]
    assert pd.read_parquet(tmp_path / "metrics").shake_after.mean() == 0.5
    sql = f"SELECT timeline_after, unmeasured['ve_after'] FROM '{tmp_path}/metrics/*/*.parquet' ORDER BY source"
    assert duckdb.sql(sql).fetchall() == [([0.5, None], None), (None, "why")]


def test_after_every_flush_each_row_is_there_once_and_the_files_are_few(tmp_path):
    writer, names = writer_to(tmp_path, rows_per_file=10), [f"{number:02}" for number in range(24)]
    for done in range(0, 24, 3):
        for name in names[done : done + 3]:
            writer.add(Row(source=name, status="scored", finished_at=NIGHT))
        writer.flush()
        assert sources_in(tmp_path) == names[: done + 3]
    assert len(list(tmp_path.rglob("*.parquet"))) == 3


def test_a_flush_whose_reply_was_lost_can_be_repeated(tmp_path):
    faults = [OSError("timed out")]

    def publish(name, content):
        (Place.of(tmp_path) / name).write_bytes(content)
        if faults:
            raise faults.pop()

    writer = MetricsWriter(publish)
    writer.add(Row(source="a", status="scored"))
    with pytest.raises(OSError, match="timed out"):
        writer.flush()
    writer.flush()
    assert sources_in(tmp_path) == ["a"]


def test_a_name_that_is_not_utf8_and_a_nan_are_stored_harmlessly(tmp_path):
    writer = writer_to(tmp_path)
    writer.add(Row(source="caf\udce9.mp4", status="scored", shake_after=float("nan")))
    writer.flush()
    [row] = pq.read_table(tmp_path / "metrics").to_pylist()
    assert (row["source"], row["shake_after"]) == ("caf\\udce9.mp4", None)


def test_every_column_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    assert {column.name for column in fields(Row)} <= set(re.findall(r"`(\w+)`", page))


def test_motion_is_read_back_unless_a_newer_release_wrote_it(tmp_path, monkeypatch):
    path, warps = tmp_path / "motion.parquet", np.random.default_rng(0).normal(size=(5, 9, 9, 2))
    metrics_motion.write_motion(path, np.arange(5) / 30, warps)
    times_s, read = metrics_motion.read_motion(path)
    assert times_s[3] == 0.1
    np.testing.assert_allclose(read, warps, atol=1e-6)
    monkeypatch.setattr(metrics_motion, "MOTION_VERSION", 0)
    with pytest.raises(UsageError, match="newer"):
        metrics_motion.read_motion(path)
