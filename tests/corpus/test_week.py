"""A week of an upload service, after each day of which OUTPUT, the ledger and `videos` agree exactly."""

import itertools
import shutil
from contextlib import contextmanager

import pytest

from steadyreel.stages.forget import forget
from steadyreel.store.places import Place


class Killed(BaseException):
    pass


@pytest.fixture
def killed_at(monkeypatch):
    """As after SIGKILL, the change to OUTPUT with that number and all later ones never happen."""

    @contextmanager
    def killed_at(fatal):
        numbers = itertools.count()

        def mortal(change):
            def attempt(*arguments, **keywords):
                if next(numbers) >= fatal:
                    raise Killed
                return change(*arguments, **keywords)

            return attempt

        with monkeypatch.context() as patch:
            for name in ("write_bytes", "publish", "remove", "remove_empty_folders"):
                patch.setattr(Place, name, mortal(getattr(Place, name)))
            yield

    return killed_at


def test_a_week(any_night, killed_at):
    night = any_night
    rules = [("partners/*", "copy")]

    def tonight(**changes):
        summary = night.run(rules=rules, **changes)
        night.check_agreement()
        return summary

    night.upload({f"{user}/{number}.mp4": user[0] for user in ("ann", "quokka", "partners") for number in range(3)})
    assert tonight().counts == {"stabilized": 9}

    night.upload({"ann/urgent.mp4": "now"})
    tonight(only="ann/urgent.mp4")
    night.upload({"ann/0.mp4": "extension webm", "ann/1.mp4": "reject"})
    assert tonight().counts == {"stabilized": 1, "rejected": 1}

    night.delete("ann/2.mp4", "partners/2.mp4", "quokka/2.mp4")
    assert tonight().orphans == 3

    with pytest.raises(Killed), killed_at(5):
        night.run(rules=rules, prune=True)
    assert tonight(prune=True).pruned == 3

    rules = [("partners/*", "copy for the web")]
    assert tonight(redo_stale=True).planned == {"stale": 2}

    night.delete("quokka/0.mp4", "quokka/1.mp4")
    with pytest.raises(Killed), killed_at(4):
        forget(night.output, [f"{night.uploads}/quokka"])
    assert night.places_that_hold("quokka")
    assert tonight().counts == {}
    assert night.places_that_hold("quokka") == []

    assert tonight(prune=True).skipped == {"done": 4, "rejected": 1}
    assert night.outputs() == {
        "ann/0.mp4.webm": "extension webm",
        "ann/urgent.mp4.out": "now",
        "partners/0.mp4.out": "p",
        "partners/1.mp4.out": "p",
    }


def each_kill(night, killed_at, command):
    """Kills the command at each of its changes in turn, every time from the same OUTPUT."""
    saved = shutil.copytree(night.output.url, f"{night.output}-saved")
    for fatal in itertools.count():
        shutil.rmtree(night.output.url)
        shutil.copytree(saved, night.output.url)
        try:
            with killed_at(fatal):
                command()
        except Killed:
            yield
        else:
            assert fatal > 8
            return


@pytest.fixture
def one_deleted(night, tmp_path):
    night.upload({"quokka/a.mp4": "x", "bob/b.mp4": "x"})
    night.run()
    shutil.move(f"{night.uploads}/quokka", tmp_path)
    return night


def test_forget_can_be_killed_at_any_point(one_deleted, killed_at):
    night = one_deleted
    for _ in each_kill(night, killed_at, lambda: forget(night.output, [f"{night.uploads}/quo*"])):
        forget(night.output, [f"{night.uploads}/quo*"])
        assert (night.places_that_hold("quokka"), list(night.records())) == ([], ["bob/b.mp4"])


@pytest.mark.parametrize("comes_back", [False, True])
def test_prune_can_be_killed_at_any_point(one_deleted, killed_at, tmp_path, comes_back):
    night = one_deleted
    for _ in each_kill(night, killed_at, lambda: night.run(prune=True)):
        if comes_back:
            shutil.copytree(tmp_path / "quokka", f"{night.uploads}/quokka")
        night.run(prune=True)
        assert len(night.outputs()) == 1 + comes_back
        night.check_agreement()
        shutil.rmtree(f"{night.uploads}/quokka", ignore_errors=True)
