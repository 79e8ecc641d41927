"""Times `--help`, and `query`, `report` and `explain` on made-up rows, beside a bare `import torch`."""

import os
import random
import statistics
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import tyro

from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.places import Place

_SQL = "SELECT source, shake_before, shake_after, reason FROM videos ORDER BY shake_after DESC LIMIT 10"
_NIGHTS = 10
_TROUBLES = [
    ("rejected", "no_picture", "it has no video stream"),
    ("rejected", "cut_short", "it is cut short after frame 212"),
    ("failed", "worker_died", "the worker died"),
]


def main(rows: int = 1_000_000, repeats: int = 3, keep: Path | None = None) -> None:
    """Prints the median CPU time of each whole process.

    Args:
        rows: How many rows to make up.
        repeats: How often to run each command.
        keep: A folder in which to leave the rows and the report. Rows that are there already are used as they are.
    """
    with TemporaryDirectory() as scratch:
        output = str(keep or scratch)
        if not Path(output, "metrics").exists():
            write_made_up_rows(Place.of(output), rows)
        steadyreel = str(Path(sys.executable).with_name("steadyreel"))
        commands = {
            "`import torch`": [sys.executable, "-c", "import torch"],
            "`stabilize --help`": [steadyreel, "stabilize", "--help"],
            "`query`, the ten shakiest": [steadyreel, "query", output, _SQL],
            "`report`": [steadyreel, "report", output],
            "`explain`": [steadyreel, "explain", output, "IMG_000007.MOV"],
        }
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(repeats):
            for name, command in commands.items():
                started = _children_cpu_s()
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                seconds[name].append(_children_cpu_s() - started)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"| {rows:,} rows | CPU seconds | of `import torch` |\n|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} | {median / medians['`import torch`']:.2f} |")


def _children_cpu_s() -> float:
    return os.times().children_user + os.times().children_system


def write_made_up_rows(output: Place, count: int) -> None:
    chance = random.Random(0)
    writer = RowWriter(output)
    first_night = datetime.now(UTC).replace(hour=1, minute=0) - timedelta(days=_NIGHTS)
    for number in range(count):
        night = chance.randrange(_NIGHTS)
        finished_at = first_night + timedelta(days=night, seconds=chance.uniform(0, count / 20))
        source = f"s3://uploads/{finished_at:%Y/%m/%d}/IMG_{number:06}.MOV"
        row = Row(source=source, run_id=f"night-{night}", finished_at=finished_at, **_made_up_result(chance))
        writer.add(row)
        if row.status == "stabilized" and night == _NIGHTS - 1 and number % 10 == 0:
            shake = row.shake_after * chance.lognormvariate(-0.3, 0.3)
            writer.add(replace(row, label="smoother", run_id="trial", shake_after=shake, cropping=row.cropping - 0.03))
        if number % 100_000 == 0:
            writer.flush()
    writer.flush()
    publish_pending(output)


def _made_up_result(chance: random.Random) -> dict:
    if chance.random() < 0.02:
        status, code, reason = chance.choices(_TROUBLES, [6, 3, 1])[0]
        return {"status": status, "reason_code": code, "reason": reason}
    seconds, steady = chance.randint(10, 110), chance.random() < 0.15
    before = chance.lognormvariate(-2 if steady else 1.1, 0.6)
    after = before if steady else before * chance.lognormvariate(-2, 0.4)
    swell = [chance.lognormvariate(-0.1, 0.45) for _ in range(seconds)]
    return {
        "status": "unchanged" if steady else "stabilized",
        "reason": "steady already" if steady else None,
        "reason_code": "steady" if steady else None,
        "shake_before": before,
        "shake_after": after,
        "ve_before": 1 / (1 + (before / 4) ** 2),
        "ve_after": 1 / (1 + (after / 1.5) ** 2),
        "timeline_before": [round(before * share, 2) for share in swell],
        "timeline_after": [round(after * share, 2) for share in swell],
        "confidence_after": chance.uniform(0.8, 1),
        "cropping": 1.0 if steady else chance.uniform(0.85, 0.95),
        "distortion": chance.uniform(0.96, 1),
        "stability": chance.uniform(0.7, 0.95),
        "frames": 30 * seconds,
        "cpu_s": 1.7 * seconds,
        "bytes_out": 1_500_000 * seconds,
        "duration_s": float(seconds),
        "total_s": seconds * chance.uniform(0.8, 1.2),
    }


if __name__ == "__main__":
    tyro.cli(main)
