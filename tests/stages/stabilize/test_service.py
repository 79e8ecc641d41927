"""Rules, labels and single uploads, through the real command and the real worker."""

import os
from datetime import UTC, datetime

import pytest

import steadyreel
from steadyreel.cli.main import main
from steadyreel.store.metrics.sql import read_rows
from steadyreel.store.places import Place
from tests.clips import shaky_clip

QUICK = {"method": "tracker", "in_process": True}


@pytest.fixture
def uploads(tmp_path):
    for folder in ("ann", "partners"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        shaky_clip(tmp_path / "in" / folder / "a.mp4")
    return tmp_path / "in"


def rows_of(output):
    return {(row["path"], row["label"]): row for row in read_rows(Place.of(output)).to_pylist()}


def test_a_rule_means_the_same_in_the_settings_file_and_in_python(uploads, tmp_path):
    (tmp_path / "settings.toml").write_text("""
        method = "tracker"
        [[rule]]
        match = "partners/*"
        render = "always"
        min-crop = 0.9
        ignore = [0, 0.7, 1, 1]
        [[rule]]
        match = "partners/a.*"
        render = "never"
    """)
    out = tmp_path / "out"
    os.utime(uploads / "ann/a.mp4", (1e9, 1e9))
    assert main(["stabilize", str(uploads), str(out), "--in-process", "--settings", f"{tmp_path}/settings.toml"]) == 0
    own, partners = (rows_of(out)[f"{folder}/a.mp4", "steadyreel"] for folder in ("ann", "partners"))
    assert (own["status"], own["rule"], own["uploaded_at"]) == ("stabilized", None, datetime.fromtimestamp(1e9, UTC))
    assert own["cpu_s"] > 0
    assert (partners["reason_code"], partners["rule"]) == ("render_never", "partners/*, partners/a.*")

    rule = [{"match": "partners", "render": "never", "min_crop": 0.9, "ignore": [(0, 0.7, 1, 1)]}]
    assert steadyreel.stabilize(uploads, out, rule=rule, **QUICK).skipped == {"done": 2}


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ([{"render": "never"}], "rule 1: it needs one glob"),
        ([{"match": "a"}, {"match": "b", "rendre": "never"}], "rule 2: .* Did you mean 'render'"),
        ([{"match": "a", "workers": 2}], "a rule has no setting 'workers'"),
        ([{"match": "a", "crf": 99}], "rule 1: crf must be"),
        ({"match": "a"}, "a list of tables"),
    ],
)
def test_a_mistake_in_a_rule_is_named(tmp_path, rule, complaint):
    with pytest.raises(steadyreel.UsageError, match=complaint):
        steadyreel.stabilize(tmp_path, tmp_path / "out", rule=rule, **QUICK)


def test_a_label_has_its_own_videos_and_rows(uploads, tmp_path):
    out = tmp_path / "out"
    for label, render in ((None, "auto"), ("as is", "never")):
        steadyreel.stabilize(uploads, out, label=label, render=render, limit=1, **QUICK)
    assert {label: (row["status"], row["output"]) for (_, label), row in rows_of(out).items()} == {
        "steadyreel": ("stabilized", f"{out}/videos/ann/a.mp4.mp4"),
        "as is": ("unchanged", f"{out}/labels/as%20is/videos/ann/a.mp4.mp4"),
    }
    assert len(list(out.rglob("*.mp4"))) == 2
    with pytest.raises(steadyreel.UsageError, match="--label"):
        steadyreel.stabilize(uploads, out, label="..")


def test_one_file_from_the_nightly_input_goes_to_its_nightly_place(uploads, tmp_path):
    out, quick = tmp_path / "out", QUICK | {"render": "never"}
    night = steadyreel.stabilize(uploads, out, limit=1, **quick)
    steadyreel.stabilize(uploads / "partners/a.mp4", out, **quick)
    assert (out / "videos/partners/a.mp4.mp4").exists()
    assert night.run_id in (out / "runs/latest-stabilize.json").read_text()
    assert steadyreel.stabilize(uploads, out, **quick).skipped == {"done": 2}


def test_a_real_limit_is_recorded_and_can_be_raised_by_a_rule(uploads, tmp_path):
    quick = QUICK | {"render": "never", "max_megapixels": 0.001}
    assert steadyreel.stabilize(uploads, tmp_path / "out", **quick).reason_codes == {"over_limit": 2}
    raised = steadyreel.stabilize(uploads, tmp_path / "out", rule=[{"match": "ann", "max-megapixels": 1}], **quick)
    assert (raised.counts, raised.skipped) == ({"unchanged": 1}, {"rejected": 1})


def test_forget_finds_the_scores_of_a_result_that_was_pruned(uploads, tmp_path):
    output = tmp_path / "out"
    steadyreel.stabilize(uploads, output, quiet=True, **QUICK)
    assert main(["evaluate", str(output / "videos"), str(output), "--in-process", "--quiet"]) == 0
    (uploads / "ann/a.mp4").unlink()
    steadyreel.stabilize(uploads, output, prune=True, quiet=True, **QUICK)
    assert main(["forget", str(output), str(uploads / "ann")]) == 0
    sources = read_rows(Place.of(output), ["source"])["source"].to_pylist()
    assert sorted(sources) == [str(uploads / "partners/a.mp4"), str(output / "videos/partners/a.mp4.mp4")]
    assert not any(b"ann/a.mp4" in file.read_bytes() for file in output.rglob("*") if file.is_file())
