"""Results go to stdout, and all else to stderr."""

import sys

from viva._display.text import guarantee_and_cost, text_table
from viva._progress import notify
from viva._result import Result

FORMATS = ("table", "csv", "json")


def print_result(result: Result, format: str, most_rows: int | None = None) -> None:
    """`most_rows` limits only the "table" format."""
    if not result.columns:
        return
    if format == "table":
        rows = result._result.rows(0, len(result) if most_rows is None else most_rows)
        print(text_table(result.columns, rows, len(result), shorten=most_rows is not None))
    else:
        from viva._writers.tables import write_csv, write_json

        (write_csv if format == "csv" else write_json)(result.batches(), sys.stdout)
    sys.stdout.flush()
    if result.stats.calls or result.guarantee.kind != "exact":
        notify(guarantee_and_cost(result.guarantee, result.stats))
