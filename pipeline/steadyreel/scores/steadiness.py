"""From the tracker's steps to a video's scores. Steps are reduced in batches, to a few numbers for each frame."""

from dataclasses import dataclass, field

import numpy as np

from steadyreel.core.mesh import Floats
from steadyreel.core.tracking.consensus import (
    agree,
    moves_of,
    of_scenery,
    quantile,
    smoothed,
    support,
    to_pixels,
    trust,
)
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.core.units import DIAGONAL_PX, TICKS_PER_S
from steadyreel.scores.path_scores import FEWEST_FRAMES, mv_mse, stability
from steadyreel.scores.settings import ScoreSettings
from steadyreel.scores.viewing import ViewingExperience

SURE = 0.7
_LEAST_CONFIDENCE = 0.2
_LONGEST_INTERVAL_S = 1.5  # a frame held for longer is a pause, not motion
_BATCH = 64
_FLOW_REACH = 28.0  # about half the distance between tracked points
_FRAME = np.dtype(
    [(name, np.float32) for name in ("interval_s", "shake", "wobble", "support", "turn", "layer_doubt")]
    + [("time_s", np.float64), ("shift", np.complex64), ("cut", np.bool_), ("testable", np.bool_)]
)
_TRACKED = ("shake", "wobble", "ve", "stability", "stability_translation", "stability_rotation", "mv_mse")
_LITTLE_DETAIL = "too little detail could be tracked"
_LAYERS = "two layers move differently across the picture, as with a watermark"


@dataclass(frozen=True)
class Steadiness:
    """One video's scores, as docs/scores.md defines them. `unmeasured` says why any of them is None."""

    frames: int
    confidence: float = 0.0
    shake: float | None = None
    wobble: float | None = None
    ve: float | None = None
    stability: float | None = None
    stability_translation: float | None = None
    stability_rotation: float | None = None
    mv_mse: float | None = None
    itf: float | None = None
    timeline: list[float | None] | None = None
    unmeasured: dict[str, str] = field(default_factory=dict)

    @property
    def is_sure(self) -> bool:
        """Whether a decision may rest on the shake."""
        return self.shake is not None and self.confidence >= SURE


