"""Where and when each packet of a stream is. Declared rates, durations and counts are often wrong."""

from array import array
from functools import cached_property

import av
import numpy as np

_USUAL_INTERVAL_S = 1 / 30
_SHORTEST_INTERVAL_S = 1 / 250
_EVEN_WITHIN_S = 0.005
_LONGEST_SOUND_S = 0.05  # Beyond twice the usual packet.
_KEYFRAME, _HIDDEN, _CORRUPT = 1, 2, 4


class PacketTable:
    """A row for each packet, in the file's order. Call `add` for each, and then `close`. Times are in ticks."""

    def __init__(self, kind: str, tick_s: float) -> None:
        self.kind, self.tick_s = kind, tick_s
        self.size_bytes = 0
        self._rows, self._next_dts = array("q"), 0

    def add(self, position: int, packet: av.Packet) -> None:
        pts, dts, duration = packet.pts, packet.dts, packet.duration or 0
        if pts is None and dts is None and self.kind == "video" and duration * self.tick_s < _SHORTEST_INTERVAL_S:
            duration = round(_USUAL_INTERVAL_S / self.tick_s)  # A raw stream's declared rate may be that of some clock.
        dts = dts if dts is not None else pts if pts is not None else self._next_dts
        flags = _KEYFRAME * packet.is_keyframe + _HIDDEN * packet.is_discard + _CORRUPT * packet.is_corrupt
        self._rows.extend((position, dts if pts is None else pts, dts, duration, flags))
        self._next_dts = dts + duration
        self.size_bytes += packet.size

    def close(self) -> None:
        self.positions, self.pts, self.dts, self.durations, flags = np.frombuffer(self._rows, np.int64).reshape(-1, 5).T
        self.keyframes, self.corrupt = flags & _KEYFRAME > 0, flags & _CORRUPT > 0
        self.shown = flags & _HIDDEN == 0
        """False for the packets that an edit list hides."""
        self.count = int(self.shown.sum())
        self._shifts = np.zeros(len(flags), np.int64)
        if self.kind == "audio" and len(flags) > 2:  # MP4 has no gaps: it makes the packet before one last longer.
            usual = np.median(self.durations)
            self.durations[:-1][self.durations[:-1] > 2 * usual + _LONGEST_SOUND_S / self.tick_s] = usual

    def shift(self, packets: slice, seconds: float | np.ndarray) -> None:
        ticks = np.round(np.divide(seconds, self.tick_s)).astype(np.int64)
        for column in (self.pts, self.dts, self._shifts):
            column[packets] += ticks

    @property
    def shifts(self) -> dict[int, int]:
        """The ticks that `shift` has added, from each packet's number on."""
        return {int(number): int(self._shifts[number]) for number in np.flatnonzero(np.diff(self._shifts, prepend=0))}

    @property
    def times_s(self) -> np.ndarray:
        """When the shown packets start, in rising order."""
        return np.sort(self.pts[self.shown]) * self.tick_s

    @property
    def start_s(self) -> float:
        return float(self.pts[self.shown].min() * self.tick_s) if self.count else 0.0

    @property
    def end_s(self) -> float:
        return float((self.pts + self.durations)[self.shown].max() * self.tick_s) if self.count else 0.0

    @property
    def interval_s(self) -> float:
        """The usual time from one packet to the next."""
        steps_s = np.diff(np.unique(self.times_s))
        if not len(steps_s):
            return _USUAL_INTERVAL_S
        return min(float(np.median(steps_s)), float(steps_s.sum()) / (self.count - 1))

    @cached_property
    def lengths_s(self) -> np.ndarray:
        """How long each packet lasts."""
        return np.where(self.durations > 0, self.durations * self.tick_s, self.interval_s)

    @property
    def gaps_s(self) -> np.ndarray:
        """From the end of the packet before to the start of each."""
        return np.append(0, np.diff(self.dts) * self.tick_s - self.lengths_s[:-1])

    @property
    def has_even_ends(self) -> bool:
        """Whether the first and the last few frames all last about as long as each other."""
        times_s = self.times_s
        steps_s = np.diff(times_s if self.end_s == times_s[-1] else np.append(times_s, self.end_s))
        return len(steps_s) < 2 or np.ptp([*steps_s[:2], *steps_s[-3:]]) < _EVEN_WITHIN_S
