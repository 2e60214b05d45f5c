"""Tables and databases as HTML. It runs no function."""

from typing import TYPE_CHECKING

from viva._display.markup import FAINT, Content, Html, bar, output, table, tag
from viva._display.words import clock, counted
from viva._engine import call, col
from viva._errors import Error

if TYPE_CHECKING:
    from viva._database import Database


def table_html(db: "Database", name: str) -> Html:
    rows = [
        (column, sql_type, tag("code", definition), _cached(db, name, column) if definition else "")
        for column, sql_type, definition in db.describe(name)
    ]
    heading = tag("div", tag("b", name), tag("span", f" {_size(db, name)}", style=FAINT))
    return output(heading, table(["column", "type", "definition", "cached"], rows))


def database_html(db: "Database") -> Html:
    rows = [
        (name, _size(db, name), ", ".join(column for column, _, sql in db.describe(name) if sql))
        for (name,) in db.show_tables()
    ]
    return output(table(["table", "holds", "virtual columns"], rows) if rows else "No tables yet.")


def _size(db: "Database", name: str) -> str:
    [(rows,)] = db.table(name).select(call("system.count")).run()
    if "IMAGE" not in (sql_type for _, sql_type, _ in db.describe(name)):
        return counted(rows, "row")
    [(videos, seconds)] = (
        db.videos(name).select(call("system.count"), call("system.sum", col("duration"))).run()
    )
    return f"{counted(rows, 'row')} of {counted(videos, 'video')}, lasting {clock(seconds or 0)}"


def _cached(db: "Database", name: str, column: str) -> Content:
    try:
        plan = db.table(name).select(column).using_no_hints().explain()
    except Error as error:  # Such as a function that is gone.
        return tag("span", str(error), style=FAINT)
    share = plan[0][plan.columns.index("cached")]
    if share is None:
        return tag("span", "needs no call", style=FAINT)
    percent = share if share in (0, 1) else min(max(share, 0.01), 0.99)
    return bar([(0, share)] if share else [], "80px"), f" {percent:.0%}"
