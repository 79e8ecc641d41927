from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.store.ledger import MOST_SEGMENTS, Ledger, Record
from steadyreel.store.places import Place


def record(name, version="v1", at=1.0):
    return Record(name, version, "{}", "stabilized", 0, f"/in/{name}", 10, (f"videos/{name}.mp4",), at)


def test_the_latest_record_wins_whatever_the_order_of_writing(folder):
    Ledger(folder).append([record("a", "new", at=2), record("b")])
    Ledger(folder).append([record("a", "old", at=1)])
    history = Ledger(folder).read()
    assert history.record("a") == record("a", "new", at=2)
    assert history.glance("b") == ("v1", "{}", "stabilized")
    assert history.glance("c") is None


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
    pq.write_table(pq.read_table(segment).replace_schema_metadata({"steadyreel.ledger_version": "2"}), segment)
    with pytest.raises(UsageError, match="newer steadyreel"):
        Ledger(Place.of(tmp_path)).read()


def test_a_damaged_segment_is_named_and_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "torn.parquet").write_bytes(b"PAR1")
    with pytest.raises(SteadyreelError, match=r"torn\.parquet is damaged"):
        Ledger(Place.of(tmp_path)).read()
