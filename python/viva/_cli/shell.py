"""The interactive shell."""

import contextlib
import os
import readline
import sqlite3
import sys
from pathlib import Path

from viva._cli.printing import FORMATS, print_result
from viva._completion import completions
from viva._database import Database
from viva._errors import Error, QueryError
from viva._progress import notify

_ROWS_SHOWN = 40
_HISTORY_LINES = 2000
_HELP = f"""End a statement with ; and complete a name with Tab. Ctrl-C stops a query.
  SHOW TABLES;  DESCRIBE t;  SHOW FUNCTIONS;
  .format {"|".join(FORMATS)}    A table shows {_ROWS_SHOWN} rows, and the others all
  .help
  .quit"""


class Shell:
    def __init__(self, db: Database, format: str) -> None:
        self._db = db
        self._format = format
        self._statement = ""
        self._matches: list[str] = []

    def run(self) -> None:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        history = state / "viva/history"
        with contextlib.suppress(OSError):
            readline.read_history_file(history)
        readline.set_history_length(_HISTORY_LINES)
        readline.set_completer(self._complete)
        readline.set_completer_delims(" \t\n.,;()[]=<>+-*/|'")
        readline.parse_and_bind("tab: complete")
        print("VIVA. Type .help for help.", file=sys.stderr)
        while self._take_line():
            with contextlib.suppress(OSError):
                history.parent.mkdir(parents=True, exist_ok=True)
                readline.write_history_file(history)

    def _take_line(self) -> bool:
        """Read a line, and run what it completes. Returns False once the user quits."""
        try:
            line = input("  ... " if self._statement else "viva> ")
            if not self._statement and line.lstrip().startswith("."):
                return self._run_dot_command(*line.lower().rstrip("; ").split())
            self._statement = f"{self._statement}{line}\n".lstrip()
            # SQLite ends a statement as we do: at a ; outside of quotes and comments.
            if sqlite3.complete_statement(self._statement.encode(errors="replace").decode()):
                statement, self._statement = self._statement, ""
                print_result(self._db.sql(statement), self._format, _ROWS_SHOWN)
        except EOFError:
            print(file=sys.stderr)
            return False
        except KeyboardInterrupt:
            self._statement = ""
            print(file=sys.stderr)
        except Error as error:
            notify(str(error))
        return True

    def _run_dot_command(self, *words: str) -> bool:
        match words:
            case [".quit" | ".exit"]:
                return False
            case [".format", format] if format in FORMATS:
                self._format = format
            case [".help"]:
                print(_HELP, file=sys.stderr)
            case _:
                raise QueryError(f"there is no command {' '.join(words)}; type .help")
        return True

    def _complete(self, start: str, index: int) -> str | None:
        if index == 0:
            sql = self._statement + readline.get_line_buffer()
            self._matches = completions(self._db._connection, sql, start)
        return self._matches[index] if index < len(self._matches) else None
