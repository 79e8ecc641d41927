import io
import itertools
import re
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from steadyreel.errors import ReasonCode, SteadyreelError, UsageError
from steadyreel.store import metrics_motion
from steadyreel.store.metrics.erasure import erase_rows
from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.sql import read_rows
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.places import Place

NIGHT = datetime(2027, 1, 2, 23, 59, tzinfo=UTC)


def scored(source, **columns):
    return Row(**{"source": source, "status": "scored", "finished_at": NIGHT, **columns})


def flushed(output, *rows, **options):
    """A writer that has flushed after each row."""
    writer = RowWriter(Place.of(output), **options)
    for row in rows:
        writer.add(row)
        writer.flush()
    return writer


def published_sources(output):
    """As another tool reads them."""
    files = [Place(entry.url) for entry in (Place.of(output) / "metrics").list()]
    return sorted(source for file in files for source in pq.read_table(file.open())["source"].to_pylist())


def queried_sources(output):
    return sorted(read_rows(Place.of(output), ["source"])["source"].to_pylist())


def test_duckdb_pandas_and_pyarrow_read_the_files_directly(tmp_path):
    later = scored("b", unmeasured={"ve_after": "why"}, finished_at=NIGHT + timedelta(hours=1))
    flushed(tmp_path, scored("a", shake_after=0.5, timeline_after=[0.5, None]), later)
    publish_pending(Place.of(tmp_path))
    assert sorted(path.name for path in (tmp_path / "metrics").iterdir()) == ["date=2027-01-02", "date=2027-01-03"]
    assert pq.read_table(tmp_path / "metrics")["source"].to_pylist() == ["a", "b"]
    assert pd.read_parquet(tmp_path / "metrics").shake_after.mean() == 0.5
    sql = f"SELECT timeline_after, unmeasured['ve_after'] FROM '{tmp_path}/metrics/*/*.parquet' ORDER BY source"
    assert duckdb.sql(sql).fetchall() == [([0.5, None], None), (None, "why")]


def test_a_published_file_never_changes_and_the_files_are_few(tmp_path):
    writer, names, seen = flushed(tmp_path, rows_per_file=20), [f"{number:02}" for number in range(45)], set()
    for name in names:
        writer.add(scored(name))
        writer.flush()
        now = set((Place.of(tmp_path) / "metrics").list())
        assert seen <= now and len(list(tmp_path.rglob("*.parquet"))) <= 16 + len(now)
        seen = now
    assert (published_sources(tmp_path), queried_sources(tmp_path)) == (names[:40], names)
    publish_pending(Place.of(tmp_path))
    assert published_sources(tmp_path) == names
    assert len(list(tmp_path.rglob("*.parquet"))) == 3


def test_another_run_may_publish_a_live_runs_rows(folder):
    writer = flushed(folder, scored("a"), scored("b"))
    publish_pending(folder)
    writer.add(scored("c"))
    writer.flush()
    publish_pending(folder)
    assert published_sources(folder) == queried_sources(folder) == ["a", "b", "c"]


def test_two_runs_that_publish_at_once_leave_each_row_once(tmp_path, monkeypatch):
    writer, write_bytes = flushed(tmp_path, scored("a")), Place.write_bytes

    def overtaken(place, content):
        monkeypatch.undo()
        writer.add(scored("b"))
        writer.flush()
        publish_pending(Place.of(tmp_path))
        write_bytes(place, content)

    monkeypatch.setattr(Place, "write_bytes", overtaken)
    publish_pending(Place.of(tmp_path))
    assert published_sources(tmp_path) == ["a", "b"]


@pytest.mark.parametrize("steps", range(1, 8))
def test_a_kill_or_a_lost_reply_after_any_step_neither_loses_nor_doubles_a_row(tmp_path, monkeypatch, steps):
    done = itertools.count(1)

    def failing(step):
        def fail_after(*arguments):
            step(*arguments)
            if next(done) == steps:
                raise OSError("timed out")

        return fail_after

    for name in ("write_bytes", "remove"):
        monkeypatch.setattr(Place, name, failing(getattr(Place, name)))
    writer, added = RowWriter(Place.of(tmp_path), rows_per_file=3), []
    with pytest.raises(OSError, match="timed out"):
        for name in "abc":
            added.append(name)
            writer.add(scored(name))
            writer.flush()
    assert queried_sources(tmp_path) == added
    writer.flush()
    publish_pending(Place.of(tmp_path))
    assert published_sources(tmp_path) == added


def test_erased_rows_are_in_no_byte_and_do_not_come_back(folder):
    clash = scored("b", reason="holds the result of secret")
    writer = flushed(folder, scored("secret"), clash, scored("c", original="secret"), scored("d"), rows_per_file=2)
    writer.add(scored("secret", finished_at=NIGHT + timedelta(seconds=1)))
    writer.flush()
    assert erase_rows(folder, "secret".__eq__, dry_run=True) == {"secret": 3}
    assert erase_rows(folder, "secret".__eq__, reword=lambda text: text.replace("secret", "another")) == {"secret": 3}
    writer.add(scored("e"))
    writer.flush()
    assert published_sources(folder) == ["b", "d", "e"]
    for entry in folder.list():
        content = Place(entry.url).read_bytes()
        assert b"secret" not in content and "secret" not in str(pq.read_table(io.BytesIO(content)).to_pylist())


def test_a_damaged_file_is_named_once_the_rest_is_erased(tmp_path):
    flushed(tmp_path, scored("secret"), scored("b"), rows_per_file=2)
    (Place.of(tmp_path) / "metrics/date=2027-01-01/damaged.parquet").write_bytes(b"no")
    with pytest.raises(SteadyreelError, match=r"damaged\.parquet"):
        erase_rows(Place.of(tmp_path), "secret".__eq__)
    assert queried_sources(tmp_path) == ["b"]


def test_a_name_that_is_not_utf8_and_a_nan_are_stored_harmlessly(tmp_path):
    flushed(tmp_path, scored("caf\udce9.mp4", shake_after=float("nan")))
    [row] = read_rows(Place.of(tmp_path)).to_pylist()
    assert (row["source"], row["shake_after"]) == ("caf\\udce9.mp4", None)


def test_every_column_and_reason_code_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    assert {column.name for column in fields(Row)} | set(ReasonCode) <= set(re.findall(r"`(\w+)`", page))


def test_motion_is_read_back_unless_a_newer_release_wrote_it(tmp_path, monkeypatch):
    path, warps = tmp_path / "motion.parquet", np.random.default_rng(0).normal(size=(5, 9, 9, 2))
    metrics_motion.write_motion(path, np.arange(5) / 30, warps)
    times_s, read = metrics_motion.read_motion(path)
    assert times_s[3] == 0.1
    np.testing.assert_allclose(read, warps, atol=1e-6)
    monkeypatch.setattr(metrics_motion, "MOTION_VERSION", 0)
    with pytest.raises(UsageError, match="newer"):
        metrics_motion.read_motion(path)
