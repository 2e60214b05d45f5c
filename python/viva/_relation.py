"""The fluent builder."""

import html
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta

from viva import _engine
from viva._audit import Audit
from viva._completion import column_names
from viva._connection import Connection
from viva._engine import Expr
from viva._errors import Error, QueryError
from viva._items import Item, Items, as_expression, flatten
from viva._progress import OnProgress
from viva._result import Result
from viva._streams import Callback, Subscription
from viva._values import Detection

type Places = Sequence[Sequence[float]]
type Points = Places | Expr
type Seconds = float | timedelta
type Choice = str | Detection | Sequence[float] | None


def _ground(ground: Places | None, metres: Places | None) -> list[list[tuple[float, float]]] | None:
    if ground is None and metres is None:
        return None
    if ground is None or metres is None:
        raise QueryError("ground and metres go together")
    try:
        return [[(float(x), float(y)) for x, y in places] for places in (ground, metres)]
    except (TypeError, ValueError) as error:
        raise QueryError("ground and metres each take four points (x, y)") from error


class Relation:
    """A query under construction. It is immutable and lazy: each verb returns a new one.

    Each verb fills its clause, in any order; `where` and `having` add to theirs. A second `select`
    or `group_by`, a join after either, and any verb after `limit`, works on the rows so far, as on
    a subquery. Where a verb takes columns, a `str` names one.
    """

    def __init__(
        self,
        connection: Connection,
        relation: _engine.Relation,
        table: str | None = None,
        is_whole_table: bool = False,
    ) -> None:
        self._connection = connection
        self._run = connection.run
        self._relation = relation
        self._table = table  # The table that the query started from.
        self._is_whole_table = is_whole_table
        self.c = Columns(connection, table)

    def at(
        self, *, version: int | None = None, timestamp: date | str | Expr | None = None
    ) -> "Relation":
        """Read the query's first table as it was at a version or a time."""
        if (version is None) == (timestamp is None):
            raise QueryError("give either a version or a timestamp")
        if version is not None:
            return self._then(self._relation.at_version(version))
        return self._then(self._relation.at_time(_engine.lit(timestamp)))

    def last(
        self,
        seconds: Seconds | None = None,
        *,
        slide: Seconds | None = None,
        rows: int | None = None,
        partition_by: str | Iterable[str] = (),
    ) -> "Relation":
        """SQL's `[RANGE seconds SLIDE slide]`, or `[PARTITION BY ... ROWS rows]`."""
        keys = [partition_by] if isinstance(partition_by, str) else list(partition_by)
        return self._then(self._relation.last(to_seconds(seconds), to_seconds(slide), rows, keys))

    def sample(self, percent: float) -> "Relation":
        """A Bernoulli sample of the first table's frames, which is the same on every run."""
        return self._then(self._relation.sample(percent))

    def where(self, condition: Expr) -> "Relation":
        return self._then(self._relation.where(_condition(condition)))

    def select(self, *items: Items, **named: Item) -> "Relation":
        """A keyword names its column: `select("video", n=call("count"))`."""
        aliased = [as_expression(item).alias(name) for name, item in named.items()]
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

    def nearest(
        self, example: object, k: int = 10, *, of: Item = "frame", exact: bool = False
    ) -> "Relation":
        """The `k` rows most like the example: `ORDER BY similarity(of, example) DESC LIMIT k`.

        The example is a sentence, the path of a picture or a video, an RGB array, a `Window` or a
        vector. `exact` passes over any index. A `where` or a first `select` that follows still
        belongs to the search, and selecting "time_window" gives distinct moments.
        """
        if not isinstance(k, numbers.Integral):
            raise QueryError(f"k must be a whole number, not {k!r}")
        return self._then(self._relation.nearest(_engine.lit(example), k, as_expression(of), exact))

    def subquery(self) -> "Relation":
        """Later verbs see this query's result."""
        return self._then(self._relation.subquery())

    def union_all(self, other: "Relation") -> "Relation":
        """This query's rows, and then the other's. Later verbs see them all."""
        return self._then(self._relation.union_all(self._peer(other)))

    def alias(self, name: str) -> "Relation":
        """The name that `col(name, column)` knows these rows by, in place of their table's."""
        return self._then(self._relation.alias(name))

    def join(
        self, other: "Relation | str", on: Expr | bool | str | Iterable[str], how: str = "inner"
    ) -> "Relation":
        """Pair these rows with those of a query or a table.

        `on` is a condition, or the names of columns that must agree. `how` is "inner", "left",
        "semi", "anti", "asof" or "asof_left". By names, an as-of join takes the latest row that is
        not later by the last of them.
        """
        kinds = _engine.JoinKind.__members__
        if how not in kinds:
            raise QueryError(f"there is no join {how!r}; choose from {', '.join(kinds)}")
        if isinstance(on, Expr | bool):
            return self._then(self._relation.join(self._peer(other), _engine.lit(on), kinds[how]))
        names = [on] if isinstance(on, str) else list(on)
        if not names or not all(isinstance(name, str) for name in names):
            raise QueryError("a join is on one condition, or on the names of columns")
        return self._then(self._relation.join_using(self._peer(other), names, kinds[how]))

    def unnest(self, elements: Item, name: str) -> "Relation":
        """Repeat each row for each element of its list, which becomes the column `name`."""
        return self._then(self._relation.unnest(as_expression(elements), name))

    def tracks(
        self,
        detections: Item,
        *,
        anchor: str = "bottom",
        ground: Places | None = None,
        metres: Places | None = None,
    ) -> "Relation":
        """On a table with at most a `where`: a row for each thing that the detections show.

        `anchor` is the point of a box that the `path` follows. Four (x, y) of the picture as `ground`,
        with their places on the ground as `metres`, add the columns `distance` and `speed`.
        """
        found = self._relation.tracks(as_expression(detections), anchor, _ground(ground, metres))
        return Relation(self._connection, found)

    def crossings(
        self,
        detections: Item,
        line: Points,
        *,
        anchor: str = "bottom",
        margin: float = 0.25,
        ground: Places | None = None,
        metres: Places | None = None,
    ) -> "Relation":
        """On a table with at most a `where`: a row for each time that a track crosses the line.

        The line is two (x, y) in fractions of the frame. `anchor` is the point of a box that counts,
        which must get `margin` sizes of the box past the line. `ground` and `metres` add `speed`.
        """
        shape = _engine.lit(line)
        events = self._relation.crossings(
            as_expression(detections), shape, anchor, margin, _ground(ground, metres)
        )
        return Relation(self._connection, events)

    def visits(
        self, detections: Item, zone: Points, *, anchor: str = "bottom", margin: float = 0.25
    ) -> "Relation":
        """Like `crossings`, with a row for each stay of a track in a zone of 3 points or more."""
        shape = _engine.lit(zone)
        events = self._relation.visits(as_expression(detections), shape, anchor, margin)
        return Relation(self._connection, events)

    def people(
        self, *, min_score: float | None = None, min_similarity: float | None = None
    ) -> "Relation":
        """On a table with at most a `where`: a row for each person whose face is seen.

        The columns are `person`, `name` if enrolled, the best `face`, `seconds` and `windows`.
        """
        return Relation(self._connection, self._relation.people(min_score, min_similarity))

    def using_hint(self, name: str, *more: str) -> "Relation":
        """Apply these hints to the whole query, whatever that costs."""
        relation = self._relation
        for hint in (name, *more):
            relation = relation.using_hint(hint)
        return self._then(relation)

    def shots(self) -> "Relation":
        """A row for each shot of a video table, with its `time_window` and a typical `frame`.

        Cuts are exact to the frame, whatever the table's `fps`. After `where`, it gives the whole
        shots that have a row which passes.
        """
        return Relation(self._connection, self._relation.shots())

    def using_no_hints(self) -> "Relation":
        return self._then(self._relation.using_no_hints())

    def with_(
        self,
        *,
        error: float | None = None,
        relative_error: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
        confidence: float | None = None,
        per_group: bool = False,
        budget_calls: int | None = None,
        budget_seconds: float | None = None,
        budget_dollars: float | None = None,
        seed: int | None = None,
        model_accuracy: float | None = None,
    ) -> "Relation":
        """SQL's WITH clause: how good the answer must be, and what it may cost.

        `relative_error=0.05` is `ERROR 5%`. It replaces any earlier one.
        """
        accuracy = _engine.Accuracy(
            *(error, relative_error, recall, precision, confidence, per_group),
            *(budget_calls, budget_seconds, budget_dollars, seed, model_accuracy),
        )
        return self._then(self._relation.with_(accuracy))

    def exists(self) -> Expr:
        """Whether this query gives any row. Its `where` may read the query that it stands in."""
        return self._relation.exists()

    def scalar(self) -> Expr:
        """The value of this query, which has one column: NULL if it gives no row."""
        return self._relation.scalar()

    def run(self, *, on_progress: OnProgress | None = None) -> Result:
        """`on_progress` takes the place of the progress bar; see `Database.sql`."""
        return self._connection.query(self._relation, on_progress, self._sql)

    def subscribe(
        self,
        callback: Callback | None = None,
        *,
        name: str | None = None,
        from_start: bool = False,
        max_delay: Seconds | None = None,
    ) -> Subscription:
        """Follow the table as it grows; see `Database.subscribe`."""
        if callback is not None and not callable(callback):
            raise QueryError(f"a callback is a function, not {callback!r}")
        delay = to_seconds(max_delay)
        started = self._run(lambda _: self._relation.subscribe(name or "", from_start, delay))
        return Subscription(self._connection, started, callback)

    def explain(self, *, analyze: bool = False, sample: int | None = None) -> Result:
        """The plan and what it should cost, a row for each plan node. Runs no function.

        With `analyze`, it also runs the query and gives what that did cost. With `sample`, it tries
        the query's conditions on so many frames, and gives those frames instead.
        """
        if analyze and sample is not None:
            raise QueryError("choose either analyze or sample")
        return Result(
            self._run(lambda progress: self._relation.explain(analyze, sample, progress)),
            self._run,
        )

    def explore(self, *, sample: int | None = None) -> Result:
        """The plans with and without each hint; see `Database.explore`."""
        explored = self._run(lambda progress: self._relation.explore(sample, progress))
        return Result(explored, self._run)

    def materialize(self, *columns: Items, on_progress: OnProgress | None = None) -> Result:
        """On a table with at most a `where`: compute these columns now, in one decode."""
        items = flatten(columns)
        return Result(
            self._run(lambda progress: self._relation.materialize(items, progress), on_progress)
        )

    def prefetch(self, *, on_progress: OnProgress | None = None) -> Result:
        """On a table with at most a `where`: fetch what these rows take of remote videos."""
        return Result(self._run(self._relation.prefetch, on_progress))

    def clone(self, name: str) -> None:
        """On a table with at most an `at`: make another of the same rows. It copies nothing."""
        self._relation.clone(name)

    def create_table(self, name: str, *, replace: bool = False) -> int:
        """Keep the rows as an ordinary table, and give their number."""
        return self._run(lambda progress: self._relation.create_table(name, replace, progress))

    def insert_into(self, table: str, *columns: str) -> int:
        """Add the rows to these columns of a table, or else to all in order. Gives their number."""
        return self._run(
            lambda progress: self._relation.insert_into(table, list(columns), progress)
        )

    def delete(self) -> int:
        """On a table with at most a `where`: delete those rows, or videos, and count them."""
        return self._run(self._relation.delete)

    def update(self, values: Mapping[str, object] | None = None, /, **named: object) -> int:
        """On a table with at most a `where`: set columns or metadata, and count the rows.

        A `str` is text, and not a column.
        """
        pairs = [(name, _engine.lit(value)) for name, value in {**(values or {}), **named}.items()]
        return self._run(lambda progress: self._relation.update(pairs, progress))

    def correct(self, column: str, value: object, *, of: Choice = None) -> Result:
        """On a table with at most a `where`: overrule a virtual column; see `Database.correct`."""
        new, chosen = _engine.lit(value), None if of is None else _engine.lit(of)
        made = self._run(lambda progress: self._relation.correct(column, new, chosen, progress))
        return Result(made, self._run)

    def purge(self) -> Result:
        """On a table with at most a `where`: erase all that is known of the rows, and report it."""
        return Result(self._run(self._relation.purge))

    def audit(self, n: int) -> Audit:
        """Draw `n` frames for a person to judge; see `Database.audit`."""
        sample = self._run(lambda progress: self._relation.audit(n, progress))
        return Audit(self._connection, Result(sample, self._run))

    def to_sql(self) -> str:
        return self._relation.to_sql()

    def __repr__(self) -> str:
        return f"<Relation {sql}>" if (sql := self._sql()) else "<Relation>"

    def _repr_html_(self) -> str | None:
        from viva._display.schema import table_html

        if self._table is None or not self._is_whole_table:
            return None
        try:
            return table_html(self._connection, self._table)
        except Error as error:
            return html.escape(str(error))

    def _sql(self) -> str | None:
        """The query's SQL, or None if SQL cannot spell one of its constants, such as a picture."""
        try:
            return self.to_sql()
        except QueryError:
            return None

    def _then(self, relation: _engine.Relation) -> "Relation":
        return Relation(self._connection, relation, self._table)

    def _peer(self, other: "Relation | str") -> _engine.Relation:
        if isinstance(other, str):
            return self._connection.engine.table(other)
        if not isinstance(other, Relation):
            raise QueryError(
                f"expected a query or the name of a table, not a {type(other).__name__}"
            )
        if other._connection is not self._connection:
            raise QueryError("both queries must be on the same database")
        return other._relation

    def _list(
        self, verb: Callable[[list[object]], _engine.Relation], items: Iterable[Items]
    ) -> "Relation":
        return self._then(verb(flatten(items)))


class Columns:
    """`t.c.time` is `col("time")`, whatever the name. Tab offers those of the table."""

    def __init__(self, connection: Connection, table: str | None) -> None:
        self.__connection = connection
        self.__table = table

    def __getattr__(self, name: str) -> Expr:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Expr:
        return _engine.col(name)

    def __dir__(self) -> list[str]:
        return [] if self.__table is None else column_names(self.__connection, self.__table)

    _ipython_key_completions_ = __dir__


def to_seconds(time: Seconds | None) -> float | None:
    if time is None or isinstance(time, timedelta):
        return None if time is None else time.total_seconds()
    if not isinstance(time, numbers.Real):
        raise QueryError(f"expected a number of seconds or a timedelta, not {time!r}")
    return float(time)


def _condition(condition: object) -> object:
    if isinstance(condition, str):
        raise QueryError(
            f"a condition is an expression such as col('time') > 5, not the text {condition!r}"
        )
    return condition
