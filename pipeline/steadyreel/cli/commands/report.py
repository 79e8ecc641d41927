"""steadyreel report"""

from dataclasses import dataclass
from datetime import date

from tyro.conf import Positional


@dataclass(frozen=True)
class Command:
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
