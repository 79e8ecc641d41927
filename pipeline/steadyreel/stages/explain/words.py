"""A row of the metrics in plain words. Any column but `source`, `status` and `finished_at` may be null."""

import json
from datetime import datetime, timedelta
from itertools import zip_longest
from types import SimpleNamespace

from steadyreel.store.metrics.schema import DEFAULT_LABEL

_WORST_SECONDS = 3
_OUTCOMES = {
    "stabilized": "Stabilized",
    "unchanged": "Published without stabilizing",
    "rejected": "Rejected",
    "failed": "Failed",
    "scored": "Scored",
    "pruned": "Its result was removed",
}
_WHAT_NEXT = {
    "rejected": "A run takes it again only once it is replaced, or once a limit that it is over is raised.",
    "failed": "Later runs try it again. They give up only after it has made a worker fail in three runs.",
}


def headline(row: SimpleNamespace) -> str:
    label = "" if row.label == DEFAULT_LABEL else f' under the label "{row.label}"'
    return f"{_OUTCOMES[row.status]}{label} on {_moment(row.finished_at)}{_tries(row)}."


def attempt(row: SimpleNamespace) -> str:
    return _joined(": ", f"{_moment(row.finished_at)} {row.status}{_tries(row)}", row.reason)


def facts(row: SimpleNamespace) -> dict[str, list[str]]:
    """Lines by their titles."""
    repairs = {"frames that would not decode": row.decode_errors, "wrong timestamps": row.repaired_timestamps}
    unmeasured: dict[str, set[str]] = {}
    for column, why in (row.unmeasured or {}).items():
        unmeasured.setdefault(why, set()).add(column.removesuffix("_before").removesuffix("_after"))
    lines = {
        "Why": [_why(row)],
        "Next": [_WHAT_NEXT.get(row.status)],
        "Shake": [_shake(row)],
        "Picture": [] if row.status == "unchanged" else [_picture(row)],
        "Worst seconds": _worst_seconds(row),
        "Not measured": [f"{', '.join(sorted(columns))}: {why}" for why, columns in unmeasured.items()],
        "Dropped": row.dropped_streams or [],
        "Repaired": [f"{what}: {count:,}" for what, count in repairs.items() if count],
        "Upload": [_upload(row), _dates(row)],
        "Original": [row.original],
        "Earlier result" if row.status in _WHAT_NEXT else "Result": [
            row.output,
            _joined(", ", *_format(row.output_codec, row.output_width, row.output_height), _size(row.bytes_out)),
        ],
        "Run": [_joined(", ", row.run_id, row.total_s and f"{row.total_s:.1f} s", row.worker, row.device)],
    }
    return {title: [text for text in texts if text] for title, texts in lines.items()}


def _why(row: SimpleNamespace) -> str | None:
    if row.status == "stabilized" and not row.reason:
        was_forced = json.loads(row.settings or "{}").get("render") == "always"
        return "--render always asked for it" if was_forced else "the camera shook"
    return _joined(" ", row.reason, row.reason_code and f"[{row.reason_code}]")


def _shake(row: SimpleNamespace) -> str | None:
    if row.shake_after is None:
        return None
    if row.shake_before and row.status != "unchanged":
        change = row.shake_after / row.shake_before - 1
        return f"{row.shake_before:.2f} before, {row.shake_after:.2f} after ({change:+.0%})"
    return f"{row.shake_after:.2f} (0 is a still camera)"


def _picture(row: SimpleNamespace) -> str:
    return _joined(
        "; ",
        row.cropping and f"{row.cropping:.0%} of the width and height kept",
        row.filled and f"{row.filled:.1%} filled in from neighbouring frames",
        row.graphics and f"{row.graphics:.1%} kept still as captions or logos",
    )


def _worst_seconds(row: SimpleNamespace) -> list[str]:
    seconds = enumerate(zip_longest(row.timeline_before or [], row.timeline_after or []))
    known = [(after, second, before) for second, (before, after) in seconds if after]
    return [
        f"{timedelta(seconds=second)}  shake {after:.2f}"
        + (f", from {before:.2f}" if before not in (None, after) else "")
        for after, second, before in sorted(known, key=lambda each: -each[0])[:_WORST_SECONDS]
    ]


def _upload(row: SimpleNamespace) -> str:
    return _joined(
        ", ",
        row.container,
        *_format(row.codec, row.width, row.height),
        row.rotation and f"turned {row.rotation}°",
        row.bit_depth and f"{row.bit_depth}-bit",
        row.hdr,
        row.duration_s and row.fps and f"{row.duration_s:.1f} s at {row.fps:.4g} frames a second",
        {True: "with sound", False: "silent"}.get(row.has_audio),
        _size(row.bytes_in),
    )


def _dates(row: SimpleNamespace) -> str:
    dates = {"recorded": row.captured_at, "uploaded": row.uploaded_at}
    return _joined(", ", *(f"{what} {_moment(when)}" for what, when in dates.items() if when))


def _format(codec: str | None, width: int | None, height: int | None) -> list[str | None]:
    return [codec, f"{width}×{height}" if width else None]


def _size(size_bytes: int | None) -> str | None:
    if size_bytes is None:
        return None
    return f"{size_bytes / 1e6:,.1f} MB" if size_bytes >= 1e5 else f"{size_bytes:,} bytes"


def _tries(row: SimpleNamespace) -> str:
    return f", after {row.attempts} tries" if row.attempts > 1 else ""


def _moment(stored: str) -> str:
    return f"{datetime.fromisoformat(stored):%Y-%m-%d %H:%M} UTC"


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
