"""The commands that answer questions about the metrics."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from tyro.conf import Positional


@dataclass(frozen=True)
class Query:
    """Run SQL, in DuckDB's dialect, over the metrics.

    `videos` has the latest row for each source and label, `runs` a row for each run, and `history` every row.
    """

    output: Positional[str]
    """The OUTPUT of `stabilize` or `evaluate`."""
    sql: Positional[str]
    """Such as "SELECT source, shake_after FROM videos ORDER BY 2 DESC LIMIT 10"."""
    format: Literal["table", "csv", "json"] = "table"
    """How to print the answer."""
    since: date | None = None
    """Read only the rows of this day (UTC) and later. From S3, only those are downloaded."""

    def run(self) -> int:
        from steadyreel.stages.query import query

        query(self.output, self.sql, self.format, self.since)
        return 0


@dataclass(frozen=True)
class Report:
    """Write one self-contained HTML page about the metrics, and print where it is."""

    output: Positional[str]
    """The OUTPUT of `stabilize` or `evaluate`."""
    page: str | None = None
    """Where the page goes. By default, OUTPUT/report.html."""
    since: date | None = None
    """Report only the rows of this day (UTC) and later."""

    def run(self) -> int:
        from steadyreel.stages.report.run import report

        print(report(self.output, self.page, self.since))
        return 0


@dataclass(frozen=True)
class Explain:
    """Say what happened to one upload and why, with the commands that redo it or show it beside its source."""

    output: Positional[str]
    """The OUTPUT of `stabilize` or `evaluate`."""
    source: Positional[str]
    """The upload's path or URL, or its result's. Its path below INPUT, or its file name, does if it is unique."""

    def run(self) -> int:
        from steadyreel.stages.explain.run import explain

        print(explain(self.output, self.source))
        return 0
