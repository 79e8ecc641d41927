import csv
import io
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchmarks.metrics import write_made_up_rows
from steadyreel.cli.main import main
from steadyreel.store.places import Place
from tests.stages.query.rows import write_rows

MONDAY, TUESDAY = (datetime(2027, 1, day, 23, 30, tzinfo=UTC) for day in (4, 5))
HISTORY = [
    {"source": "a", "status": "failed", "run_id": "1", "finished_at": MONDAY},
    {"source": "b", "status": "unchanged", "run_id": "1", "finished_at": MONDAY},
    {"source": "a", "run_id": "2", "finished_at": TUESDAY, "frames": 300, "total_s": 10.0},
    {"source": "a", "status": "scored", "label": "other", "run_id": "3", "finished_at": TUESDAY},
]


@pytest.fixture
def ask(capsys):
    def ask(output, sql, *flags):
        assert main(["query", str(output), sql, "--format", "json", *flags]) == 0
        return [tuple(row.values()) for row in json.loads(capsys.readouterr().out)]

    return ask


def test_videos_has_the_latest_row_of_each_source_and_label(folder, ask):
    assert ask(write_rows(folder, *HISTORY), "SELECT source, label, status, date FROM videos ORDER BY ALL") == [
        ("a", "other", "scored", "2027-01-05"),
        ("a", "steadyreel", "stabilized", "2027-01-05"),
        ("b", "steadyreel", "unchanged", "2027-01-04"),
    ]


def test_runs_sums_up_each_run(tmp_path, ask):
    answer = ask(write_rows(tmp_path, *HISTORY), "SELECT run_id, videos, failed, frames_per_s FROM runs ORDER BY 1")
    assert answer == [("1", 2, 1, None), ("2", 1, 0, 30), ("3", 1, 0, None)]


def test_since_leaves_earlier_days_unread(folder, ask):
    (folder / "metrics/date=2027-01-01/damaged.parquet").write_bytes(b"no")
    sql = "SELECT count(*), (SELECT count(*) FROM damaged_files) FROM history"
    assert ask(write_rows(folder, *HISTORY), sql, "--since", "2027-01-05") == [(2, 0)]
    assert ask(folder, sql) == [(4, 1)]


def test_the_name_of_output_is_taken_literally(tmp_path, ask):
    write_rows(tmp_path / "label=x" / "it's 1", *HISTORY)
    output = write_rows(tmp_path / "label=x" / "it's [1]", {"source": "mine"})
    assert ask(output, "SELECT source, label FROM videos") == [("mine", "steadyreel")]


def test_files_from_before_a_column_was_added_still_open(tmp_path, ask):
    [path] = Path(write_rows(tmp_path, {"source": "old"})).rglob("*.parquet")
    pq.write_table(pq.ParquetFile(path).read().drop_columns(["cropping", "hdr"]), path)
    assert ask(tmp_path, "SELECT avg(cropping), max(hdr LIKE 'h%') FROM videos") == [(None, None)]
    write_rows(tmp_path, {"source": "new", "cropping": 0.9})
    assert ask(tmp_path, "SELECT source, cropping FROM videos ORDER BY 1") == [("new", 0.9), ("old", None)]


def test_names_stay_text_in_csv_and_numbers_stay_numbers(tmp_path, capsys):
    write_rows(tmp_path, {"source": "=1+1.mp4"}, {"source": 'é, "b"\n.mp4'})
    main(["query", str(tmp_path), "SELECT source, -1 AS n, reason FROM videos ORDER BY 1", "--format", "csv"])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["source", "n", "reason"],
        ["'=1+1.mp4", "-1", ""],
        ['é, "b"\n.mp4', "-1", ""],
    ]


def test_the_table_has_every_row_and_no_terminal_escape(tmp_path, capsys):
    write_rows(tmp_path, *({"source": f"\x1b[2J{'long/' * 40}{number}.mp4"} for number in range(100)))
    main(["query", str(tmp_path), "SELECT source FROM videos"])
    printed = capsys.readouterr().out
    assert printed.count(".mp4") == 100 and "\x1b" not in printed


@pytest.mark.parametrize(
    ("rows", "sql", "message"),
    [
        ([], "FROM videos", "holds no metrics"),
        ([{"source": "a"}], "SELECT shak FROM videos", '"shak" not found'),
        ([{"source": "a", "schema_version": 2}], "FROM videos", "newer steadyreel"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, capsys, rows, sql, message):
    assert main(["query", write_rows(tmp_path, *rows), sql]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:100], lambda content: b"", lambda content: content[:4] + bytes(400) + content[404:]],
    ids=["cut short", "empty", "zeroed values"],
)
def test_a_damaged_file_is_left_out_and_named(folder, capsys, damage):
    write_rows(folder, {"source": "lost"})
    [entry] = (folder / "metrics").list()
    Place(entry.url).write_bytes(damage(Place(entry.url).read_bytes()))
    assert main(["query", write_rows(folder, {"source": "kept"}), "SELECT source FROM videos", "--format", "csv"]) == 0
    printed = capsys.readouterr()
    assert printed.out.split() == ["source", "kept"]
    assert f"{entry.url} is damaged" in printed.err


def test_a_pruned_upload_stays_in_history_alone(tmp_path, ask):
    write_rows(tmp_path, *HISTORY, {"source": "b", "status": "pruned", "run_id": "4", "finished_at": TUESDAY})
    assert ask(tmp_path, "SELECT DISTINCT source FROM videos") == [("a",)]
    assert ask(tmp_path, "SELECT (SELECT count(*) FROM history), max(run_id) FROM runs") == [(5, "3")]


def test_with_no_whole_file_a_query_fails(tmp_path, capsys):
    [path] = Path(write_rows(tmp_path, {"source": "a"})).rglob("*.parquet")
    path.write_bytes(path.read_bytes()[:100])
    assert main(["query", str(tmp_path), "FROM videos"]) == 1
    assert str(path) in capsys.readouterr().err


def test_query_imports_nothing_heavy(tmp_path):
    call = f"main(['query', {write_rows(tmp_path, *HISTORY)!r}, 'FROM runs'])"
    code = f"import sys; from steadyreel.cli.main import main; {call}; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "ray", "cv2", "av", "pandas", "pyarrow", "s3fs"} & set(printed.split())


def test_every_query_in_the_docs_finds_something(tmp_path, ask):
    write_made_up_rows(Place.of(tmp_path), 600)
    scores = {"shake_before": 2.0, "shake_after": 1.0, "ve_before": 0.5, "ve_after": 0.8, "timeline_after": [1.0]}
    write_rows(
        tmp_path,
        {"source": "a", "cropping": 0.85, "bytes_in": 10, "bytes_out": 30, "dropped_streams": ["data"], **scores},
        {"source": "b", "original": "a", "status": "scored", "label": "vid.stab", "category": "Running", **scores},
        {"source": "c", "unmeasured": {"shake_after": "too little detail"}},
    )
    queries = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[3] / "docs" / "queries.md").read_text(), re.S)
    assert len(queries) == 11
    for sql in queries:
        assert all(ask(tmp_path, sql)[0][:1]), sql