class ShakeAccumulator:
    """Takes one video's steps in order, the first frame's included."""

    def __init__(self, aspect: float, settings: ScoreSettings) -> None:
        self._aspect = aspect
        self._viewing = ViewingExperience(aspect, settings)
        columns, rows = (17, 11) if aspect >= 1 else (11, 17)
        self._mesh = to_pixels(np.stack(np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)), -1), aspect)
        self._grid = self._mesh[1::2, 1::2].ravel()
        self._steps: list[Tracks] = []  # the first is already counted, and gives the second its acceleration
        self._times_s: list[float] = []  # from the frame before that first step
        self._frames = [np.empty(0, _FRAME)]

    def add(self, step: Tracks, time_s: float) -> None:
        if not self._steps:
            self._times_s.append(time_s - 1 / TICKS_PER_S)
        self._steps.append(step)
        self._times_s.append(time_s)
        if len(self._steps) > _BATCH:
            self._reduce()

    def result(self) -> Steadiness:
        self._reduce()
        frames = np.concatenate(self._frames)
        count = len(frames) + len(self._steps)
        testable, measured = frames[frames["testable"]], frames[frames["support"] > 0]
        if not len(testable):
            return _unmeasured(count, 0.0, "no shot lasts three frames")
        tracked = float(testable["support"].mean())
        # Two layers show only while they move apart, so doubt in half of the frames is total.
        doubts = frames["layer_doubt"][np.isfinite(frames["layer_doubt"])]
        undoubted = max(0.0, 1 - 2 * float(doubts.sum()) / max(1, len(doubts)))
        confidence = tracked * undoubted
        if confidence < _LEAST_CONFIDENCE:
            return _unmeasured(count, confidence, _LAYERS if undoubted < tracked else _LITTLE_DETAIL)

        shifts, turns = (np.cumsum(np.nan_to_num(frames[name]), dtype=complex) for name in ("shift", "turn"))
        parts: list[float | None] = [None, None]
        if len(frames) >= FEWEST_FRAMES:
            parts = [stability(np.abs(shifts)), stability(turns.real * DIAGONAL_PX / 2)]
        velocities = frames["shift"] * (1 / (frames["interval_s"] * TICKS_PER_S))
        scores = {
            "shake": float(np.average(measured["shake"], weights=measured["interval_s"])),
            "wobble": float(np.average(measured["wobble"], weights=measured["interval_s"])),
            "ve": self._viewing.result(),
            "stability": min((part for part in parts if part is not None), default=None),
            "stability_translation": parts[0],
            "stability_rotation": parts[1],
            "mv_mse": mv_mse(velocities, frames["cut"], float(np.median(frames["interval_s"]))),
        }
        reason = "too few frames" if len(frames) < FEWEST_FRAMES else "the path is still, so it has no spectrum"
        unmeasured = {name: reason for name, score in scores.items() if score is None}
        timeline = _by_second(measured, frames["time_s"][0] - frames["interval_s"][0], frames["time_s"][-1])
        return Steadiness(count, confidence, **scores, timeline=timeline, unmeasured=unmeasured)

    def _reduce(self) -> None:
        steps, times_s = self._steps, np.array(self._times_s)
        if len(steps) < 2:
            return
        self._steps, self._times_s = steps[-1:], self._times_s[-2:]
        intervals_s = _evened(np.diff(times_s)).astype(np.float32)
        cuts = np.array([step.cut for step in steps]) | (intervals_s > _LONGEST_INTERVAL_S)
        places, moves = moves_of(steps, self._aspect)
        moves[cuts] = np.nan
        frames = np.zeros(len(steps) - 1, _FRAME)
        frames["time_s"], frames["interval_s"], frames["cut"] = times_s[2:], intervals_s[1:], cuts[1:]
        frames["testable"] = ~cuts[1:] & ~cuts[:-1]

        ticks = intervals_s[:, None] * TICKS_PER_S
        accelerations = np.diff(moves * (1 / ticks), axis=0) * (2 / (ticks[1:] + ticks[:-1]))
        same_point = np.array([step.start[:, 0] for step in steps[1:]]) == [step.end[:, 0] for step in steps[:-1]]
        accelerations[~same_point] = np.nan
        still = np.array([step.still for step in steps[1:]])
        lengths = np.abs(moves)
        longer = np.maximum(lengths[1:], lengths[:-1])
        accelerations = of_scenery(accelerations, longer, still)
        places, moves = places[1:], moves[1:]
        shared = agree(places, accelerations)
        frames["shake"] = np.abs(shared.at(self._grid)).mean(axis=1)
        frames["wobble"] = quantile(shared.misses, 0.5)[:, 0]
        surely_still = still & frames["testable"]
        frames["support"] = support(accelerations).clip(min=surely_still)

        camera, known = (
            agree(places, of_scenery(moves, moves, still), rounds=3),
            (support(moves) > 0) | (still & ~cuts[1:]),
        )
        frames["shift"] = np.where(known, camera.shift[:, 0], np.nan)
        frames["turn"] = np.where(known, np.angle(1 + camera.twist[:, 0]), np.nan)
        frames["layer_doubt"] = np.array([step.layer_doubt for step in steps[1:]], float)
        self._frames.append(frames)

        # The viewer follows moving subjects too, so only a point far off all the others is doubted.
        weights = trust(np.abs(moves - camera.at(places)), 30 * camera.scatter + 10)
        flows = camera.at(self._mesh.ravel()).reshape(-1, *self._mesh.shape)
        flows += smoothed(places, moves - camera.at(places), weights, self._mesh, _FLOW_REACH, prior=0.01)
        for flow, interval_s, is_known in zip(flows, intervals_s[1:].tolist(), known, strict=True):
            if is_known:
                self._viewing.add(flow, interval_s)
            else:
                self._viewing.end_stretch()


def _evened(intervals_s: Floats) -> Floats:
    """Intervals near the usual one made equal: a clock's rounding and jitter would read as shake in every pan."""
    usual = np.abs(intervals_s / np.sort(intervals_s)[len(intervals_s) // 2] - 1) < 0.2
    return np.where(usual, intervals_s[usual].mean(), intervals_s)


def _by_second(frames: np.ndarray, first_s: float, last_s: float) -> list[float | None]:
    seconds, length = (frames["time_s"] - first_s + 1e-3).astype(np.intp), int(last_s - first_s + 1e-3) + 1
    totals, counts = np.bincount(seconds, frames["shake"], length), np.bincount(seconds, minlength=length)
    return [round(float(total / count), 2) if count else None for total, count in zip(totals, counts, strict=True)]


def _unmeasured(frames: int, confidence: float, reason: str) -> Steadiness:
    return Steadiness(frames, confidence, unmeasured=dict.fromkeys(_TRACKED, reason))
