"""Runs one SQL statement over the metrics and prints the answer."""

import csv
import shutil
import sys
from datetime import date

import duckdb

from steadyreel.errors import UsageError
from steadyreel.store.metrics.sql import Connection, ask_metrics
from steadyreel.store.places import Place

_UNLIMITED = 1_000_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def query(output: str | Place, sql: str, style: str = "table", since: date | None = None) -> None:
    """Prints the answer as a `table`, `csv` or `json`."""

    def print_answer(connection: Connection) -> None:
        if (answer := connection.sql(sql)) is not None:  # a COPY has none
            _PRINTERS[style](answer)

    try:
        ask_metrics(Place.of(output), print_answer, since)
    except duckdb.Error as error:
        raise UsageError(str(error)) from None


def _print_table(answer: duckdb.DuckDBPyRelation) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED
    answer.show(max_rows=_UNLIMITED, max_width=width)


def _print_csv(answer: duckdb.DuckDBPyRelation) -> None:
    is_text = [column_type == "VARCHAR" for column_type in answer.types]
    rows = answer.select(", ".join(f"#{number}::VARCHAR" for number in range(1, len(is_text) + 1))).fetchall()
    writer = csv.writer(sys.stdout)
    writer.writerow(answer.columns)
    for row in rows:
        # A spreadsheet would run an upload named =SUM(...). The apostrophe keeps it text.
        cells = zip(row, is_text, strict=True)
        writer.writerow(
            f"'{cell}" if text and cell and cell.startswith(_FORMULA_STARTS) else cell for cell, text in cells
        )


def _print_json(answer: duckdb.DuckDBPyRelation) -> None:
    objects = answer.set_alias("_answer").select("to_json(_answer)").fetchall()
    print("[" + ",\n ".join(text for (text,) in objects) + "]")


_PRINTERS = {"table": _print_table, "csv": _print_csv, "json": _print_json}
