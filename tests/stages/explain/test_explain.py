import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from steadyreel.cli.main import main
from steadyreel.errors import UsageError
from steadyreel.stages.explain.run import explain
from steadyreel.store.metrics.sql import read_rows
from steadyreel.store.places import Place
from tests.clips import frame_times, shaky_clip
from tests.stages.query.rows import write_rows

MONDAY, TUESDAY = (datetime(2027, 1, day, 2, 30, tzinfo=UTC) for day in (4, 5))


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_it_says_what_was_decided_dropped_and_repaired_and_what_came_before(folder):
    upload = {"source": "/in/2027/a.mov", "path": "2027/a.mov", "method": "generator"}
    write_rows(
        folder,
        {**upload, "status": "failed", "reason": "the worker died", "attempts": 3, "finished_at": MONDAY},
        {
            **upload,
            "finished_at": TUESDAY,
            "output": "/out/videos/2027/a.mov.mp4",
            "shake_before": 4.0,
            "shake_after": 1.0,
            "timeline_before": [4.0] * 70,
            "timeline_after": [0.1] * 60 + [None, 2.5, 0.7, 3.0],
            "dropped_streams": ["a telemetry track"],
            "decode_errors": 2,
            "settings": '{"crf": 28.0, "render": "auto"}',
            "rule": "2027/*",
        },
        {**upload, "label": "trial", "status": "unchanged", "reason": "steady already", "reason_code": "steady"},
        {"source": "/in/2026/a.mov", "status": "rejected", "reason": "another upload's"},
    )
    lines = squeezed(explain(folder, "2027/a.mov"))
    expected = [
        "/in/2027/a.mov",
        "Stabilized on 2027-01-05 02:30 UTC.",
        "Shake 4.00 before, 1.00 after (-75%)",
        "Worst seconds 0:01:03 shake 3.00, from 4.00",
        "0:01:01 shake 2.50, from 4.00",
        "Dropped a telemetry track",
        "Repaired frames that would not decode: 2",
        "set by the [[rule]] for 2027/*",
        "Earlier 2027-01-04 02:30 UTC failed, after 3 tries: the worker died",
        "Why steady already [steady]",
    ]
    assert [line for line in lines if line in expected] == expected
    assert "another upload's" not in str(lines)


@pytest.mark.parametrize("name", ["/in/x/b.mp4", "x/b.mp4", "./x/b.mp4", "/out/videos/x/b.mp4.mp4"])
def test_an_upload_is_found_by_any_of_its_names(tmp_path, name):
    rows = [
        {"source": f"/in/{path}", "path": path, "output": f"/out/videos/{path}.mp4"}
        for path in ("x/b.mp4", "y/x/b.mp4")
    ]
    assert explain(write_rows(tmp_path, *rows), name).splitlines()[0] == "/in/x/b.mp4"


@pytest.mark.parametrize(
    ("name", "message"),
    [("b.mp4", r"2 uploads .*\n  /in/x/b.mp4\n  /in/y/b.mp4"), ("%.mp4", "no run has handled"), (".mp4", "no run has")],
)
def test_a_name_that_fits_none_or_several_is_a_wrong_call(tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        explain(write_rows(tmp_path, {"source": "/in/x/b.mp4"}, {"source": "/in/y/b.mp4"}), name)


def test_a_pruned_upload_is_explained(tmp_path):
    pruned = {"source": "/in/a.mp4", "status": "pruned", "reason": "its source is gone", "finished_at": TUESDAY}
    lines = squeezed(explain(write_rows(tmp_path, {"source": "/in/a.mp4", "finished_at": MONDAY}, pruned), "a.mp4"))
    assert lines[2:] == [
        "Its result was removed on 2027-01-05 02:30 UTC.",
        "Why its source is gone",
        "Earlier 2027-01-04 02:30 UTC stabilized",
    ]


def test_its_commands_redo_and_compare_the_video_whatever_its_name(tmp_path, capsys):
    name = "-it's $(touch pwned) \x1b[2J\ncaf\udce9.mp4"
    (tmp_path / "in").mkdir()
    upload = shaky_clip(tmp_path / "in/a.mp4", count=12).rename(tmp_path / "in" / name)
    flags = ["--label=trial", "--method=tracker", "--render=always", "--min-crop=0.9", "--save-motion"]
    flags += ["--edges=crop", "--ignore", "0", "0", "0.2", "0.1", "--ignore", "0.9", "0.9", "1", "1"]
    assert main(["stabilize", str(upload.parent), str(tmp_path / "out"), *flags, "--in-process", "--quiet"]) == 0
    assert main(["explain", str(tmp_path / "out"), str(upload)]) == 0

    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    commands = [line.split(maxsplit=1)[1] for line in printed.splitlines() if line.startswith(("  Redo", "  Compare"))]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, env=environment, check=True)

    first, again = read_rows(Place.of(tmp_path / "out"), ["source", "label", "output", "settings"]).to_pylist()
    assert first == again
    [side_by_side] = set(tmp_path.iterdir()) - {tmp_path / "in", tmp_path / "out"}
    assert len(frame_times(side_by_side)) == 12
