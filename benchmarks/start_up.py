"""The fixed cost of a run: the whole process's time on clips of a few frames.

python -m benchmarks.start_up
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tyro

from benchmarks.contenders import print_table
from benchmarks.loopback import confine_to_this_machine
from tests.clips import shaky_clip

_FROM_PYTHON = (
    "import sys, steadyreel; "
    "steadyreel.stabilize(*sys.argv[1:3], ray_address=sys.argv[3] or None, redo=True, quiet=True)"
)


def main(repeats: int = 3) -> None:
    """Prints the least of `repeats` times, in seconds."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        confine_to_this_machine(folder)
        (folder / "uploads").mkdir()
        for seed in range(2):
            shaky_clip(folder / f"uploads/{seed}.mp4", 16, seed=seed)
        cases = {
            "One file": (folder / "uploads/0.mp4", ""),
            "A folder": (folder / "uploads", ""),
            "A folder, on a private Ray": (folder / "uploads", "local"),
        }
        rows = []
        for number, (case, (place, address)) in enumerate(cases.items()):
            places, flags = [place, folder / str(number)], ["--ray-address", address] if address else []
            commands = (
                [sys.executable, "-m", "steadyreel", "stabilize", *places, "--redo", "--quiet", *flags],
                [sys.executable, "-c", _FROM_PYTHON, *places, address],
            )
            row = [case]
            for command in commands:
                wall_s, cpu_s = map(min, zip(*(_timed(command) for _ in range(repeats)), strict=True))
                row += [f"{wall_s:.1f}", "" if address else f"{cpu_s:.1f}"]  # nobody waits for Ray's processes
            rows.append(row)
    print_table(["INPUT", "The command, s", "Its CPU s", "From Python, s", "Its CPU s"], rows)


def _timed(command: list[object]) -> tuple[float, float]:
    before = os.times()
    subprocess.run(command, check=True)
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, cpu_s


if __name__ == "__main__":
    tyro.cli(main)
