"""What commit 66f9ebe stored, as `record.py` had it do, opens whole, and nothing is done again."""

import json
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas
import pyarrow.parquet
import pytest

from steadyreel.model.data.shards import Shards
from steadyreel.store import s3
from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.sql import read_rows
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.metrics_motion import read_motion
from steadyreel.store.places import Place
from tests.released.record import BUCKET, CORPUS_COMMANDS, RECIPES, measured_flow, steadyreel, train

STORED = Path(__file__).with_name("66f9ebe")


def copy_folder(source, target):
    for entry in Place.of(source).list():
        (Place.of(target) / entry.name).write_bytes(Place(entry.url).read_bytes())


def stored_rows():
    files = STORED.glob("out/metrics/*/*.parquet")
    return [row for file in files for row in pyarrow.parquet.ParquetFile(file).read().to_pylist()]


@pytest.fixture(scope="module")
def released(s3_endpoint):
    s3.filesystem().mkdir(BUCKET.removeprefix("s3://"))
    copy_folder(STORED, BUCKET)
    return Place.of(BUCKET)


@pytest.mark.parametrize("command", CORPUS_COMMANDS, ids=lambda command: command.split()[0])
def test_a_rerun_does_nothing_again_and_leaves_the_results_as_they_were(released, command):
    stage, _, output, *_ = command.split()
    before = set(released.list())
    steadyreel(command)

    [latest] = [entry for entry in Place(output).list() if entry.name.startswith(f"runs/latest-{stage}")]
    summary = json.loads(Place(latest.url).read_bytes())
    earlier = json.loads((STORED / latest.url.removeprefix(f"{BUCKET}/")).read_bytes())
    assert summary["run_id"] != earlier["run_id"] and summary.keys() >= earlier.keys()
    assert (summary["status"], summary["counts"]) == ("ok", {})
    assert sum(summary["skipped"].values()) >= sum(earlier["counts"].values()) > 0
    rewritten = {entry.name for entry in before - set(released.list())}
    assert all("/runs/latest-" in name or name.endswith("index.json") for name in rewritten)
    assert all((released / name).read_bytes() == (STORED / name).read_bytes() for name in rewritten if "index" in name)


def test_every_value_of_every_row_is_read_and_new_columns_are_null():
    stored, read = (
        sorted(rows, key=lambda row: row["source"])
        for rows in (stored_rows(), read_rows(Place.of(STORED / "out")).to_pylist())
    )
    assert [row["status"] for row in read] == ["scored", "scored", "rejected", "stabilized", "unchanged"]
    assert read == [dict.fromkeys(read[0]) | row for row in stored]


def test_every_reader_in_the_docs_sees_old_rows_and_new_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_folder(STORED / "out/metrics", "OUTPUT/metrics")
    writer = RowWriter(Place.of("OUTPUT"))
    writer.add(Row(source="new", status="unchanged", reason_code="steady"))
    writer.flush()
    publish_pending(Place.of("OUTPUT"))

    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    readers = re.search(r"```python\n(.*?)\n```", page, re.S)[1].splitlines()
    assert len(readers) == 3
    for reader in readers:
        rows = eval(reader, {"pandas": pandas, "pyarrow": pyarrow, "duckdb": duckdb})
        codes = pyarrow.table(rows)["reason_code"].to_pylist()
        assert sorted(codes, key=bool) == [None] * 5 + ["steady"]
    assert len(duckdb.sql("FROM 'OUTPUT/metrics/*/*.parquet'").to_arrow_table()) == 6  # as 66f9ebe's docs had it


def test_motion_files_open():
    times_s, warps = read_motion(STORED / "out/motion/shaky.mp4.parquet")
    stored = pyarrow.parquet.read_table(STORED / "out/motion/shaky.mp4.parquet").to_pydict()
    assert (times_s.tolist(), warps.shape) == (stored["time_s"], (40, 9, 9, 2))
    assert warps.reshape(40, -1).tolist() == stored["warp"]


def test_frames_pack_into_the_same_shards(released, tmp_path):
    steadyreel(f"shard {BUCKET}/frames {tmp_path}")
    old, new = Shards.in_folder(STORED / "shards"), Shards.in_folder(tmp_path)
    assert (new.training, new.validation, new.fingerprint) == (old.training, old.validation, old.fingerprint)
    assert [len(new.read(segment)) for segment in (*new.training, *new.validation)] == [3, 3]
    assert new.read(new.training[0]).equals(old.read(old.training[0]))


@pytest.mark.parametrize("weights", ["shipped", *RECIPES])
def test_weights_measure_what_they_did(weights):
    expected = np.load(STORED / "flow.npz")[weights]
    np.testing.assert_allclose(measured_flow(STORED, weights), expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_resumes_from_a_checkpoint(released, recipe, monkeypatch):
    from steadyreel.model.training.optimizer import ScheduledOptimizer

    updates, step = [], ScheduledOptimizer.step

    def counted(optimizer, loss):
        updates.append((optimizer.updates, bool(optimizer.optimizer.state)))
        step(optimizer, loss)

    monkeypatch.setattr(ScheduledOptimizer, "step", counted)
    train(recipe, steps=3)
    assert set(updates) == {(2, True)}
