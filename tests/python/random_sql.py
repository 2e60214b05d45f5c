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
LEAVES["ints"] = [
    "[n, lane, 2]",
    "list_transform(objects, lambda o: len(o.label))",
    "[frame_number % 3]",
]
FORMS["ints"] = [
    "[{int}, {int}]",
    "list_filter({ints}, lambda x: x > {int})",
    "list_transform({ints}, lambda x: x * {int} + len(list_filter([1, n], lambda y: y < x)))",
    "list_sort({ints})",
    "list_reverse_sort({ints})",
    "list_sort(list_distinct({ints}))",
    "list_concat({ints}, {ints})",
    "({ints} || {ints})",
    "list_slice({ints}, {int}, {int})",
    "({ints})[2:]",
    "list_transform(string_split({text}, 'b'), lambda part: len(part))",
]
FORMS["int"] += [
    "({ints})[{int}]",
    "len({ints})",
    "list_sum({ints})::BIGINT",
    "list_max({ints})",
    "len(list_filter(objects, lambda o: o.label = 'car' AND o.score > {double}))",
    "CAST({double} AS BIGINT)",
    "{bool}::INTEGER",
    "TRY_CAST({text} AS BIGINT)",
    "sign({number})::BIGINT",
    "strpos({text}, {text})",
    "levenshtein({text}, {text})",
    "CASE {int} WHEN 1 THEN {int} WHEN {int} THEN 5 END",
    "({'a': {int}, 'b': {text}}).a",
]
FORMS["double"] += [
    "list_avg({ints})::DOUBLE",
    "sqrt(abs({double}) * 0 + 2.25e0)",
    "pow({double}, 2)",
    "log2(pow(2, {int} % 5))",
    "trunc({double})",
    "({double}::TEXT::DOUBLE)",
]
FORMS["text"] += [
    "{int}::TEXT",
    "CAST({bool} AS VARCHAR)",
    # DuckDB has two answers where the start lies outside the text and the length leads back in.
    "substring({text}, abs({int}), abs({int}))",
    "substring({text} || 'xy', -2, {int})",
    "substr({text}, {int})",
    "left({text}, {int})",
    "right({text}, {int})",
    "trim({text}, 'aé')",
    "ltrim(' ' || {text})",
    "rtrim({text}, {text})",
    "lpad({text}, ({int} % 9)::INTEGER, 'xé')",
    "rpad({text}, 4, '.')",
    "replace({text}, {text}, {text})",
    "split_part({text}, {text}, {int})",
    "concat({text}, {int}, {text})",
    "concat_ws({text}, {text}, {int})",
    "regexp_replace({text}, '[ab]', '<\\0>', 'gi')",
    "regexp_extract({text}, '(.)(b|t)', 1)",
    "parse_filename(video)",
]
FORMS["bool"] += [
    "({text} ILIKE 'A%')",
    "({text} NOT ILIKE {text})",
    "regexp_matches({text}, '^.?b')",
    "regexp_full_match({text}, 'a.*', 'i')",
    "contains({text}, {text})",
    "starts_with({text}, {text})",
    "ends_with({text}, {text})",
    "list_contains({ints}, {int})",
    "(timestamp::DATE = DATE '2024-03-31')",
    "{int}::BOOLEAN",
]
LEAVES["stamp"] = [
    "timestamp",
    "timestamp",
    "TIMESTAMP '2024-02-29 23:59:59.5'",
    "DATE '2023-12-31'::TIMESTAMP",
]
LEAVES["span"] = [
    "INTERVAL 90 MINUTE",
    "INTERVAL '1 month 2 days 00:00:01.5'",
    "INTERVAL (frame_number) DAY",
    "to_seconds(time)",
]
FORMS["stamp"] = [
    "({stamp} + {span})",
    "({stamp} - {span})",
    "({stamp}::DATE + ({int} % 99)::INTEGER)::TIMESTAMP",
    "time_bucket(INTERVAL 2 SECOND, {stamp})",
    "time_bucket(INTERVAL '5 months', {stamp})",
    "time_bucket(INTERVAL 3 DAY, {stamp}, TIMESTAMP '2024-01-01 06:00')",
    *(f"date_trunc('{unit}', {{stamp}})" for unit in ("quarter", "week", "day", "minute")),
]
FORMS["span"] = ["({stamp} - {stamp})", "({span} + {span})", "(- {span})", "({span} * 3)"]
FORMS["int"] += [
    *(
        f"{part}({{stamp}})"
        for part in ("year", "week", "dayofweek", "dayofyear", "hour", "second")
    ),
    *(f"date_diff('{unit}', {{stamp}}, {{stamp}})" for unit in ("month", "day", "hour")),
    "EXTRACT(month FROM {stamp})",
    "({stamp}::DATE - DATE '2024-01-01')",
]
FORMS["double"] += ["epoch({stamp})", "epoch({span})"]
FORMS["text"] += ["{stamp}::TEXT", "{span}::TEXT", "strftime({stamp}, '%a %-d %b %Y, %I:%M %p %f')"]
FORMS["bool"] += ["({stamp} < {stamp})", "({span} >= {span})"]
for kind in ("int", "double", "text", "bool"):
    FORMS[kind] += [
        form.replace("same", kind)
        for form in (
            "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} ELSE {same} END",
            "if({bool}, {same}, NULL)",
            "coalesce({same}, {same}, {same})",
            "nullif({same}, {same})",
        )
    ]

