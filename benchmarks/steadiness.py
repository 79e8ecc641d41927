"""How steady each method leaves a folder of real shaky clips, beside vid.stab."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from statistics import fmean, geometric_mean

import pyarrow.parquet as pq
import tyro

from benchmarks.contenders import STEADYREEL, output_of, print_table, run_contender, scored_by, videos_in

_MEANS = {"shake": geometric_mean, "wobble": geometric_mean} | dict.fromkeys(
    ("ve", "stability", "crop", "distortion", "sharpness", "outside"), fmean
)
_COLUMNS = {"shake": "shake_after", "wobble": "wobble_after", "ve": "ve_after", "crop": "cropping"}


def main(
    footage: Path,
    work: Path,
    /,
    contenders: tuple[str, ...] = ("generator", "tracker", "generator --online", "vid.stab"),
    scorer: str | None = None,
) -> None:
    """Stabilizes every clip with each contender, and scores the results from their pixels.

    Args:
        footage: A folder of shaky clips.
        work: Where the stabilized clips go.
        contenders: vid.stab, or a method of steadyreel's with any further flags.
        scorer: A command to use in place of `steadyreel evaluate`. Given SOURCE or SOURCE STABILIZED, it prints a line
            of JSON with any of shake, wobble, ve, stability, crop, distortion, sharpness and outside.
    """
    clips = videos_in(footage)
    scores = {"source": _score(footage, None, work, scorer)}
    for name in contenders:
        run_contender(name, footage, work / name)
        scores[name] = _score(footage, work / name, work, scorer)

    def summary(rows: list[dict]) -> list[object]:
        values = {key: [row[key] for row in rows if row.get(key) is not None] for key in _MEANS}
        means = [mean(values[key]) if values[key] else "" for key, mean in _MEANS.items()]
        return [*means, min(values["crop"], default="")]

    print_table(["", *_MEANS, "least clip's crop"], ([name, *summary(rows)] for name, rows in scores.items()))
    for key in ("shake", "wobble", "ve", "stability", "crop", "distortion"):
        by_clip = ([clip.name, *(rows[i].get(key, "") for rows in scores.values())] for i, clip in enumerate(clips))
        print_table([key, *scores], by_clip)


def _score(footage: Path, results: Path | None, work: Path, scorer: str | None) -> list[dict]:
    clips = videos_in(footage)
    pairs = [(clip, output_of(clip, results)) if results else (clip,) for clip in clips]
    if scorer:
        with ThreadPoolExecutor(cpu_count()) as threads:
            return list(threads.map(lambda pair: scored_by(scorer, *pair), pairs))
    places = [results / "videos", work / "scores", "--originals", footage] if results else [footage, work / "scores"]
    label = results.name if results else "source"
    subprocess.run([STEADYREEL, "evaluate", *places, "--label", label, "--redo", "--quiet"], check=True)
    rows = pq.read_table(work / "scores/metrics").sort_by("finished_at").to_pylist()
    latest = {Path(row["source"]).resolve(): row for row in rows}
    return [{key: latest[pair[-1]].get(_COLUMNS.get(key, key)) for key in _MEANS} for pair in pairs]


if __name__ == "__main__":
    tyro.cli(main)
