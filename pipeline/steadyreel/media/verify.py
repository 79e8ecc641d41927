"""Reopens an output and checks it against its source, before anyone sees it."""

from collections.abc import Sequence

import numpy as np

from steadyreel.errors import RejectedError, SteadyreelError
from steadyreel.media.output import Written
from steadyreel.media.reading.demux import open_input
from steadyreel.media.reading.survey import StreamStats, survey
from steadyreel.media.settings import Limits
from steadyreel.media.source import Source, open_source

_NO_LIMITS = Limits(np.inf, np.inf, np.inf)
_FRAME_TOLERANCE_S = 0.0011
_AUDIO_TOLERANCE_S = 0.3  # Encoders pad both ends, by up to 1024 samples at 8 kHz.


class VerificationError(SteadyreelError):
    """An output does not match its source, and must not be published."""


def verify(source: Source, written: Written, times_s: Sequence[float] | np.ndarray) -> None:
    """Check that the output has a frame at each of the source's times, and the tracks that were meant for it."""
    try:
        with open_input(written.path, decoders=()) as container:
            kinds: list[str] = [stream.type for stream in container.streams]
            found = list(zip(kinds, survey(container, _NO_LIMITS), strict=True))
        shown_s = np.sort([stamp * extent.tick_s for _, extent in found for stamp in extent.stamps])
        if written.encoder is None and _difference(shown_s, np.asarray(times_s)):
            # In a copy, not every packet need be a frame, so only decoding can tell.
            copy = open_source(written.path, _NO_LIMITS)
            shown_s = np.array([frame.time_s + copy.origin_s for frame in copy.frames()])
    except RejectedError as error:
        raise VerificationError(f"the output cannot be read back: {error}") from error
    if difference := _difference(shown_s, np.asarray(times_s)):
        raise VerificationError(difference)
    _check_tracks(source, written, found, delay_s=shown_s[0] - times_s[0])


def _difference(shown_s: np.ndarray, times_s: np.ndarray) -> str | None:
    if len(shown_s) != len(times_s):
        return f"the output has {len(shown_s)} frames, and the source {len(times_s)}"
    errors_s = np.abs((shown_s - shown_s[0]) - (times_s - times_s[0]))
    if errors_s.max() > _FRAME_TOLERANCE_S:
        return f"frame {errors_s.argmax()} of the output is {errors_s.max() * 1000:.1f} ms from its time in the source"
    return None


def _check_tracks(source: Source, written: Written, found: list[tuple[str, StreamStats]], delay_s: float) -> None:
    for kind in ("audio", "subtitle"):
        tracks = [track for track in written.tracks.kept if track.kind == kind]
        stats = [extent for found_kind, extent in found if found_kind == kind and extent.packets]
        if len(stats) != len(tracks):
            raise VerificationError(f"the output has {len(stats)} {kind} tracks, and should have {len(tracks)}")
        for track, extent in zip(tracks, stats, strict=True) if kind == "audio" else ():
            expected_s = np.maximum(np.array([track.start_s, track.end_s]) - source.origin_s, 0)
            span_s = np.maximum(np.array([extent.start_s, extent.end_s]) - delay_s, 0)
            if np.abs(span_s - expected_s).max() > _AUDIO_TOLERANCE_S:
                raise VerificationError(f"{track} spans {span_s.round(2)} s in the output, not {expected_s.round(2)}")
