"""Writes the report. DuckDB does all the counting, so the page's size and cost hardly grow with the rows."""

import math
from datetime import UTC, date, datetime
from typing import Any

import jinja2

from steadyreel.errors import UsageError
from steadyreel.stages.report import charts, questions
from steadyreel.store.metrics.sql import Connection, ask_metrics
from steadyreel.store.places import Place

_CHARTED_LABELS = 6


def report(output: str | Place, page: str | Place | None = None, since: date | None = None) -> Place:
    """Writes the page, by default to OUTPUT/report.html, and returns its place."""
    output = Place.of(output)
    page = output / "report.html" if page is None else Place.of(page)
    if not page.name.lower().endswith((".html", ".htm")):
        raise UsageError(f"the page's name must end in .html: {page}")
    answers = ask_metrics(output, _answers, since)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"number": _number, "timeline": charts.timeline_outline}
    made_at = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    html = pages.get_template("page.html").render(answers, output=output, since=since, made_at=made_at)
    page.write_bytes(html.encode(errors="backslashreplace"))
    return page


def _answers(connection: Connection) -> dict[str, Any]:
    connection.execute(questions.LATEST)
    labels = _ask(connection, questions.LABELS)
    charted = labels[:_CHARTED_LABELS]
    for label in charted:
        shake, ve = (_ask(connection, sql, [label["label"]]) for sql in (questions.SHAKE_BINS, questions.VE_BINS))
        label["chart"] = charts.distributions(shake, ve) if shake else None
    tables = {name: _ask(connection, sql) for name, sql in questions.TABLES.items()}
    tables["pairs"] = _ask(connection, questions.LABEL_PAIRS, {"labels": [row["label"] for row in charted] or [""]})
    return tables | {"labels": labels, "trend": charts.trend(_ask(connection, questions.NIGHTS))}


def _ask(connection: Connection, sql: str, parameters: object = None) -> list[dict[str, Any]]:
    answer = connection.execute(sql, parameters)
    names = [column[0] for column in answer.description]
    return [dict(zip(names, row, strict=True)) for row in answer.fetchall()]


def _number(value: float | None, decimals: int = 0) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:,.{decimals}f}"
