"""Tab completion of SQL, for the shell and for notebooks."""

import re

from viva._connection import Connection
from viva._result import Result

_KEYWORDS = """
    ACCURACY ADD ALL ALTER ANALYZE AND ANTI AS ASOF BETWEEN BUDGET BY CACHE CALLS CASE CAST CHECK
    CONFIDENCE CREATE DELETE DESC DESCRIBE DISTINCT DOLLARS DROP ELSE END EQUALS ERROR EXCLUDES EXISTS
    EXPLAIN EXPLICIT EXPLORE FALSE FILTER FOR FROM FUNCTIONS GENERAL GROUP HAVING HINT HINTS ILIKE
    INDEX INDEXES INSERT INTERVAL INTO JOIN LEFT LIKE LIMIT MATERIALIZE MODEL MODELS NOT NULL OFFSET
    ORDER OVER PARTITION PRECISION PREFETCH PROXY RECALL REPLACE SAMPLE SECONDS SEED SELECT SEMI SET
    SHOW STABLE SUGGEST SUPERSET TABLE TABLES THEN TRUE UNION UPDATE USING VALUES WHEN WHERE WITH
    WITHIN
"""


def column_names(connection: Connection, table: str) -> list[str]:
    return [name for name, _, _ in Result(connection.engine.describe(table))]


def completions(connection: Connection, sql: str, start: str) -> list[str]:
    """The words that begin with `start`. If `sql` names tables, only their columns are offered."""
    engine = connection.engine
    tables = [name for (name,) in Result(engine.show_tables())]
    named = [name for name in tables if name.lower() in sql.lower()]
    names = [*(x for table in named or tables for x in column_names(connection, table)), *tables]
    names += [
        row[0] for rows in (engine.show_hints(), engine.show_functions()) for row in Result(rows)
    ]
    spelt = [x if re.fullmatch(r"[^\W\d]\w*", x) else _quoted(x) for x in names]
    keywords = (_KEYWORDS.lower() if start.islower() else _KEYWORDS).split()
    words = dict.fromkeys([*spelt, *keywords])
    return [x for x in words if x.lstrip('"').lower().startswith(start.lower())]


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
