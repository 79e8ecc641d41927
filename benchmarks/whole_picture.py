"""How true filled edges and kept graphics are, on uploads whose hidden scenery is known."""

import json
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import tyro

from benchmarks.contenders import print_table, run_steadyreel, videos_in

_LOWER_IS_WORSE = ("view", "inside_db", "fill_db")


def main(footage: Path, work: Path, /, tool: str, flags: tuple[str, ...] = ()) -> None:
    """Makes uploads from each clip, stabilizes them, and prints each score's mean and worst for each kind.

    Args:
        footage: A folder of shaky clips.
        work: Where the uploads are kept, and the results go.
        tool: A command that knows the truth. `make CLIP FOLDER SEED` adds FOLDER/uploads/NAME.KIND.mp4, and
            `score FOLDER OUTPUT` prints a line of JSON for each, with `upload` (NAME.KIND) and its scores.
        flags: Further flags of `steadyreel stabilize`.
    """
    for seed, clip in enumerate(videos_in(footage)):
        if not any((work / "uploads").glob(f"{clip.stem}.*")):
            subprocess.run([*shlex.split(tool), "make", clip, work, str(seed)], check=True)
    run_steadyreel(work / "uploads", work / "out", ["--save-motion", *flags])
    lines = subprocess.run([*shlex.split(tool), "score", work, work / "out"], check=True, stdout=subprocess.PIPE).stdout
    (work / "scores.jsonl").write_bytes(lines)

    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in map(json.loads, lines.splitlines()):
        kind = row.pop("upload").rpartition(".")[2]
        for name, value in row.items():
            scores[kind][name] += [] if value is None else [value]

    def cell(name: str, values: list[float]) -> str:
        return f"{fmean(values):.3f} ({(min if name in _LOWER_IS_WORSE else max)(values):.3f})" if values else ""

    names = list(dict.fromkeys(name for by_name in scores.values() for name in by_name))
    print_table(["", *names], ([kind, *(cell(name, found[name]) for name in names)] for kind, found in scores.items()))


if __name__ == "__main__":
    tyro.cli(main)