# Whatever the order of the rows, these have one answer. ORDER is unique.
ORDER = "video, frame_number"
OVER = [
    f"row_number() OVER (PARTITION BY {{bool}} ORDER BY {{any}} DESC, {ORDER})",
    "rank() OVER (ORDER BY {any})",
    "dense_rank() OVER (PARTITION BY site ORDER BY {any} NULLS FIRST)",
    "lag({any}) OVER (PARTITION BY video ORDER BY time)",
    f"lead({{int}}, 2, -1) OVER (ORDER BY {ORDER})",
    "sum({number}) OVER (PARTITION BY {text} ORDER BY {int})",
    "count(*) FILTER (WHERE {bool}) OVER (PARTITION BY {any})",
    f"avg({{number}}) OVER (ORDER BY {ORDER} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
    f"max({{any}}) OVER (ORDER BY {ORDER} ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)",
    f"list({{int}}) OVER (PARTITION BY video ORDER BY {ORDER} ROWS 2 PRECEDING)",
    "count({any}) OVER (ORDER BY {number} DESC RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
]
AGGREGATES = [
    "median({number})",
    "quantile_cont({double}, 0.25)",
    "round(var_pop({number}), 6)",
    "round(stddev({number}), 6)",
    "list_sort(list({int}))",
    "len(string_agg({text}, '--'))",
    "arg_max({any}, video || (1000 + frame_number))",
    "arg_min({any}, video || (1000 + frame_number))",
    "count(*) FILTER (WHERE {bool})",
    "sum(DISTINCT {int}) FILTER (WHERE {bool})",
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
        self.leaves = LEAVES

    def fill(self, form, depth):
        return re.sub(r"\{(\w+)\}", lambda match: self.expression(match[1], depth), form)

    def expression(self, kind, depth=2):
        kind = self.rng.choice(
            {"any": ["int", "double", "text", "bool"], "number": ["int", "double"]}.get(
                kind, [kind]
            )
        )
        if depth == 0 or self.rng.random() < 0.25:
            return self.rng.choice(self.leaves[kind])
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
            items += self.some(lambda: self.fill(rng.choice([*OVER, "{ints}"]), 1), 0, 1)
            if rng.random() < 0.2:
                items += self.some(lambda: self.fill("unnest({ints}) + 1", 1), 1, 2)
        else:
            keys = self.some(lambda: self.expression("any", 1), 0, 2)
            items = keys + self.some(lambda: self.fill(rng.choice(AGGREGATES), 1), 1, 3)
            items += self.some(lambda: "sum(count(*)) OVER ()", 0, 1)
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
        elif rng.random() < 0.15:
            sql = f"WITH q AS ({sql}) SELECT * FROM q UNION ALL SELECT * FROM q AS r WHERE r.c0 IS NOT NULL"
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
