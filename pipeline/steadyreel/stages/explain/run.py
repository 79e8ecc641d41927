"""Finds an upload's rows, and lays out what they say."""

import json
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath
from types import SimpleNamespace

from steadyreel.errors import UsageError
from steadyreel.runtime.display import printable
from steadyreel.stages.explain import commands, words
from steadyreel.store.metrics.schema import DEFAULT_LABEL
from steadyreel.store.metrics.sql import Connection, ask_metrics
from steadyreel.store.names import storable
from steadyreel.store.places import Place

_MOST_LISTED = 10
# A full name wins over a path below INPUT, and that over the end of a name.
_SOURCES = """
SELECT DISTINCT source FROM (
    SELECT source, CASE WHEN $url IN (source, output) THEN 0 WHEN path = $name THEN 1 ELSE 2 END AS looseness
    FROM history WHERE output = $url OR source = $url OR suffix(source, '/' || $name)
) QUALIFY looseness = min(looseness) OVER () ORDER BY source
"""
_ROWS = "SELECT to_json(history) FROM history WHERE source = ? ORDER BY label != ?, label, finished_at DESC"


def explain(output: str | Place, source: str) -> str:
    """`source` is a full path or URL, the upload's or its result's, or else the end of the upload's."""
    output = Place.of(output)
    rows = ask_metrics(output, partial(_rows_of, source))
    lines = [rows[0].source]
    for _, (latest, *earlier) in groupby(rows, lambda row: row.label):
        facts = words.facts(latest) | {"Settings": commands.settings_in_words(latest)}
        facts["Earlier"] = [words.attempt(row) for row in earlier[:_MOST_LISTED]]
        if len(earlier) > _MOST_LISTED:
            facts["Earlier"].append(f"and {len(earlier) - _MOST_LISTED} more")
        facts |= {"Redo": commands.redo(latest, output), "Compare": commands.compare(latest)}
        lines += ["", words.headline(latest)]
        for title, texts in facts.items():
            lines += [f"  {'' if number else title:<15}{text}" for number, text in enumerate(texts)]
    return "\n".join(map(printable, lines))


def _rows_of(source: str, connection: Connection) -> list[SimpleNamespace]:
    """Each label's rows, the latest first."""
    names = {"url": storable(Place.of(source).url), "name": storable(str(PurePosixPath(source)))}
    found = [name for (name,) in connection.execute(_SOURCES, names).fetchall()]
    if not found:
        raise UsageError(
            f"no run has handled {printable(source)}. It may be new, passed over or forgotten: "
            "`steadyreel stabilize --dry-run` shows what the next run would do"
        )
    if len(found) > 1:
        listed = "".join(f"\n  {printable(name)}" for name in found[:_MOST_LISTED])
        raise UsageError(f"{len(found):,} uploads are called {printable(source)}. Give one in full:{listed}")
    return [
        SimpleNamespace(**json.loads(row)) for (row,) in connection.execute(_ROWS, [*found, DEFAULT_LABEL]).fetchall()
    ]
