"""Seeded random joins and subqueries over the tables of oracle.py."""

from random_sql import LEAVES, Generator

HAS_LABEL = "list_contains(list_transform(objects, lambda o: o.label), a_label)"
# For each source: how it is written, the leaves that it brings, and what may tie it to t.
SOURCES = {
    "alerts": (
        "alerts",
        {"int": ["a_id", "alerts.a_n"], "double": ["a_from"], "text": ["a_label", "a_site"]},
        [
            "site = a_site",
            "a_n = n",
            "lane = a_n + 1",
            "w = a_label",
            f"«(objects = a_label)¦{HAS_LABEL}» IS TRUE",
            f"«a_label = objects¦{HAS_LABEL}»",
            "time BETWEEN a_from AND a_to",
            "a_from < s",
            "a_to > time",
            "(n = a_n OR site = a_site)",
            "site IS NOT DISTINCT FROM a_site",
        ],
    ),
    "gps": (
        "gps",
        {"int": ["g_speed"], "double": ["g_time"], "text": ["g_site"]},
        ["g_site = site", "g_time BETWEEN time - 0.25 AND time", "g_speed = n", "g_speed <> lane"],
    ),
    "empty": ("empty", {"int": ["e_n"]}, ["e_n = n"]),
    "u": (
        (
            "(SELECT video AS u_video, frame_number AS u_frame, n AS u_n, coalesce(w, 'none') AS u_w, "
            "objects AS u_objects FROM t WHERE frame_number % 9 = 0 AND b) AS u"
        ),
        {"int": ["u_n", "u.u_frame", "len(u_objects)"], "text": ["u_w"]},
        [
            "u_video = video",
            "u_frame = frame_number + 1",
            "u_n = n",
            "u_w = w",
            "u_frame < frame_number",
        ],
    ),
    "counts": (
        "(SELECT w AS c_w, count(*) AS c_n FROM t GROUP BY 1) counts",
        {"int": ["c_n"], "text": ["c_w"]},
        ["c_w = w", "c_n > frame_number"],
    ),
}
AGGREGATES = ["count(*)", "count({any})", "sum({int})", "min({any})", "count(DISTINCT {any})"]


class JoinGenerator(Generator):
    def see(self, leaves):
        self.leaves = {
            kind: known + 3 * leaves.get(kind, []) for kind, known in self.leaves.items()
        }

    def ties(self, name):
        conjuncts = self.some(lambda: self.rng.choice(SOURCES[name][2]), 1, 3)
        return " AND ".join(conjuncts + self.some(lambda: self.expression("bool", 1), 0, 1))

    def subquery(self, name):
        source, leaves, _ = SOURCES[name]
        kind = self.rng.choice(list(leaves))
        outer = self.leaves
        value = self.expression(kind, 1)
        self.see(leaves)
        rows = f"FROM {source} WHERE {self.ties(name)}"
        self.leaves = outer
        column = self.rng.choice(leaves[kind])
        return self.rng.choice(
            [
                f"EXISTS (SELECT 1 {rows})",
                f"NOT EXISTS (SELECT * {rows})",
                f"{value} IN (SELECT {column} FROM {source})",
                f"{value} NOT IN (SELECT {column} FROM {source} WHERE {column} IS NOT NULL)",
                f"{value} NOT IN (SELECT {column} {rows})",
                f"{value} < (SELECT max({column}) FROM {source})",
            ]
        )

    def join(self, name):
        source, leaves, _ = SOURCES[name]
        kind = self.rng.choice(["", "", "LEFT", "SEMI", "ANTI"])
        before = self.leaves
        self.see(leaves)
        condition = self.ties(name)
        if name == "gps" and self.rng.random() < 0.7:
            kind = self.rng.choice(["ASOF", "ASOF LEFT"])
            order = self.rng.choice([">=", ">", "<=", "<"])
            condition = self.maybe(0.7, "site = g_site AND ")
            # DuckDB would find a match for NULL.
            condition += f"{self.rng.choice(['time', 'coalesce(s, 1)'])} {order} g_time"
        if kind in ("SEMI", "ANTI"):
            self.leaves = before
        return f" {kind} JOIN {source} ON {condition}"

    def select(self):
        rng = self.rng
        self.leaves = LEAVES
        *joined, looked_up = rng.sample(list(SOURCES), rng.randint(1, 3))
        tables = "t"
        if joined and rng.random() < 0.3:
            first = joined.pop()
            self.see(SOURCES[first][1])
            tables = f"{SOURCES[first][0]} {rng.choice(['', 'LEFT'])} JOIN t ON {self.ties(first)}"
        if rng.random() < 0.2:
            tables += " CROSS JOIN unnest(objects) AS each(found)"
            self.see({"text": ["found.label"], "double": ["found.score"]})
        tables += "".join(map(self.join, joined))
        conjuncts = self.some(lambda: self.expression("bool"), 0, 1)
        conjuncts += self.some(lambda: self.subquery(looked_up), 0, 1)
        where = f" WHERE {rng.choice([' AND ', ' OR ']).join(conjuncts)}" if conjuncts else ""
        items = self.some(lambda: self.expression("any", 1), 1, 2)
        items += self.some(lambda: self.subquery(looked_up), 0, 1)
        tail = ""
        if rng.random() < 0.5:
            tail = f" GROUP BY {', '.join(str(i + 1) for i in range(len(items)))}"
            items += self.some(lambda: self.fill(rng.choice(AGGREGATES), 1), 1, 2)
        columns = ", ".join(f"{item} AS c{i}" for i, item in enumerate(items))
        return f"SELECT {columns} FROM {tables}{where}{tail}", len(items)
