import io
import time
from collections import Counter
from unittest import mock

from steadyreel.corpus.contract import Item, Outcome
from steadyreel.corpus.job import Job
from steadyreel.corpus.reporter import RunReporter
from steadyreel.corpus.summary import Summary
from steadyreel.runtime.display import open_display
from steadyreel.runtime.pool.contract import Finished, Heartbeat
from steadyreel.store.places import Entry


def job(size):
    return Job(Item("a", Entry("a", "/a", size, 0, "v") if size else None), None, "new")


def test_progress_goes_by_bytes_and_gives_the_time_left(monkeypatch):
    clock, display = mock.Mock(return_value=100.0), mock.Mock()
    monkeypatch.setattr(time, "monotonic", clock)
    large, small, sourceless = jobs = [job(300), job(100), job(0)]
    reporter = RunReporter(jobs, Summary("stabilize", "/out", planned=Counter(new=3)), mock.Mock(), display)
    clock.return_value = 110.0
    reporter(Heartbeat(workers=2, shares=[]))
    clock.return_value = 170.0
    reporter(Finished(sourceless, sourceless.end(Outcome("stabilized", row={"frames": 700})), attempts=1))
    reporter(Heartbeat(workers=2, shares=[(large, 0.25), (small, 0.25)]))
    display.update.assert_called_with(0.5, "1 of 3 files, 2 workers, 10 frames a second, 60 s left")


def test_a_log_gets_a_plain_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(time, "monotonic", clock := mock.Mock(return_value=0))
    display = open_display("stabilize", quiet=False)
    for second in range(1, 30):
        clock.return_value = second
        display.update(second / 100, "going")
    assert capsys.readouterr().err == "stabilize: 5%, going\nstabilize: 20%, going\n"


def test_a_terminal_gets_a_bar_and_names_stay_text(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    display = open_display("stabilize", quiet=False)
    display.update(0.5, "3 min left")
    display.note("rejected [/bold]:smile:.mp4")
    display.close()
    assert all(text in terminal.getvalue() for text in ("50%", "3 min left", "rejected [/bold]:smile:.mp4"))
