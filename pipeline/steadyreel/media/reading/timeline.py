"""Puts a file's packets on one unbroken timeline, with its tracks in sync.

Each track is cut into runs wherever its clock jumps. Runs that were timed by the same clock share one offset, which
is the least that lets each of them follow what its track had before.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from steadyreel.media.reading.packets import PacketTable

_JUMP_S = 0.5
_LONGEST_GAP_S = 10  # In all tracks at once, where the format lets the clock jump.
_LONGEST_STILL_S = 600
_REORDERED_PACKETS = 16


@dataclass(eq=False)
class _Run:
    table: PacketTable
    packets: slice
    position: int
    recording: int
    start_s: float
    end_s: float
    step_s: float
    """In decoding time, from the last packet of the previous run."""
    previous: "_Run | None"
    clock: "_Clock | None" = None
    offset_s: float = 0


@dataclass(eq=False)
class _Clock:
    recording: int
    start_s: float = np.inf
    end_s: float = -np.inf
    runs: dict[PacketTable, list[_Run]] = field(default_factory=lambda: defaultdict(list))


def splice(tables: list[PacketTable], recordings: list[int], discontinuous: bool) -> int:
    """Shift the tables' times, and return how many jumps were repairs rather than the joins of recordings."""
    timed = [table for table in tables if table.kind in ("video", "audio") and table.count]
    repairs = sum(_return_strays(table, discontinuous) for table in timed)
    runs = [run for table in timed for run in _runs(table, recordings, discontinuous)]
    picture_ends_s = {
        run.recording: run.end_s for run in sorted(runs, key=lambda r: r.end_s) if run.table.kind == "video"
    }
    clocks: list[_Clock] = []
    for run in sorted(runs, key=lambda run: run.position):
        run.clock = _clock_of(run, clocks, discontinuous, picture_ends_s.get(run.recording, np.inf), len(timed) == 1)
        if run.clock is None:
            clocks.append(clock := _Clock(run.recording))
            run.clock = clock
        run.clock.runs[run.table].append(run)
        run.clock.start_s, run.clock.end_s = min(run.clock.start_s, run.start_s), max(run.clock.end_s, run.end_s)
    for earlier, clock in pairwise(clocks):
        firsts = [first for first, *_ in clock.runs.values()]
        offset_s = max((r.previous.end_s + r.previous.offset_s - r.start_s for r in firsts if r.previous), default=0)
        for run in (run for own in clock.runs.values() for run in own):
            run.offset_s = offset_s
            run.table.shift(run.packets, offset_s)
        has_picture = any(table.kind == "video" for table in clock.runs)
        repairs += clock.recording == earlier.recording and not (discontinuous and has_picture)
    pictures = sorted((run for run in runs if run.table.kind == "video"), key=lambda run: run.position)
    for table in tables:
        if table.kind not in ("video", "audio") and pictures:  # Subtitles go with the picture beside them.
            beside = np.searchsorted([run.position for run in pictures[1:]], table.positions, side="right")
            table.shift(slice(None), np.array([run.offset_s for run in pictures])[beside])
    return repairs


def _jumps(table: PacketTable, discontinuous: bool) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the packets at which a track's clock jumps, and by how many seconds."""
    numbers = np.flatnonzero(table.shown)
    steps_s = np.diff(table.dts[numbers]) * table.tick_s
    lengths_s = table.lengths_s[numbers]
    jumps_s = steps_s - lengths_s[:-1]
    # Where decoding times are guessed, reordered frames step back too, but a keyframe never does.
    backward = (steps_s < -_JUMP_S) & (table.keyframes[numbers[1:]] | discontinuous | (table.kind == "audio"))
    jumped = backward | (jumps_s > _JUMP_S)
    return numbers[1:][jumped], jumps_s[jumped]


def _return_strays(table: PacketTable, discontinuous: bool) -> int:
    """Close each jump that the next one undoes, and one that leaves the first few packets behind."""
    numbers, jumps_s = _jumps(table, discontinuous)
    count = at = 0
    while at < len(numbers):
        if at + 1 < len(numbers) and abs(jumps_s[at] + jumps_s[at + 1]) < _JUMP_S:
            table.shift(slice(numbers[at], numbers[at + 1]), -jumps_s[at])
            count, at = count + 1, at + 1
        elif numbers[at] < 4 and (jumps_s[at] < 0 or (discontinuous and jumps_s[at] > _LONGEST_STILL_S)):
            table.shift(slice(numbers[at]), jumps_s[at])
            count += 1
        at += 1
    return count


def _runs(table: PacketTable, recordings: list[int], discontinuous: bool) -> list[_Run]:
    recording_of = np.searchsorted(recordings, table.positions, side="right") - 1
    cuts = {0, len(recording_of), *_jumps(table, discontinuous)[0], *(np.flatnonzero(np.diff(recording_of)) + 1)}
    runs: list[_Run] = []
    last_dts = 0
    for first, stop in pairwise(sorted(cuts)):
        if len(shown := first + np.flatnonzero(table.shown[first:stop])):
            head, tail = shown[:_REORDERED_PACKETS], shown[-_REORDERED_PACKETS:]
            start_s = float(table.pts[head].min() * table.tick_s)
            end_s = float((table.pts[tail] * table.tick_s + table.lengths_s[tail]).max())
            step_s, last_dts = float((table.dts[shown[0]] - last_dts) * table.tick_s), int(table.dts[shown[-1]])
            position, previous = int(table.positions[first]), runs[-1] if runs else None
            runs.append(
                _Run(table, slice(first, stop), position, int(recording_of[first]), start_s, end_s, step_s, previous)
            )
    return runs


def _clock_of(run: _Run, clocks: list[_Clock], discontinuous: bool, picture_end_s: float, alone: bool) -> _Clock | None:
    """The clock that timed a run, or None if it is the first on a new one."""
    if not clocks or clocks[-1].recording != run.recording:
        return None
    newest, table, first = clocks[-1], run.table, run.packets.start
    if run.previous is None or run.previous.recording != run.recording:
        return newest
    own, step_s = run.previous.clock, run.step_s
    assert own is not None
    if table.kind == "audio" and not discontinuous:
        # Any later, nothing is left to keep time with.
        paused = run.start_s < max(picture_end_s, own.end_s) + _LONGEST_GAP_S
    else:
        still = alone and not table.keyframes[first] and step_s < _LONGEST_STILL_S  # A recording starts on a keyframe.
        paused = not discontinuous or still or run.start_s < own.end_s + _LONGEST_GAP_S
    paused &= step_s > 0
    near = newest.start_s - _LONGEST_GAP_S < run.start_s < newest.end_s + _LONGEST_GAP_S
    if table not in newest.runs and near and not (paused and table.kind == "video"):
        return newest
    return own if paused else None
