"""Seeded random queries over the table of oracle.py.

Where VIVA's SQL goes beyond DuckDB's, the text holds both, as «VIVA's¦DuckDB's».
"""

import random
import re

from oracle import LABELS, WORDS


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def double(number):
    """DuckDB would take 0.5 for a DECIMAL."""
    return f"{number}e0"


def any_object(ours, theirs):
    return f"«(objects {ours})¦(len(list_filter(objects, lambda o: o.label {theirs})) > 0)»"


# For each type, its leaves and its forms. In a form, {int} and the like stand for an operand.
LEAVES = {
    "int": ["n", "n", "frame_number", "t.lane", "len(objects)", "0", "1", "2", "7", "(-3)"],
    "double": [
        "s",
        "s",
        "time",
        "duration",
        "objects[1].score",
        *map(double, (0.0, 0.25, 0.5, 2.0)),
    ],
    "text": ["w", "w", "site", "objects[-1].label", *map(quoted, WORDS[:5])],
    "bool": [
        "b",
        "b",
        "TRUE",
        "FALSE",
        "(NULL = 1)",
        "(timestamp >= '2024-03-31')",
        "(objects IS NULL)",
    ]
    + [any_object(f"= '{label}'", f"= '{label}'") for label in LABELS]
    + [
        any_object(test, test)
        for test in ("LIKE 'b%'", "IN ('bus', 'Bike')", "BETWEEN 'bz' AND 'd'", "< 'bus'")
    ]
    + [
        "«(objects <> 'car')¦(NOT list_contains(list_transform(objects, lambda o: o.label), 'car'))»"
    ],
}
FORMS = {
    "int": [f"({{int}} {symbol} {{int}})" for symbol in ("+", "-", "*", "//", "%")]
    + [
        "(- {int})",
        "abs({int})",
        "len({text})",
        "least({int}, {int})",
        "greatest({int}, {int}, {int})",
        "round({int}, -1)",
    ],
    "double": [f"({{double}} {symbol} {{number}})" for symbol in "+-*"]
    + [
        "({int} / 4)",
        "floor({double})",
        "ceil({double})",
        "round({double}, 1)",
        "abs({double})",
        "least({double}, {int})",
    ],
    "text": [
        "({text} || {text})",
        "({text} || {int})",
        "lower({text})",
        "upper({text})",
        "greatest({text}, {text})",
    ],
    "bool": [
        "({bool} AND {bool})",
        "({bool} OR {bool})",
        "(NOT {bool})",
        "({bool} AND {bool} OR NOT {bool} AND {bool})",
    ]
    * 3
    + [
        f"({{{kind}}} {symbol} {{{kind}}})"
        for kind in ("number", "text")
        for symbol in ("=", "<>", "<", "<=", ">", ">=")
    ]
    + [
        "({bool} = {bool})",
        "({any} IS NULL)",
        "({any} IS NOT NULL)",
        "({bool} IS TRUE)",
        "({bool} IS NOT FALSE)",
    ]
    + [
        "({number} BETWEEN {number} AND {number})",
        "({int} NOT BETWEEN 1 AND 5)",
        "({int} IS DISTINCT FROM {int})",
    ]
    + [
        "({int} IN (1, 2, {int}))",
        "({int} NOT IN (0, 7))",
        "({int} NOT IN (1, NULL))",
        "({text} IN ('a', {text}))",
    ]
    + [
        "({text} LIKE {text})",
        "({text} LIKE '%b%')",
        "({text} NOT LIKE '_t_')",
        "({text} LIKE '%!%' ESCAPE '!')",
    ],
}
AGGREGATES = [
    *(
        "count(*)",
        "count({any})",
        "count(DISTINCT {any})",
        "sum({number})",
        "sum(DISTINCT {int})",
        "avg({number})",
    ),
    *("min({any})", "max({any})", "bool_or({bool})", "bool_and({bool})", "(max({int}) - count(*))"),
]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def fill(self, form, depth):
        return re.sub(r"\{(\w+)\}", lambda match: self.expression(match[1], depth), form)

    def expression(self, kind, depth=2):
        kind = self.rng.choice({"any": list(LEAVES), "number": ["int", "double"]}.get(kind, [kind]))
        if depth == 0 or self.rng.random() < 0.25:
            return self.rng.choice(LEAVES[kind])
        return self.fill(self.rng.choice(FORMS[kind]), depth - 1)

    def some(self, make, least, most):
        return [make() for _ in range(self.rng.randint(least, most))]

    def maybe(self, chance, text):
        return text if self.rng.random() < chance else ""

    def select(self):
        """Returns the SQL, and how many columns it has."""
        rng = self.rng
        where = self.maybe(0.8, f" WHERE {self.expression('bool', 3)}")
        if rng.random() < 0.5:
            items, tail = self.some(lambda: self.expression("any"), 1, 3), ""
        else:
            keys = self.some(lambda: self.expression("any", 1), 0, 2)
            items = keys + self.some(lambda: self.fill(rng.choice(AGGREGATES), 1), 1, 3)
            references = [rng.choice([str(i + 1), f"c{i}"]) for i in range(len(keys))]
            tail = f" GROUP BY {', '.join(references)}" if keys else ""
            tail += self.maybe(0.3, self.fill(" HAVING count(*) > 3 OR sum({int}) < 2", 1))
        columns = ", ".join(f"{item} AS c{i}" for i, item in enumerate(items))
        return f"SELECT {self.maybe(0.2, 'DISTINCT ')}{columns} FROM t{where}{tail}", len(items)

    def query(self):
        """Returns VIVA's SQL, DuckDB's, and whether the rows have an order."""
        rng = self.rng
        sql, width = self.select()
        if rng.random() < 0.15:
            sql, width = (
                f"SELECT c0, count(*) AS c1 FROM ({sql}) WHERE c{width - 1} IS NOT NULL GROUP BY c0",
                2,
            )
        ordered = rng.random() < 0.5
        if ordered:
            directions = ["", " DESC", " ASC NULLS FIRST", " DESC NULLS FIRST", " DESC NULLS LAST"]
            sql += " ORDER BY " + ", ".join(
                f"c{i}{rng.choice(directions)}" for i in rng.sample(range(width), width)
            )
            sql += self.maybe(0.6, f" LIMIT {rng.randrange(12)}") + self.maybe(
                0.3, f" OFFSET {rng.randrange(5)}"
            )
        return *dialects(sql), ordered


def dialects(sql):
    return [re.sub("«(.*?)¦(.*?)»", side, sql) for side in (r"\1", r"\2")]
