"""steadyreel query"""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from tyro.conf import Positional


@dataclass(frozen=True)
class Command:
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
        from steadyreel.stages.query.run import query

        query(self.output, self.sql, self.format, self.since)
        return 0
