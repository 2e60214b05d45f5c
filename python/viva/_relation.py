"""The fluent builder."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from viva import _engine
from viva._engine import Expr
from viva._errors import QueryError
from viva._result import Result

if TYPE_CHECKING:
    from viva._database import Database

type Item = str | Expr
type Items = Item | Iterable[Item]


class Relation:
    """A query under construction. It is immutable and lazy: each verb returns a new one.

    Each verb fills its clause, in any order; `where` and `having` add to theirs. A second `select`
    or `group_by`, and any verb after `limit`, works on the rows so far, as on a subquery. Where a
    verb takes columns, a `str` names one.
    """

    def __init__(self, db: "Database", relation: _engine.Relation) -> None:
        self._db = db
        self._relation = relation

    def where(self, condition: Expr) -> "Relation":
        return self._then(self._relation.where(_condition(condition)))

    def select(self, *items: Items, **named: Item) -> "Relation":
        """A keyword names its column: `select("video", n=call("count"))`."""
        aliased = [
            (_engine.col(item) if isinstance(item, str) else _engine.lit(item)).alias(name)
            for name, item in named.items()
        ]
        return self._list(self._relation.select, (*items, *aliased))

    def group_by(self, *keys: Items) -> "Relation":
        return self._list(self._relation.group_by, keys)

    def having(self, condition: Expr) -> "Relation":
        return self._then(self._relation.having(_condition(condition)))

    def order_by(self, *keys: Items) -> "Relation":
        return self._list(self._relation.order_by, keys)

    def distinct(self) -> "Relation":
        return self._then(self._relation.distinct())

    def limit(self, count: int | None, offset: int = 0) -> "Relation":
        """With a `count` of None, all rows from `offset` on."""
        return self._then(self._relation.limit(count, offset))

    def subquery(self) -> "Relation":
        """Later verbs see this query's result."""
        return self._then(self._relation.subquery())

    def union_all(self, other: "Relation") -> "Relation":
        """This query's rows, and then the other's. Later verbs see them all."""
        if other._db is not self._db:
            raise QueryError("both queries must be on the same database")
        return self._then(self._relation.union_all(other._relation))

    def run(self) -> Result:
        return self._db._run(self._relation.run)

    def explain(self) -> Result:
        """The plan, a row for each step. Runs no function."""
        return self._db._run(lambda _: self._relation.explain())

    def to_sql(self) -> str:
        return self._relation.to_sql()

    def __repr__(self) -> str:
        try:
            return f"<Relation {self.to_sql()}>"
        except QueryError:
            return "<Relation>"

    def _then(self, relation: _engine.Relation) -> "Relation":
        return Relation(self._db, relation)

    def _list(
        self, verb: Callable[[list[object]], _engine.Relation], items: Iterable[Items]
    ) -> "Relation":
        flat: list[object] = []
        for item in items:
            flat += item if isinstance(item, Iterable) and not isinstance(item, str) else [item]
        return self._then(verb(flat))


def _condition(condition: object) -> object:
    if isinstance(condition, str):
        raise QueryError(
            f"a condition is an expression such as col('time') > 5, not the text {condition!r}"
        )
    return condition
