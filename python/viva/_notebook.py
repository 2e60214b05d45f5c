"""The %%viva magic, and Tab completion within SQL. Only IPython loads this."""

import re
from typing import Any

from IPython.core.completer import SimpleCompletion, context_matcher
from IPython.core.error import UsageError

from viva._completion import completions
from viva._database import Database
from viva._errors import Error
from viva._result import Result

_MAGIC_LINE = re.compile(r"\s*(?:(?P<result>\w+)\s*=)?\s*(?P<db>\w+)?\s*")
# The cursor is within a cell of SQL, or in the text of `db.sql("` or of `col("`.
_IN_SQL = re.compile(
    r"""\A\s*%%viva.*\n | \.(sql|explore)\(\s*f?("{3}|'{3}|"|')(?:(?!\2)[\s\S])*\Z | \bcol\(["']\w*\Z""",
    re.VERBOSE,
)


def install(shell: Any) -> None:
    if "viva" in shell.magics_manager.magics["cell"]:
        return

    def viva(line: str, cell: str) -> Result:
        """Run the cell as SQL: `%%viva`, `%%viva db`, or `%%viva hits = db` to keep the result."""
        if not (words := _MAGIC_LINE.fullmatch(line)):
            raise UsageError("write %%viva, %%viva db, or %%viva result = db")
        try:
            result = _find_database(shell.user_ns, words["db"]).sql(cell)
        except Error as error:
            raise UsageError(str(error)) from None
        if words["result"]:
            shell.user_ns[words["result"]] = result
        return result

    def complete(context: Any) -> dict[str, Any]:
        lines = context.full_text.split("\n")[: context.cursor_line]
        before = "\n".join([*lines, context.text_until_cursor])
        start = re.split(r"\W", before)[-1]
        words: list[str] = []
        for db in _databases(shell.user_ns).values() if _IN_SQL.search(before) else []:
            try:
                words += completions(db._connection, context.full_text, start)
            except Error:  # The database is closed.
                continue
        matches = [SimpleCompletion(text=word) for word in dict.fromkeys(words)]
        return {"completions": matches, "matched_fragment": start, "suppress": bool(matches)}

    shell.register_magic_function(viva, "cell")
    shell.Completer.custom_matchers.append(context_matcher(identifier="viva")(complete))


def _databases(namespace: dict[str, Any]) -> dict[str, Database]:
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, Database) and not name.startswith("_")
    }


def _find_database(namespace: dict[str, Any], name: str | None) -> Database:
    databases = _databases(namespace)
    if name:
        if name not in databases:
            raise UsageError(f"{name} is no database; make one with {name} = viva.connect(...)")
        return databases[name]
    if not databases:
        raise UsageError("there is no database yet; make one with db = viva.connect(...)")
    if len(set(databases.values())) > 1:
        raise UsageError(f"say which database, as in %%viva db: {', '.join(databases)}")
    return next(iter(databases.values()))
