"""Sets the packets that were read against the file's structure, and tells a glitch from a lost stretch.

A gap in time alone is a pause, and stray bytes alone are padding. Together they are a loss.
"""

from collections.abc import Iterator

import numpy as np
from av.container import InputContainer

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.reading.demux import is_mp4
from steadyreel.media.reading.packets import PacketTable
from steadyreel.media.reading.walk import Structure

_LONGEST_GLITCH_S, _MOST_GLITCH_FRAMES = 0.25, 2
_COUNTED_TIMES = ("avi", "h264", "hevc", "mpegvideo", "m4v", "obu")  # A lost frame leaves no gap in these.
_STREAMED = ("mpegts", "mpeg")
_TS_PACKET_BYTES = 204
_STRAY_BYTES = 32  # Too few to have held a frame, as between the sectors of a Video CD.
_STRAY_S = 2
_LOST_SHARE = 0.05
_REORDERED_PACKETS = 5  # Where decoding times are guessed, a gap shows so many packets late.


def check_loss(start_s: float, lost_s: float, interval_s: float, what: str = "picture") -> None:
    """Reject a video that has lost more than a glitch."""
    if not _is_glitch(lost_s, interval_s):
        start_s = max(start_s, 0)
        raise RejectedError(f"the file is damaged: its {what} is lost from {start_s:.1f} s to {start_s + lost_s:.1f} s")


def _is_glitch(lost_s: float, interval_s: float) -> bool:
    return lost_s <= max(_LONGEST_GLITCH_S, (_MOST_GLITCH_FRAMES + 0.5) * interval_s)


def check_size(container: InputContainer, structure: Structure) -> None:
    """Reject a file that is shorter than its headers or its index say."""
    declared = structure.declared_size
    if is_mp4(container):
        indexes = [stream.index_entries for stream in container.streams if stream.type in ("video", "audio")]
        declared = max([declared, *(index[-1].pos + index[-1].size for index in indexes if len(index))])
    if declared > structure.size:
        message = f"the file is cut short: it has {structure.size:,} bytes, and declares {declared:,}"
        raise RejectedError(message, ReasonCode.CUT_SHORT)


def count_glitches(container: InputContainer, structure: Structure, tables: list[PacketTable], picture: int) -> int:
    """About how many frames small damage took. Rejects a file that has lost more. Call it before `splice`."""
    name, video = container.format.name, tables[picture]
    tracks = [video, *(table for table in tables if table.kind == "audio" and table.count)]
    positions = np.unique(np.concatenate([table.positions for table in tables]))
    gaps_s = [table.gaps_s for table in tracks]
    bytes_per_s = max(1, structure.size - sum(map(len, structure.breaks))) / (video.count * video.interval_s)
    stream, damaged = container.streams[picture], {}
    has_every_frame = name == "avi" and 0 < stream.frames <= video.dts[-1] + 1
    for span, certain in _suspects(structure, tables, positions, name == "mpegts"):
        after = int(np.searchsorted(video.positions, span.start))
        start_s = video.dts[after - 1] * video.tick_s + video.lengths_s[after - 1] - video.start_s if after else 0
        # Joining two streams breaks a packet too, but then the picture goes on with a keyframe.
        may_be_join = name in _STREAMED and len(span) < _TS_PACKET_BYTES
        losses_s = [_lost_s(table, gaps, span, may_be_join) for table, gaps in zip(tracks, gaps_s, strict=True)]
        is_inside = positions[0] < span.start <= video.positions[-1] and losses_s[0] > -_LONGEST_GLITCH_S
        times_tell = has_every_frame or (is_inside and name not in _COUNTED_TIMES)
        if certain and not times_tell and not _is_margin(span, structure, name):
            losses_s[0] = max(losses_s[0], len(span) / bytes_per_s)
        if name == "ogg":  # Its times are given once a page, so the gap shows only later.
            raise RejectedError(f"the file is damaged: a page of it is lost at {max(start_s, 0):.1f} s")
        if span.stop == structure.size and not _is_glitch(losses_s[0], video.interval_s):
            raise RejectedError(f"the file is damaged: only its first {span.start / structure.size:.0%} can be read")
        for table, lost_s in zip(tracks, losses_s, strict=True):
            check_loss(start_s, lost_s, table.interval_s, "picture" if table is video else "sound")
        has_gap = any(lost_s > table.interval_s / 2 for table, lost_s in zip(tracks, losses_s, strict=True))
        if has_gap or (certain and len(span) > _STRAY_BYTES):
            damaged[after] = max(1, round(losses_s[0] / video.interval_s))
    lost_at_end = round(_lost_end_s(container, structure, tables, picture, bool(damaged)) / video.interval_s)
    check_loss(video.end_s - video.start_s, lost_at_end * video.interval_s, video.interval_s)
    _check_streams(container, structure, tables)
    return sum(damaged.values()) + max(lost_at_end, structure.ends_in_a_unit) + _hidden_strays(video)


