"""Only a file's own faults count against it, and one bad thing never stops the rest."""

import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steadyreel.store import s3
from steadyreel.store.places import Place
from tests.scripted import Night


def test_nights_with_an_unwritable_folder_cost_no_upload_its_runs(night):
    night.upload({"a.mp4": "x", "b.mp4": "x"})
    (night.output / "videos").write_bytes(b"a file in the folder's place")
    assert [night.run(attempts=1).reason_codes for _ in range(4)] == [{"storage": 2}] * 4
    (night.output / "videos").remove()
    assert night.run().counts == {"stabilized": 2}


def test_files_that_all_fail_alike_are_not_given_up_on(night):
    night.upload({"a.mp4": "raise", "b.mp4": "raise"})
    assert [night.run(attempts=1).counts for _ in range(4)] == [{"failed": 2}] * 4


def test_files_that_fail_beside_a_healthy_one_are_given_up_on(night):
    night.upload({"a.mp4": "raise", "b.mp4": "raise", "c.mp4": "x"})
    assert [night.run(attempts=1).counts["failed"] for _ in range(4)] == [2, 2, 2, 0]


def test_a_file_over_a_limit_is_taken_once_the_limit_is_raised(night):
    night.upload({"large.mp4": "x" * 20, "broken.mp4": "reject"})
    assert night.run(limits={"max_bytes": 10}).reason_codes == {"over_limit": 1, "not_video": 1}
    assert [night.run(limits={"max_bytes": limit}).counts for limit in (10, 5, 20)] == [{}, {}, {"stabilized": 1}]


def test_the_summary_groups_problems_by_their_code(night):
    night.upload({f"{number}.mp4": f"reject bad at {number} s" for number in range(7)})
    problems = [line for line in night.run().lines() if "bad at" in line]
    assert problems == ["        7  rejected, not_video, such as: bad at 0 s"]
    assert night.saved_summary()["reason_codes"] == {"not_video": 7}


def test_an_unreadable_folder_and_a_damaged_ledger_file_are_named_and_the_run_goes_on(night, lock_folder):
    night.upload({"a.mp4": "x", "lost+found/1": "x", "private/b.mp4": "x"})
    (night.output / "ledger/script/torn.parquet").write_bytes(b"PAR1")
    lock_folder("lost+found")
    lock_folder("private")
    summary = night.run()
    assert (summary.status, summary.counts, summary.skipped) == ("ok", {"stabilized": 1}, {"unreadable": 2})
    assert all(name in str(night.saved_summary()["warnings"]) for name in ("torn.parquet", "uploads/private"))


def test_an_unreadable_input_is_an_error(night, lock_folder):
    night.upload({"a.mp4": "x"})
    lock_folder("uploads")
    with pytest.raises(PermissionError):
        night.run()


def test_an_archived_object_is_counted_and_taken_once_it_is_restored(bucket, tmp_path):
    night, cold = Night(bucket, tmp_path / "diary", in_process=True), {"Bucket": bucket[5:], "Key": "uploads/a.mp4"}
    s3.filesystem().call_s3("put_object", **cold, Body=b"x", StorageClass="GLACIER")
    night.upload({"b.mp4": "x"})
    with pytest.raises(s3.ArchivedError):
        (night.uploads / "a.mp4").fetch(tmp_path)
    summary = night.run(limit=1)
    assert (summary.status, summary.counts, summary.skipped) == ("ok", {"stabilized": 1}, {"archived": 1})
    assert night.run(only="a.mp4").exit_status == 1
    s3.filesystem().call_s3("restore_object", **cold, RestoreRequest={"Days": 1})
    assert night.run().counts == {"stabilized": 1}


def test_a_ledger_of_version_1_keeps_its_names_and_frees_what_was_not_the_files_fault(night):
    cases = {
        os.fsdecode(b"caf\xe9.mp4"): ("stabilized", None),
        "broken.mp4": ("rejected", "the file is empty"),
        "replaced.mp4": ("rejected", "the file is empty"),
        "long.mp4": ("rejected", "the video is longer than the limit of 0.5 hours"),
        "bad-disk.mp4": ("rejected", "the file is damaged and cannot be read to its end (Input/output error)"),
        "given-up.mp4": ("failed", "[Errno 13] Permission denied: '/out/videos'"),
        "poison.mp4": ("failed", "the worker died: it crashed, ran out of memory, or lost its node"),
    }
    night.upload(dict.fromkeys(cases, "x"))
    night.upload({"replaced.mp4": "reject", "../out/videos/replaced.mp4.old": "the first upload"})
    records, rows, now = [], [], datetime.now(UTC)
    for name, (status, reason) in cases.items():
        entry, stored = (night.uploads / name).stat(), os.fsencode(name).decode(errors="backslashreplace")
        source = f"{night.uploads}/{stored}"
        outputs = ["videos/replaced.mp4.old"] if name == "replaced.mp4" else []
        records.append(
            {"name": stored, "version": entry.version, "recipe": json.dumps({"setting": "a"}), "status": status}
            | {"failed_runs": 3, "source": source, "size": 1, "outputs": json.dumps(outputs), "finished_at": 1.0}
        )
        rows.append({"source": source, "status": status, "reason": reason, "finished_at": now, "schema_version": 1})
    shared = pa.dictionary(pa.int32(), pa.string())
    types = pa.Table.from_pylist(records).schema.set(2, pa.field("recipe", shared)).set(3, pa.field("status", shared))
    types = types.set(4, pa.field("failed_runs", pa.int32())).with_metadata({"steadyreel.ledger_version": "1"})
    write(night.output / "ledger/script/old.parquet", pa.Table.from_pylist(records, types))
    write(night.output / "metrics/date=2027-01-01/old.parquet", pa.Table.from_pylist(rows))

    assert night.run().skipped == {"done": 1, "rejected": 2, "given_up": 1}
    assert sorted(night.diary.names()) == ["bad-disk.mp4", "given-up.mp4", "replaced.mp4"]
    assert sorted(night.outputs()) == ["bad-disk.mp4.out", "given-up.mp4.out"]
    assert night.run(limits={"max_hours": 0.5}).counts == {}
    assert night.run(limits={"max_hours": 1}).counts == {"stabilized": 1}


def write(place: Place, table):
    content = pa.BufferOutputStream()
    pq.write_table(table, content)
    place.write_bytes(content.getvalue().to_pybytes())
