"""Shows how a run is doing: a bar on a terminal, plain lines in a log."""

import sys
import time
from typing import Protocol

_LINE_EVERY_S = 15.0
_CONTROL_CHARACTERS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


class Display(Protocol):
    def update(self, share: float, text: str) -> None: ...

    def note(self, line: str) -> None: ...

    def close(self) -> None: ...


def open_display(title: str, quiet: bool) -> Display:
    if quiet:
        return _Silence()
    return _Bar(title) if sys.stderr.isatty() else _Lines(title)


def printable(text: str) -> str:
    """Uploaders choose the files' names, which must neither steer a terminal nor forge a line of the log."""
    return text.encode(errors="backslashreplace").decode().translate(_CONTROL_CHARACTERS)


class _Silence:
    def update(self, share: float, text: str) -> None:
        pass

    def note(self, line: str) -> None:
        pass

    def close(self) -> None:
        pass


class _Lines(_Silence):
    def __init__(self, title: str) -> None:
        self._title = title
        self._next_line_at = time.monotonic() + _LINE_EVERY_S / 3

    def update(self, share: float, text: str) -> None:
        if time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _LINE_EVERY_S
            self.note(f"{self._title}: {share:.0%}, {text}")

    def note(self, line: str) -> None:
        print(printable(line), file=sys.stderr, flush=True)


class _Bar:
    def __init__(self, title: str) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = (title, BarColumn(16), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("starting", total=1.0)
        self._bar.start()

    def update(self, share: float, text: str) -> None:
        self._bar.update(self._task, completed=share, description=text)

    def note(self, line: str) -> None:
        self._bar.console.print(printable(line), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def close(self) -> None:
        self._bar.stop()
