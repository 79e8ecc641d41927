"""Streams shuffled batches from shards in bounded memory.

A few *lanes* each hold one segment. Runs are drawn from the lanes in turn, so neighbouring runs come from different
videos, and after a few runs a lane moves on to the next segment of a shuffled order. Every choice is a function of
the seed and the run's number, so a resumed stream is the same stream and skips nothing to get there.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
import pyarrow as pa
import torch

from steadyreel.core.streams import prefetch
from steadyreel.errors import UsageError
from steadyreel.model.data.batch import Batch, Frames, Needs, Pick
from steadyreel.model.data.frames import decoded, truth_of
from steadyreel.model.data.shards import Segment, Shards
from steadyreel.model.history import frames_aged

_LANES = 32
_RUNS_A_VISIT = 8
_BATCHES_AHEAD = 3


@dataclass(frozen=True)
class WorkerRank:
    """One worker's place among all."""

    rank: int = 0
    workers: int = 1


def usable_segments(shards: Shards, needs: Needs, workers: int = 1) -> list[Segment]:
    known = [segment for segment in shards.training if segment.has_truth or not needs.truth]
    if not known:
        raise UsageError(
            f"this recipe learns from true transforms, and no training pair in {shards.place} has them: "
            "make pairs with `steadyreel synthesize`, or use `--recipe paper`"
        )
    usable = [segment for segment in known if segment.frames >= needs.run_length]
    if not usable:
        raise UsageError(f"no training pair in {shards.place} has the {needs.run_length} frames that one run takes")
    if len(usable) < workers:
        raise UsageError(f"{shards.place} has {len(usable)} segments to train on, too few for {workers} workers")
    return usable


class BatchStream:
    def __init__(self, shards: Shards, needs: Needs, seed: int, worker: WorkerRank = WorkerRank()) -> None:
        self.segments = usable_segments(shards, needs, worker.workers)[worker.rank :: worker.workers]
        self._shards, self._needs, self._seed = shards, needs, (seed, worker.rank)
        self._lanes: list[tuple[Segment, pa.Table] | None] = [None] * min(_LANES, len(self.segments))

    def batches(self, first: int = 0) -> Generator[Batch, None, None]:
        """Endless, and decoded on another thread a little ahead of use."""
        return prefetch((self.batch(number) for number in count(first)), _BATCHES_AHEAD)

    def batch(self, number: int) -> Batch:
        runs = [self._run(number * self._needs.runs + place) for place in range(self._needs.runs)]
        frames = {name: picked(runs, pick) for name, pick in self._needs.picks.items()}
        return Batch(frames, torch.tensor([table["aspect"][0].as_py() for table, _ in runs]))

    def _run(self, number: int) -> tuple[pa.Table, int]:
        """A segment, and the row at which the run starts."""
        turn, lane = divmod(number, len(self._lanes))
        visit = (turn + lane % _RUNS_A_VISIT) // _RUNS_A_VISIT  # staggered, so that reading is spread evenly
        epoch, place = divmod(visit * len(self._lanes) + lane, len(self.segments))
        # With a lane for every segment, a new order would only put one video in two lanes at once.
        epoch *= len(self.segments) > len(self._lanes)
        segment = self.segments[_order(len(self.segments), (*self._seed, epoch))[place]]
        held = self._lanes[lane]
        if held is None or held[0] != segment:
            sides = {pick.side for pick in self._needs.picks.values()}
            held = self._lanes[lane] = segment, self._shards.read(segment, sides)
        starts = segment.frames - self._needs.run_length + 1
        return held[1], segment.lead_in + int(np.random.default_rng([number, *self._seed]).integers(starts))


@lru_cache(maxsize=4)
def _order(length: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(length)


def picked(runs: list[tuple[pa.Table, int]], pick: Pick) -> Frames:
    """The picked frames of runs, each given as a segment and its starting row."""
    parts = []
    for table, start in runs:
        times_s = table["time_s"].to_numpy()
        rows = frames_aged(times_s, np.maximum(start + np.array(pick.offsets), 0), pick.ages_s).ravel()
        pictures = {row: np.atleast_3d(decoded(table, pick.side, row, pick.colour)) for row in set(rows.tolist())}
        pixels = np.array([pictures[row].transpose(2, 0, 1) for row in rows.tolist()])
        truth = (truth_of(table, name)[rows] for name in ("transform", "flow"))
        parts.append((pixels, table["frame"].to_numpy()[rows], times_s[rows].astype(np.float32), *truth))
    return Frames(*(torch.from_numpy(np.stack(field)) for field in zip(*parts, strict=True)))
