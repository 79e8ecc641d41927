"""The report's charts. None holds text that a user wrote."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from steadyreel.stages.report.questions import SHAKE_BINS_PER_DECADE, SHAKE_RANGE, VE_BIN_COUNT

Answer = list[dict[str, Any]]

_SIDES = {"before": "#e08a2e", "after": "#1f6fb5"}
_STATUSES = {
    "stabilized": "#1f6fb5",
    "unchanged": "#9cc3e4",
    "scored": "#5aa48a",
    "rejected": "#e0b12e",
    "failed": "#c8372d",
}
_TIMELINE_BARS = 120


def distributions(shake_bins: Answer, ve_bins: Answer) -> str:
    figure, (shake, ve) = _pair_of_charts("Shake (lower is steadier)", "2D-VE (higher is steadier)")
    for side, colour in _SIDES.items():
        for axes, bins, edges_of in (
            (shake, shake_bins, lambda edges: 10 ** (edges / SHAKE_BINS_PER_DECADE)),
            (ve, ve_bins, lambda edges: edges / VE_BIN_COUNT),
        ):
            if counted := [(row["bin"], row["videos"]) for row in bins if row["side"] == side]:
                numbers, videos = np.array(counted).T
                left, right = edges_of(numbers), edges_of(numbers + 1)
                axes.bar(left, videos, right - left, align="edge", color=colour, alpha=0.7, label=side)
    shake.set(xscale="log", xlim=SHAKE_RANGE, ylabel="videos")
    shake.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    shake.legend(frameon=False)
    ve.set_xlim(0, 1)
    for axes in (shake, ve):
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _as_url(figure)


def trend(nights: Answer) -> str:
    figure, (counts, shake) = _pair_of_charts("Videos handled", "Median shake")
    dates = np.array([night["date"] for night in nights], "datetime64[D]")
    stacked = np.zeros(len(nights))
    for status, colour in _STATUSES.items():
        if any(videos := [night[status] for night in nights]):
            counts.bar(dates, videos, bottom=stacked, color=colour, label=status)
            stacked += videos
    for side, colour in _SIDES.items():
        shake.plot(dates, np.array([night[side] for night in nights], float), "o-", color=colour, label=side, ms=4)
    counts.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    day = np.timedelta64(1, "D")
    for axes in (counts, shake):
        axes.set(xlim=(dates[0] - day, dates[-1] + day), ylim=(0, 1.25 * abs(axes.get_ylim()[1])))
        axes.xaxis.set_major_locator(DayLocator(interval=int(np.ptp(dates).astype(int)) // 6 + 1))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
        axes.legend(frameon=False, ncols=5, loc="upper left", fontsize=9, handlelength=1, columnspacing=1)
    return _as_url(figure)


def timeline_outline(timeline: list[float | None] | None) -> list[float]:
    """A bar's height for each second, or in a long video for the worst second of each stretch."""
    shakes = np.nan_to_num(np.array(timeline or [0], float))
    return [round(float(part.max()), 2) for part in np.array_split(shakes, min(len(shakes), _TIMELINE_BARS))]


def _pair_of_charts(*titles: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, 2.4))
    charts = list(figure.subplots(1, 2, gridspec_kw={"left": 0.07, "right": 0.98, "top": 0.88, "bottom": 0.12}))
    for axes, title in zip(charts, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, charts


def _as_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
