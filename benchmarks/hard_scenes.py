"""The share of the shake that each method leaves in spoiled footage whose true camera path is known."""

from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from statistics import fmean
from subprocess import CalledProcessError

import pyarrow.parquet as pq
import tyro

from benchmarks.contenders import output_of, print_table, run_contender, scored_by, videos_in


def main(
    work: Path, sets: list[Path], /, scorer: str, contenders: tuple[str, ...] = ("generator", "tracker", "vid.stab")
) -> None:
    """Stabilizes each set of scenes with each contender, and prints the mean and the worst share over the sets.

    Args:
        work: Where the stabilized scenes go.
        sets: Folders with the same scenes under the same names, each filmed with other shake.
        scorer: A command that knows the true paths. Given SCENE STABILIZED, it prints a line of JSON with the shake
            `before` and `after`, `least_crop` and `frames_outside`.
        contenders: vid.stab, or a method of steadyreel's with any further flags.
    """
    results = {}
    for name in contenders:
        jobs = []
        for number, scenes in enumerate(sets):
            run_contender(name, scenes, work / name / str(number))
            jobs += [(scene, output_of(scene, work / name / str(number))) for scene in videos_in(scenes)]
        with ThreadPoolExecutor(cpu_count()) as threads:
            scores = threads.map(lambda pair: _score(scorer, *pair), jobs)
            # A scene with no shake has no share.
            results[name] = [
                (job[0].stem, score) for job, score in zip(jobs, scores, strict=True) if score.get("before")
            ]

    def cell(name: str, scene: str) -> str:
        shares = [score["after"] / score["before"] for each, score in results[name] if each == scene]
        return f"{fmean(shares):.3f} ({max(shares):.3f})" if shares else ""

    scenes_named = [scene.stem for scene in videos_in(sets[0])]
    rows = [[scene, *(cell(name, scene) for name in contenders)] for scene in scenes_named]
    rows.append(["least crop", *(min(score["least_crop"] for _, score in results[name]) for name in contenders)])
    rows.append(
        ["frames outside", *(sum(score["frames_outside"] for _, score in results[name]) for name in contenders)]
    )
    rows.append(["left unchanged", *(_unchanged(work / name) for name in contenders)])
    print_table(["scene", *contenders], rows)


def _score(scorer: str, scene: Path, output: Path) -> dict:
    """Empty if the scorer fails, as it may on an exact copy or a scene with too little detail."""
    try:
        return scored_by(scorer, scene, output)
    except CalledProcessError:
        return {}


def _unchanged(folder: Path) -> str:
    rows = [row for file in folder.glob("*/metrics/*/*.parquet") for row in pq.read_table(file).to_pylist()]
    return ", ".join(sorted({Path(row["source"]).stem for row in rows if row["status"] == "unchanged"}))


if __name__ == "__main__":
    tyro.cli(main)
