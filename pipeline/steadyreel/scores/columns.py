"""Scores as the columns of a metrics row, the same for `stabilize` and `evaluate`."""

from typing import Any

from steadyreel.scores.framing import FramingScores
from steadyreel.scores.steadiness import Steadiness

_PAIRED = ("shake", "wobble", "ve", "itf", "mv_mse", "confidence", "timeline")
_BEFORE = {score: f"{score}_before" for score in (*_PAIRED, "stability")}
_AFTER = {score: f"{score}_after" for score in _PAIRED} | {
    score: score for score in ("stability", "stability_translation", "stability_rotation")
}
_FRAMING = ("cropping", "least_crop", "distortion")

# The framing of a video whose streams were copied.
UNTOUCHED = FramingScores(confidence=1.0, cropping=1.0, least_crop=1.0, distortion=1.0)


def score_columns(before: Steadiness | None, after: Steadiness | None, framing: FramingScores | None) -> dict[str, Any]:
    """Pass None for what was not looked at. For a copied video, pass `before` twice and UNTOUCHED."""
    columns: dict[str, Any] = {}
    unmeasured: dict[str, str] = {}
    for scores, names in ((before, _BEFORE), (after, _AFTER)):
        if scores:
            columns |= {column: getattr(scores, score) for score, column in names.items()}
            unmeasured |= {names[score]: reason for score, reason in scores.unmeasured.items() if score in names}
    if framing:
        columns |= {column: getattr(framing, column) for column in _FRAMING}
        columns["framing_confidence"] = framing.confidence
        if framing.reason:
            unmeasured |= dict.fromkeys(_FRAMING, framing.reason)
    return columns | {"unmeasured": unmeasured}
