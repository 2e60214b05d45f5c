"""Tables and databases as HTML. It runs no function."""

from viva._connection import Connection
from viva._display.markup import FAINT, Content, Html, bar, output, table, tag
from viva._display.text import clock, counted
from viva._engine import call, col
from viva._errors import Error
from viva._result import Result


def table_html(connection: Connection, name: str) -> Html:
    rows = [
        (column, sql_type, tag("code", sql), _cached(connection, name, column) if sql else "")
        for column, sql_type, sql in _describe(connection, name)
    ]
    heading = tag("div", tag("b", name), tag("span", f" {_size(connection, name)}", style=FAINT))
    return output(heading, table(["column", "type", "definition", "cached"], rows))


def database_html(connection: Connection) -> Html:
    rows = []
    for (name,) in Result(connection.engine.show_tables()):
        virtual = [column for column, _, sql in _describe(connection, name) if sql]
        rows.append((name, _size(connection, name), ", ".join(virtual)))
    return output(table(["table", "holds", "virtual columns"], rows) if rows else "No tables yet.")


def _describe(connection: Connection, name: str) -> Result:
    return Result(connection.engine.describe(name))


def _size(connection: Connection, name: str) -> str:
    count, length = call("system.count"), call("system.sum", col("duration"))
    [(rows,)] = connection.query(connection.engine.table(name).select([count]))
    if "IMAGE" not in (sql_type for _, sql_type, _ in _describe(connection, name)):
        return counted(rows, "row")
    [(videos, seconds)] = connection.query(connection.engine.videos(name).select([count, length]))
    return f"{counted(rows, 'row')} of {counted(videos, 'video')}, lasting {clock(seconds or 0)}"


def _cached(connection: Connection, name: str, column: str) -> Content:
    """A bar for the share of a virtual column's rows that the cache can answer."""
    try:
        query = connection.engine.table(name).select([column]).using_no_hints()
        plan = Result(connection.run(lambda progress: query.explain(False, None, progress)))
    except Error as error:  # Such as a function that is gone.
        return tag("span", str(error), style=FAINT)
    share = plan[0][plan.columns.index("cached")]
    if share is None:
        return tag("span", "needs no call", style=FAINT)
    percent = share if share in (0, 1) else min(max(share, 0.01), 0.99)
    return bar([(0, share)] if share else [], "80px"), f" {percent:.0%}"
