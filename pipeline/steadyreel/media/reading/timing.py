"""Gives frames strictly increasing times, and changes only those that are broken."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise

import av

from steadyreel.media.frame import Frame
from steadyreel.media.reading.decode import Findings

_LONGEST_RUN = 8  # Of equal timestamps that ticks can part within a millisecond.
_RESTART_S = 1.0  # A longer step back means that the clock started again.


def fine_time_base(tick: Fraction) -> Fraction:
    """A unit of at most 0.1 ms, in which MP4 can count, and which holds the source's timestamps exactly if it can."""
    if tick.denominator > 120_000:
        return Fraction(1, 90_000)
    return Fraction(1, tick.denominator * math.ceil(10_000 / tick.denominator))


class TimestampRepairer:
    """Repairs one stream's timestamps, in order. All values are in ticks."""

    def __init__(self, tick: Fraction, interval_s: float) -> None:
        self.interval = max(1, round(interval_s / tick))
        self.repairs = 0
        self._restart = round(_RESTART_S / tick)
        self._offset = self._run = 0
        self._last: int | None = None
        self._last_stamp: int | None = None

    def time(self, stamp: int | None, next_stamp: int | None) -> int:
        """The time of the next frame, given its own timestamp and that of the one after."""
        self._run = self._run + 1 if stamp == self._last_stamp else 0
        self._last_stamp = stamp
        time = (stamp or 0) if self._last is None else self._after(self._last, stamp, next_stamp)
        self._last = time
        return time

    def _after(self, last: int, stamp: int | None, next_stamp: int | None) -> int:
        if stamp is None:
            return last + self.interval
        time = stamp + self._offset
        following = None if next_stamp is None else next_stamp + self._offset
        if following is not None and following > last + 1 and not self._run and not last <= time <= following:
            time = (last + following) // 2  # A stray between two good neighbours.
        elif time > last:
            return time
        elif self._run > _LONGEST_RUN:
            time = last + self.interval
        elif last - time > self._restart:
            self._offset += last + self.interval - time
            time = last + self.interval
        else:
            time = last + 1
        self.repairs += 1
        return time


def timed(
    pictures: Iterable[av.VideoFrame], source_tick: Fraction, origin_s: float, interval_s: float, findings: Findings
) -> Iterator[Frame]:
    """Frames with their repaired times, counted from the origin. Each lasts until the next."""
    tick = fine_time_base(source_tick)
    repairer, scale, tick_s = TimestampRepairer(tick, interval_s), float(source_tick / tick), float(tick)
    origin = round(origin_s / tick)

    def stamp(picture: av.VideoFrame | None) -> int | None:
        ticks = None if picture is None else picture.pts
        return None if ticks is None else round(ticks * scale) - origin

    held: Frame | None = None
    earlier_repairs = findings.repaired_timestamps
    for picture, following in pairwise(chain(pictures, [None])):
        assert picture is not None
        time_s = repairer.time(stamp(picture), stamp(following)) * tick_s
        findings.times_s.append(time_s)
        findings.repaired_timestamps = earlier_repairs + repairer.repairs
        if held:
            held.duration_s = time_s - held.time_s
            yield held
        duration = 0 if stamp(picture) is None else picture.duration * scale
        held = Frame(picture, time_s, (duration or repairer.interval) * tick_s)
    if held:
        yield held
