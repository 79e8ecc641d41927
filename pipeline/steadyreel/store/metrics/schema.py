"""The metrics row: one for each video that a run handled, whether it stabilized or scored it.

This class is the schema. A later release may add columns; one that changes a column's meaning raises SCHEMA_VERSION.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

SCHEMA_VERSION = 1
DEFAULT_LABEL = "steadyreel"
METRICS_FOLDER = "metrics"
PENDING_FOLDER = "metrics-pending"

Status = Literal["stabilized", "unchanged", "rejected", "failed", "scored", "pruned"]


@dataclass(frozen=True, kw_only=True)
class Row:
    """docs/metrics.md gives every column's meaning. None is null: not known, or not measurable."""

    source: str
    path: str | None = None  # below INPUT
    output: str | None = None
    original: str | None = None  # what `evaluate` paired the source with
    status: Status
    reason: str | None = None
    reason_code: str | None = None  # an `errors.ReasonCode`
    label: str = DEFAULT_LABEL
    category: str | None = None

    shake_before: float | None = None
    shake_after: float | None = None
    wobble_before: float | None = None
    wobble_after: float | None = None
    ve_before: float | None = None
    ve_after: float | None = None
    stability_before: float | None = None
    stability: float | None = None
    stability_translation: float | None = None
    stability_rotation: float | None = None
    itf_before: float | None = None
    itf_after: float | None = None
    mv_mse_before: float | None = None
    mv_mse_after: float | None = None
    cropping: float | None = None
    least_crop: float | None = None
    distortion: float | None = None
    filled: float | None = None
    graphics: float | None = None
    confidence_before: float | None = None
    confidence_after: float | None = None
    framing_confidence: float | None = None
    unmeasured: dict[str, str] = field(default_factory=dict)  # why a score is null, by column
    timeline_before: list[float | None] | None = None  # shake in each second
    timeline_after: list[float | None] | None = None

    frames: int | None = None
    width: int | None = None
    height: int | None = None
    duration_s: float | None = None
    fps: float | None = None
    codec: str | None = None
    container: str | None = None
    rotation: int | None = None
    bit_depth: int | None = None
    hdr: str | None = None
    has_audio: bool | None = None
    captured_at: datetime | None = None
    uploaded_at: datetime | None = None
    output_codec: str | None = None
    output_width: int | None = None
    output_height: int | None = None
    bytes_in: int | None = None
    bytes_out: int | None = None
    decode_errors: int | None = None
    repaired_timestamps: int | None = None
    dropped_streams: list[str] = field(default_factory=list)

    run_id: str = ""
    finished_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    attempts: int = 1
    total_s: float | None = None
    cpu_s: float | None = None
    analysis_s: float | None = None
    render_s: float | None = None
    device: str | None = None
    worker: str | None = None
    method: str | None = None
    weights_hash: str | None = None
    settings: str | None = None  # JSON
    rule: str | None = None
    schema_version: int = SCHEMA_VERSION


SQL_TYPES: dict[Any, str] = {
    Status: "VARCHAR",
    str: "VARCHAR",
    str | None: "VARCHAR",
    int: "BIGINT",
    int | None: "BIGINT",
    float | None: "DOUBLE",
    bool | None: "BOOLEAN",
    datetime: "TIMESTAMPTZ",
    datetime | None: "TIMESTAMPTZ",
    list[str]: "VARCHAR[]",
    list[float | None] | None: "DOUBLE[]",
    dict[str, str]: "MAP(VARCHAR, VARCHAR)",
}

# Some of a row's columns, by name, as in `Row(source=..., status=..., **columns)`.
Columns = dict[str, Any]
