"""Tests and times the GPU path within 8 minutes. It needs neither Ray nor PyAV, nor steadyreel installed.

python -m benchmarks.gpu [--device cpu] [--tiny] [PART ...]

Each part runs in a process of its own with a time limit, so an error, a crash or a hang ends only that part.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.contenders import print_table

_REPOSITORY = Path(__file__).resolve().parents[2]
_TOTAL_S = 470
# Each part's function and its share of the time, in seconds. What one leaves unused goes to those after it.
_PARTS = {
    "machine": ("checks:machine", 30),
    "compact": ("streams:compact", 35),
    "paper": ("streams:paper", 35),
    "published": ("streams:published", 40),
    "warp": ("streams:filled_warp", 40),
    "train-compact": ("training:compact", 40),
    "train-paper": ("training:paper", 55),
    "tests": ("checks:tests", 75),
    "videos": ("videos:whole_videos", 120),
}
_SKIPPED = 77


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(_PARTS)}")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--tiny", action="store_true", help="a few frames and steps, to try the command itself")
    parser.add_argument("--here", action="store_true", help="run one part in this process, with no time limit")
    flags = parser.parse_args()
    if unknown := set(flags.parts) - _PARTS.keys():
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    if flags.here:
        return _run_here(flags.parts[0], flags.device, flags.tiny)

    names, deadline, rows = flags.parts or list(_PARTS), time.monotonic() + _TOTAL_S, []
    for number, name in enumerate(names):
        print(f"## {name}\n", flush=True)
        began = time.monotonic()
        limit_s = deadline - began - sum(_PARTS[later][1] for later in names[number + 1 :])
        result = _run_apart([name, "--device", flags.device, *["--tiny"] * flags.tiny], limit_s)
        rows.append([name, result, round(time.monotonic() - began)])
    print("## all\n")
    print_table(["part", "result", "seconds"], rows)
    return int(any(result not in ("done", "skipped") for _, result, _ in rows))


def _run_here(name: str, device: str, is_tiny: bool) -> int:
    why_skipped = resolve_name(f"{__package__}.{_PARTS[name][0]}")(device, is_tiny)
    if why_skipped:
        print(f"Skipped: {why_skipped}.\n")
    return _SKIPPED if why_skipped else 0


def _run_apart(arguments: list[str], limit_s: float) -> str:
    folders = filter(None, [str(_REPOSITORY / "pipeline"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "PYTHONUNBUFFERED": "1"}
    environment.pop("RAY_ADDRESS", None)
    command = [sys.executable, "-m", __package__, "--here", *arguments]
    part = subprocess.Popen(command, cwd=_REPOSITORY, env=environment, start_new_session=True)
    try:
        status = part.wait(limit_s)
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(part.pid, signal.SIGKILL)
    return {0: "done", _SKIPPED: "skipped"}.get(status, "crashed" if status < 0 else "failed")


if __name__ == "__main__":
    sys.exit(main())
