"""The timestamps of a copied picture. Muxers refuse the missing, equal and falling ones that demuxers pass on."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np

from steadyreel.media.reading.decode import prepare, try_decode, with_flush
from steadyreel.media.reading.demux import stores_pts, video_stream
from steadyreel.media.reading.timing import fine_time_base
from steadyreel.media.source import Source

_SAME_TIME_S = 0.001
_LONGEST_DELAY_S = 0.5


@dataclass(frozen=True)
class Schedule:
    """For each packet that is needed, in the file's order: when it is shown and decoded, and for how long, in ticks."""

    tick: Fraction
    pts: np.ndarray
    dts: np.ndarray
    durations: np.ndarray
    shown_s: tuple[float, float]
    """When the picture starts and ends. Frames outside that are there only because others are predicted from them."""

    def applied_to(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        for pts, dts, duration, packet in zip(self.pts, self.dts, self.durations, packets, strict=False):
            packet.pts, packet.dts, packet.duration, packet.time_base = pts, dts, duration, self.tick
            yield packet


def schedule_of(source: Source) -> Schedule | None:
    """The schedule that shows the source's frames at their times, or None if its edit list has cuts in the middle."""
    with source.reopen() as container:
        packets = source.demuxer.packets(container, [source.picture.index])
        rows = ((p.pts, p.dts, p.duration or 0, p.is_discard) for p in packets)
        stamps, decode_stamps, lengths, discards = np.fromiter(rows, (float, 4)).T
        guessed = not stores_pts(container) and (stamps != decode_stamps).any()
    needed = slice(np.flatnonzero(discards == 0)[-1] + 1)
    times_s, hidden = stamps[needed] * float(source.tick) - source.origin_s, discards[needed] > 0
    stated_s, decoded_s = np.sort(times_s[~hidden]), np.array(source.findings.times_s)
    overruled = len(stated_s) == len(decoded_s) and np.abs(stated_s - decoded_s).max() > _SAME_TIME_S
    if guessed or overruled or np.isnan(times_s).any() or source.findings.repaired_timestamps:
        times_s = np.where(hidden, times_s, _decoded_times_s(source, len(times_s)))
    first_s, last = times_s[~hidden].min(), int(np.where(hidden, -np.inf, times_s).argmax())
    after = hidden & (times_s > times_s[last])
    if (hidden & (times_s >= first_s) & ~after).any():
        return None
    last_length_s = lengths[last] * float(source.tick) or float(1 / source.info.frame_rate)
    tick = fine_time_base(source.tick)
    pts, dts, durations = _in_ticks(times_s, last_length_s, tick)
    ends = pts + np.minimum(durations, max(1, round(last_length_s / tick)))  # The next frame may be a hidden one.
    return Schedule(tick, pts, dts, durations, (pts[~hidden].min() * float(tick), ends[~hidden].max() * float(tick)))


def _in_ticks(times_s: np.ndarray, last_length_s: float, tick: Fraction) -> tuple[np.ndarray, ...]:
    pts = np.round(times_s / float(tick)).astype(np.int64)
    order, steps = np.argsort(pts, kind="stable"), np.arange(len(pts))
    pts[order] = rising = np.maximum.accumulate(pts[order] - steps) + steps  # Parts equal times by a tick.
    durations = np.empty_like(pts)
    durations[order] = np.diff(rising, append=rising[-1] + max(1, round(last_length_s / tick)))
    dts = rising - (rising - pts).max()
    if (rising[0] - dts[0]) * tick > _LONGEST_DELAY_S:  # Frames are reordered across a pause. Lag by frames instead.
        depth = (steps - np.argsort(order)).max()
        dts = np.append(rising[0] - durations[order[0]] * np.arange(depth, 0, -1), rising[:-depth])
    return pts, dts, durations


def _decoded_times_s(source: Source, count: int) -> np.ndarray:
    """The time of each packet's frame. Raw streams and AVI leave even the order to the decoder."""
    with source.reopen() as container:
        stream = video_stream(container, source.picture.index)
        prepare(stream, source.demuxer.max_pixels)
        order = []
        for number, packet in enumerate(with_flush(source.demuxer.packets(container, [stream.index]))):
            if packet is not None:
                packet.pts = number
            order += [frame.pts or 0 for frame in try_decode(stream, packet, source.demuxer.max_pixels) or ()]
    times_s = np.full(count, np.nan)
    times_s[order] = source.findings.times_s
    # A packet with no frame of its own, such as a second field, goes with the one before.
    framed = np.flatnonzero(~np.isnan(times_s))
    return times_s[framed[np.maximum(np.searchsorted(framed, np.arange(count), side="right") - 1, 0)]]
