"""An ingest's report as HTML."""

from collections.abc import Sequence

from viva._display.markup import FAINT, Html, output, table, tag

_MOST_ROWS = 50


def report_html(
    summary: str, failed: Sequence[tuple[str, str]], skipped: Sequence[tuple[str, str]]
) -> Html:
    rows = [(source, "failed", reason) for source, reason in failed]
    rows += [(source, "skipped", reason) for source, reason in skipped]
    more = len(rows) - _MOST_ROWS
    return output(
        tag("div", summary),
        table(["source", "outcome", "reason"], rows[:_MOST_ROWS]) if rows else None,
        tag("div", f"and {more} more", style=FAINT) if more > 0 else None,
    )