def _hidden_strays(video: PacketTable) -> int:
    """Frames whose time is so wrong that the edit list hides them."""
    is_far = np.abs(np.diff(video.pts)) * video.tick_s > _STRAY_S
    return int((is_far[:-1] & is_far[1:] & ~video.shown[1:-1]).sum())


def _check_streams(container: InputContainer, structure: Structure, tables: list[PacketTable]) -> None:
    """Reject a file whose header or index has lost a stream that its packets hold."""
    known = {stream.id: table for stream, table in zip(container.streams, tables, strict=True)}
    for number, size in structure.stream_bytes.items():
        if (table := known.get(number)) is None:
            if size > _LOST_SHARE * structure.stream_bytes.total():
                raise RejectedError(f"the file is damaged: its header does not describe stream {number}")
        elif table.kind == "audio" and table.size_bytes < (1 - _LOST_SHARE) * size:
            raise RejectedError(f"the file is damaged: its sound cannot be read after {table.end_s:.1f} s")


def _suspects(
    structure: Structure, tables: list[PacketTable], positions: np.ndarray, has_counters: bool
) -> Iterator[tuple[range, bool]]:
    """The bytes where packets may have been lost, and whether they are damaged for certain."""
    for span in structure.breaks:
        if not 0 < structure.declared_size <= span.start > positions[-1]:  # Cameras append data of their own.
            yield span, True
    yield from ((span, False) for span in structure.zero_runs)
    skipped = np.setdiff1d(structure.packets, positions)
    flagged = [table.positions[table.corrupt] + 1 for table in tables if has_counters]
    yield from ((range(at, at + 1), False) for at in np.concatenate([skipped, *flagged]).astype(int).tolist())


def _lost_s(table: PacketTable, gaps_s: np.ndarray, span: range, may_be_join: bool) -> float:
    """The time that a track lacks around these bytes. It is negative if the clock starts again there."""
    first, last = np.searchsorted(table.positions, [span.start, span.stop])
    near = slice(max(first - 1, 0), last + 1 + _REORDERED_PACKETS)
    return float(gaps_s[near].sum(where=~(table.keyframes[near] & may_be_join)))


def _is_margin(span: range, structure: Structure, format_name: str) -> bool:
    """Whether these may be the bytes before a stream's first whole packet, or the unused end of a recorder's block."""
    is_outside = span.stop == structure.size or (span.start == 0 and format_name in _STREAMED)
    return is_outside and not structure.declared_size and len(span) < max(_TS_PACKET_BYTES, structure.size / 10)


def _lost_end_s(
    container: InputContainer, structure: Structure, tables: list[PacketTable], picture: int, damaged: bool
) -> float:
    """How much sooner the packets end than the header says. Rejects a file that ends inside one."""
    name, video = container.format.name, tables[picture]
    end_s = max(table.end_s for table in tables)
    last = max((table for table in tables if len(table.positions)), key=lambda table: table.positions[-1])
    # A transport stream declares no end, and its recorder may stop anywhere.
    if (last.corrupt[-1] and name != "mpegts") or (structure.ends_in_a_unit and name in ("mpeg", "flv")):
        message = f"the file is cut short: it ends in the middle of a packet, at {end_s:.1f} s"
        raise RejectedError(message, ReasonCode.CUT_SHORT)
    if len(structure.recordings) > 1:
        return 0
    stream = container.streams[picture]
    if is_mp4(container):
        unread = sum(entry.size > 0 for entry in stream.index_entries) - len(video.positions)
        return unread * video.interval_s
    if name == "avi":
        if damaged and stream.frames > video.dts[-1] + 1:  # The frames after a lost one would be early.
            lost = stream.frames - video.dts[-1] - 1
            raise RejectedError(f"the file is damaged: {lost} of its {stream.frames} frames cannot be read")
    elif name not in (*_STREAMED, *_COUNTED_TIMES):
        # A declared duration may be wrong, so it counts only with other evidence.
        unread_bytes = structure.size - last.positions[-1] - 2 * last.size_bytes / len(last.positions)
        skipped = len(structure.packets) and structure.packets[-1] > last.positions[-1]
        if damaged or skipped or name == "mxf" or (not structure.packets and unread_bytes > structure.size / 10):
            return (container.duration or 0) / 1e6 - end_s
    return 0
