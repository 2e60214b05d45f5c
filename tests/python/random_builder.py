"""Seeded random builder queries over the tables of oracle.py, whose SQL is also DuckDB's."""

import datetime

import viva
from viva import call, col, lit


def number(rng, columns, depth=2):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([*columns, *columns, lit(rng.randrange(-3, 9))])
    a, b = (number(rng, columns, depth - 1) for _ in range(2))
    stamp = lit(datetime.datetime(2024, 2, 28, 23)) + datetime.timedelta(minutes=50) * (a % 9)
    return rng.choice(
        [
            a + b,
            a - b,
            -a * b,
            a % 5,
            a // 2,
            call("coalesce", a, b, 0),
            call("day", stamp),
            call("len", a.cast("TEXT").concat("it's")),
            call("list_max", call("list_transform", [1, 2], viva.lambda_("x", col("x") * 2))) + a,
            viva.struct(first=a, end=b).field("end"),
            viva.case((condition(rng, columns, depth - 1), a), otherwise=b),
        ]
    )


def condition(rng, columns, depth=1):
    a, b = number(rng, columns, depth), number(rng, columns, depth)
    return rng.choice(
        [a < b, a != b, (a >= 2) | ~(b == 1), a.between(0, b), a.isin(1, 2, None), a.is_not_null()]
        + [a.is_distinct_from(b) & b.cast("TEXT").ilike("%1%")]
    )


def random_relation(db, rng):
    """A random chain of verbs, each of which leaves the columns x and y."""
    n, lane = col("t", "n"), col("lane")
    relation = db.table("t").where(condition(rng, [n, lane])).select(x=number(rng, [n]), y=lane)
    relation = relation.subquery()
    x, y = col("x"), col("y")
    alerts = db.table("alerts")
    for _ in range(rng.randint(1, 3)):
        a_n, a_id = col("a_n"), col("a", "a_id")
        tied = (a_n == number(rng, [x, y], 1)) & condition(rng, [x, a_n], 0)
        pairs = db.values([[1, 10], [1, 11], [3, None]], ["y", "z"]).alias("v")
        steps = db.values([[0, 5], [2, 6], [7, 7]], ["since", "step"]).alias("steps")
        how = rng.choice(["inner", "left"])
        relation = rng.choice(
            [
                relation.where(condition(rng, [x, y])),
                relation.join(alerts.alias("a"), tied, how).select(x=x + a_id, y=y),
                relation.join(alerts.where(a_n > 0), tied, rng.choice(["semi", "anti"])),
                relation.join(pairs, "y", how).select("y", x=col("z")).subquery().select("x", "y"),
                relation.join(
                    steps, call("coalesce", x, 1) >= col("since"), rng.choice(["asof", "asof_left"])
                ).select(x=col("step"), y=y),
                relation.where(~alerts.where(tied).exists() | y.isin(alerts.select("a_n"))),
                relation.select(x=x - alerts.select(call("max", a_n)).scalar(), y=y),
                relation.unnest(call("list_value", x, y), "e").select(x=col("e"), y=y),
                relation.group_by("y")
                .having(call("count") > 1)
                .select(x=call("max", x).filter(x > 0), y=y),
                relation.select(x=call("count", x).over(partition_by="y", order_by=x.desc()), y=y),
                relation.union_all(alerts.select("a_n", "a_id")),
                relation.distinct(),
                relation.order_by(x.desc().nulls_first(), "y").limit(
                    rng.randrange(30), rng.randrange(3)
                ),
            ]
        ).subquery()
    return relation
