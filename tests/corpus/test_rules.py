"""Which rules a path gets. tests/stages/stabilize/test_service.py has what they do to a video."""

import unicodedata

import pytest

from steadyreel.corpus.contract import Stage
from steadyreel.corpus.rules import RuleMatcher
from steadyreel.errors import UsageError
from steadyreel.store.history import text_array


def rules_of(globs, names):
    matcher = RuleMatcher(Stage("any", print, {}, rules=globs))
    return [variant.rule for variant in matcher.variants_of(text_array(names))]


@pytest.mark.parametrize(
    ("glob", "matching", "others"),
    [
        ("partners/*", ["partners/a.mp4", "partners/x/y/a.mp4"], ["partners2/a.mp4", "x/partners/a.mp4", "partners"]),
        ("./partners/", ["partners/a.mp4", "partners/\n.mp4"], ["partners2/a.mp4", "x/partners/a.mp4"]),
        ("*.mov", ["a.mov", "x/y/a.mov"], ["a.mov.mp4", "amov"]),
        ("*/cam?/*", ["ann/cam1/a.mp4"], ["cam1/a.mp4", "x/ann/cam1/a.mp4", "ann/cam12/a.mp4"]),
        ("**/cam/**", ["cam/a.mp4", "x/y/cam/z/a.mp4"], ["scam/a.mp4"]),
        ("[2027] (a+b)/*", ["[2027] (a+b)/a.mp4", "7 (a+b)/a.mp4"], ["8 (a+b)/a.mp4", "7 aab/a.mp4"]),
        ("café/*", ["café/a.mp4", unicodedata.normalize("NFD", "café/a.mp4")], ["cafe/a.mp4"]),
    ],
)
def test_what_a_glob_matches(glob, matching, others):
    assert rules_of([glob], matching + others) == [glob] * len(matching) + [None] * len(others)


def test_each_of_many_names_gets_all_its_rules_in_order():
    globs = [f"{number}/*" for number in range(100)] + ["*7.mp4"]
    numbers = range(3000)
    expected = [[f"{n % 150}/*"] * (n % 150 < 100) + ["*7.mp4"] * (n % 10 == 7) for n in numbers]
    assert rules_of(globs, [f"{n % 150}/{n}.mp4" for n in numbers]) == [", ".join(each) or None for each in expected]


@pytest.mark.parametrize("glob", ["", "/srv/uploads/*", "s3://bucket/uploads/*", "[z-a]"])
def test_a_glob_that_cannot_match_is_refused(glob):
    with pytest.raises(UsageError, match="a rule's match"):
        rules_of([glob], [])


def test_a_changed_rule_makes_only_its_own_files_stale(night, capsys):
    night.upload({"partners/a.mp4": "x", "cars/b.mp4": "x", "c.mp4": "x"})
    night.run(rules=[("partners/*", "copy"), ("cars/*", "mask")])
    assert {row["path"]: row["rule"] for row in night.rows()} == {
        "partners/a.mp4": "partners/*",
        "cars/b.mp4": "cars/*",
        "c.mp4": None,
    }
    changed = [("cars", "a larger mask"), ("partners", "copy"), ("parnters", "copy")]
    assert night.run(rules=changed).skipped == {"done": 2, "stale": 1}
    capsys.readouterr()
    assert night.run(rules=changed, redo_stale=True, dry_run=True).planned == {"stale": 1}
    plan = capsys.readouterr().out
    assert "cars/b.mp4  (rule cars)" in plan
    assert "the rule parnters matches no file" in plan


def test_one_upload_goes_where_the_night_would_put_it(any_night):
    night = any_night
    night.upload({"ann/a.mp4": "x", "ann/b.mp4": "x", "c.mp4": "x"})
    for only in ("ann/a.mp4", f"{night.uploads}/ann/b.mp4"):
        assert night.run(only=only, rules=[("ann", "b")]).counts == {"stabilized": 1}
    assert not (night.output / "runs/latest-script.json").stat()
    assert night.run(rules=[("ann", "b")]).skipped == {"done": 2}
    with pytest.raises(UsageError, match="no file"):
        night.run(only="missing.mp4")
