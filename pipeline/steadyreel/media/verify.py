"""Reopens an output and checks it against its source, before anyone sees it."""

from collections.abc import Sequence

import numpy as np

from steadyreel.errors import ReasonCode, RejectedError, SteadyreelError
from steadyreel.media.output import MP4_FAMILY, Written
from steadyreel.media.reading.demux import Demuxer
from steadyreel.media.reading.losses import check_size
from steadyreel.media.reading.packets import PacketTable
from steadyreel.media.reading.survey import inspect, survey
from steadyreel.media.reading.walk import Structure
from steadyreel.media.settings import Limits
from steadyreel.media.source import Source, open_source

_NO_LIMITS = Limits(np.inf, np.inf, np.inf)
_FRAME_TOLERANCE_S = 0.0011
_AUDIO_TOLERANCE_S = 0.3  # Encoders pad both ends, by up to 1024 samples at 8 kHz.


class VerificationError(SteadyreelError):
    """An output does not match its source, and must not be published."""

    code = ReasonCode.VERIFICATION


def verify(source: Source, written: Written, times_s: Sequence[float] | np.ndarray) -> None:
    """Check that the output has a frame at each of the source's times, and the tracks that were meant for it."""
    if fault := mismatch(source, written, times_s):
        if source.findings.is_damaged:
            raise RejectedError(f"the file is damaged so that no faithful output can be made: {fault}")
        raise VerificationError(fault)


def mismatch(source: Source, written: Written, times_s: Sequence[float] | np.ndarray) -> str | None:
    """What `verify` would object to."""
    demuxer = Demuxer(written.path, source.demuxer.progress)
    try:
        if written.path.suffix in (".mts", ".flv"):  # A stream that starts late is not in their header.
            demuxer, _ = inspect(demuxer, source.container)
        with demuxer.open(decoders=None if demuxer.probe_bytes else ()) as container:
            check_size(container, Structure(written.path.stat().st_size))
            found = [each.table for each in survey(demuxer, container)]
        shown_s = np.concatenate([[], *(table.times_s for table in found if table.kind == "video")])
        if written.encoder is None and _difference(shown_s, np.asarray(times_s)):
            # In a copy, not every packet need be a frame, so only decoding can tell.
            copy = open_source(written.path, _NO_LIMITS, source.settings, demuxer.progress)
            shown_s = np.array([frame.time_s + copy.origin_s for frame in copy.frames()])
    except RejectedError as error:
        return f"the output cannot be read back: {error}"
    if difference := _difference(shown_s, np.asarray(times_s)):
        return difference
    delay_s = shown_s[0] - times_s[0]  # Other containers may move all their tracks alike.
    if written.path.suffix[1:] in MP4_FAMILY and abs(delay_s) > _FRAME_TOLERANCE_S:
        return f"the output's picture starts at {shown_s[0]:.3f} s, and the source's at {times_s[0]:.3f} s"
    return _track_fault(source, written, found, delay_s)


def _difference(shown_s: np.ndarray, times_s: np.ndarray) -> str | None:
    if len(shown_s) != len(times_s):
        return f"the output has {len(shown_s)} frames, and the source {len(times_s)}"
    errors_s = np.abs((shown_s - shown_s[0]) - (times_s - times_s[0]))
    if errors_s.max() > _FRAME_TOLERANCE_S:
        return f"frame {errors_s.argmax()} of the output is {errors_s.max() * 1000:.1f} ms from its time in the source"
    return None


def _track_fault(source: Source, written: Written, found: list[PacketTable], delay_s: float) -> str | None:
    for kind in ("audio", "subtitle"):
        tracks = [track for track in written.tracks.kept if track.kind == kind]
        tables = [table for table in found if table.kind == kind and table.count]
        if len(tables) != len(tracks):
            return f"the output has {len(tables)} {kind} tracks, and should have {len(tracks)}"
        for track, table in zip(tracks, tables, strict=True) if kind == "audio" else ():
            expected_s = np.maximum(np.array([track.start_s, track.end_s]) - source.origin_s, 0)
            span_s = np.maximum(np.array([table.start_s, table.end_s]) - delay_s, 0)
            if np.abs(span_s - expected_s).max() > _AUDIO_TOLERANCE_S:
                return f"{track} spans {span_s.round(2)} s in the output, not {expected_s.round(2)}"
    return None
