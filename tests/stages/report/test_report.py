import re

import pytest

from benchmarks.metrics import write_made_up_rows
from steadyreel.errors import UsageError
from steadyreel.stages.report.run import report
from steadyreel.store.places import Place
from tests.stages.query.rows import write_rows


def page_about(output, *rows):
    return report(write_rows(output, *rows)).read_bytes().decode()


def text_of(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def test_the_page_has_totals_gains_failures_and_the_worst_first(folder):
    scored = {"shake_before": 9.0, "ve_before": 0.5, "timeline_after": [1.0, None, 3.0]}
    page = page_about(
        folder,
        {"source": "mild.mp4", "shake_after": 0.2, "ve_after": 0.9, **scored},
        {"source": "wild.mp4", "shake_after": 4.0, "ve_after": 0.7, **scored},
        *({"source": f"{n}.mp4", "status": "rejected", "reason": f"cut short at frame {n}"} for n in (10, 200, 3000)),
    )
    text = text_of(page)
    assert "videos 5 rejected 3 stabilized 2" in text
    assert "0.300 ± 0.141" in text
    assert "3 rejected – cut short at frame 10" in text
    assert text.index("wild.mp4") < text.index("mild.mp4")
    assert "V1.0h1V0.0h1V3.0h1" in page
    assert [address[:5] for address in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:"] * 2


def test_reasons_are_grouped_by_their_code(tmp_path):
    damaged = {"status": "rejected", "reason_code": "damaged"}
    page = page_about(
        tmp_path,
        {"source": "a", "reason": "a hole in the middle", **damaged},
        {"source": "b", "reason": "bytes that do not decode", **damaged},
        {"source": "c", "status": "unchanged", "reason_code": "steady", "reason": "steady already"},
    )
    assert "2 rejected damaged a hole in the middle a 1 unchanged steady steady already c" in text_of(page)


def test_two_labels_are_compared_only_on_the_videos_that_both_have(tmp_path):
    def row(source, label, shake, cropping, bytes_out):
        return {"source": source, "label": label, "shake_after": shake, "cropping": cropping, "bytes_out": bytes_out}

    page = page_about(
        tmp_path,
        row("a.mp4", "steadyreel", 4.0, 0.9, 100),
        row("b.mp4", "steadyreel", 1.0, 0.9, 300),
        row("not-in-the-trial.mp4", "steadyreel", 50.0, 0.5, 9000),
        row("a.mp4", "trial", 0.5, 0.8, 200),
        row("b.mp4", "trial", 2.0, 0.9, 400),
    )
    assert "videos 3 results 5" in text_of(page)
    assert "trial steadyreel 2 ×0.50 1 1 -0.050 ×1.50 – a.mp4" in text_of(page)


def test_the_page_names_a_file_that_it_left_out(tmp_path):
    (Place.of(tmp_path) / "metrics/date=2027-01-01/broken.parquet").write_bytes(b"no")
    assert "broken.parquet is damaged" in text_of(page_about(tmp_path, {"source": "a"}))


def test_an_output_whose_uploads_were_all_pruned_still_has_a_page(tmp_path):
    assert "videos 0" in text_of(page_about(tmp_path, {"source": "a"}, {"source": "a", "status": "pruned"}))


def test_what_users_wrote_stays_text(tmp_path):
    name = "<b>{{ 6 * 7 }}</b> $\\frac$"
    page = page_about(
        tmp_path,
        {"source": name, "label": name, "shake_after": 0.0, "ve_after": 1.0},
        {"source": name, "status": "failed", "reason": name},
    )
    assert "<b>" not in page
    assert "&lt;b&gt;{{ 6 * 7 }}&lt;/b&gt; $\\frac$" in page


def test_a_night_with_no_scores_still_has_a_page(tmp_path):
    assert "No video has a shake score" in page_about(tmp_path, {"source": "a", "status": "rejected"})


def test_the_page_stays_small_however_many_and_long_the_videos(tmp_path):
    write_made_up_rows(Place.of(tmp_path), 3000)
    assert len(page_about(tmp_path, {"source": "day", "shake_after": 99.0, "timeline_after": [9.0] * 86_400})) < 250_000


def test_the_page_cannot_replace_a_video(tmp_path):
    with pytest.raises(UsageError, match="html"):
        report(tmp_path, tmp_path / "a.mp4")
