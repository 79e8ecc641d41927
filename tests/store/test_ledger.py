import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from steadyreel.errors import UsageError
from steadyreel.store.history import Record
from steadyreel.store.ledger import MOST_SEGMENTS, Ledger
from steadyreel.store.places import Place


def record(name, version="v1", at=1.0):
    return Record(name, version, "{}", "stabilized", 0, f"/in/{name}", 10, (f"videos/{name}.mp4",), at)


def test_the_latest_record_wins_whatever_the_order_of_writing(folder):
    Ledger(folder).append([record("a", "new", at=2), record("b")])
    Ledger(folder).append([record("a", "old", at=1)])
    history = Ledger(folder).read()
    assert history.records([history.rows[name] for name in "ab"]) == [record("a", "new", at=2), record("b")]
    assert len(history) == 2


def test_runs_that_write_and_merge_at_once_lose_nothing(tmp_path):
    def run(number):
        ledger = Ledger(Place.of(tmp_path))
        for video in range(20):
            ledger.append([record(f"{number}/{video}")])
        ledger.tidy()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run, range(21)))
    run(21)
    assert len(Ledger(Place.of(tmp_path)).read()) == 22 * 20
    assert len(list(tmp_path.iterdir())) <= MOST_SEGMENTS


def test_a_newer_ledger_is_refused(tmp_path):
    Ledger(Place.of(tmp_path)).append([record("a")])
    (segment,) = tmp_path.iterdir()
    pq.write_table(pq.read_table(segment).replace_schema_metadata({"steadyreel.ledger_version": "3"}), segment)
    with pytest.raises(UsageError, match="newer steadyreel"):
        Ledger(Place.of(tmp_path)).read()


def test_a_damaged_segment_is_named_and_the_others_are_read(tmp_path):
    ledger = Ledger(Place.of(tmp_path))
    ledger.append([record("a")])
    (tmp_path / "torn.parquet").write_bytes(b"PAR1")
    (tmp_path / "._x.parquet").write_bytes(b"from a Mac")
    assert list(ledger.read().rows) == ["a"]
    assert ledger.damaged == {Place.of(tmp_path / "torn.parquet")}


def test_dropping_a_name_takes_its_superseded_records_but_no_newer_one(tmp_path):
    ledger = Ledger(Place.of(tmp_path))
    ledger.append([record("a", at=1), record("b", at=1), record("c")])
    ledger.append([record("a", at=2), record("b", at=3)])
    ledger.drop(["a", "b"], until=2)
    assert sorted(ledger.table().select(["name", "finished_at"]).to_pylist(), key=str) == [
        {"name": "b", "finished_at": 3},
        {"name": "c", "finished_at": 1},
    ]


def test_small_runs_leave_a_large_segment_alone(tmp_path):
    Ledger(Place.of(tmp_path)).append([record(uuid.uuid4().hex) for _ in range(5000)])
    (large,) = tmp_path.iterdir()
    for number in range(MOST_SEGMENTS):
        (ledger := Ledger(Place.of(tmp_path))).append([record(str(number))])
        ledger.tidy()
    assert large.exists()
    assert (len(list(tmp_path.iterdir())), len(ledger.read())) == (2, 5000 + MOST_SEGMENTS)
