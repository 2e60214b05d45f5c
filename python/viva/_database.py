"""The statements of a database, as methods."""

import functools
import html
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from viva import _engine
from viva._audit import Audit
from viva._connection import Connection
from viva._corrections import Choices, rows_at
from viva._engine import Expr
from viva._errors import Error, QueryError, warn
from viva._functions import PythonFunction
from viva._hints import make_hint
from viva._items import Item, Items, as_expression, flatten
from viva._photos import Photo, to_corners, to_sources
from viva._progress import OnProgress, progress_bar
from viva._receipts import Receipt, Verification, to_json
from viva._relation import Choice, Relation, Seconds, to_seconds
from viva._result import Result
from viva._services import to_service
from viva._stats import Stats, to_stats
from viva._streams import Callback, Stream, Subscription
from viva._values import Detection, Window

if TYPE_CHECKING:
    from ipywidgets import Widget

type Path = str | os.PathLike[str]
type Metadata = Mapping[str, object]


class Failure(NamedTuple):
    source: str
    reason: str


@dataclass(frozen=True)
class IngestReport:
    """What became of each source, by absolute path or URL. A source is in one list."""

    added: list[str]
    unchanged: list[str]
    moved: list[str]
    duplicates: list[str]
    failed: list[Failure]
    stats: Stats  # The cost of fetching and materialising.
    # The files and whole folders that a folder or a glob passed over, such as previews and bins.
    skipped: list[Failure] = field(default_factory=list)

    def summary(self) -> str:
        """The length of each list, in words."""
        lists = {name: value for name, value in vars(self).items() if isinstance(value, list)}
        if not self.skipped:
            del lists["skipped"]
        return ", ".join(f"{len(sources)} {outcome}" for outcome, sources in lists.items())

    def __repr__(self) -> str:
        return f"<IngestReport: {self.summary()}>"

    def _repr_html_(self) -> str:
        from viva._display.ingest import report_html

        return report_html(self.summary(), self.failed, self.skipped)


def _model_options(options: dict[str, Any]) -> dict[str, Any]:
    """Turns `labels` into a list, if it is a dict from each class's number to its label."""
    if not isinstance(labels := options.get("labels"), Mapping):
        return options
    by_number = {str(number): label for number, label in labels.items()}
    return options | {"labels": [by_number.get(str(i), str(i)) for i in range(len(labels))]}


def _parameters(params: Iterable[object] | None) -> Iterable[object]:
    if isinstance(params, str | Mapping) or not isinstance(params, Iterable | None):
        raise QueryError(f"params must be a list with a value for each ?, not {params!r}")
    return [] if params is None else params


class Database:
    """An open database; see `connect`. Threads may share it, and processes its file."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._engine = connection.engine
        self._run = connection.run

    def close(self) -> None:
        """Stop streams and running queries, and close the file. Results stay readable."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ingest(
        self,
        table: str,
        sources: Path | Iterable[Path],
        *,
        fps: float | None = None,
        metadata: Metadata | Callable[[str], Metadata] | None = None,
        materialize: Items | None = None,
        subtitle_encoding: str | None = None,
    ) -> IngestReport:
        """Create `table`, or add to it, from files, folders and globs of videos or images.

        Each may be a URL: https://, s3://, gs://, or any other that fsspec reads.
        `fps` sets the rows a second when the table is created; the default is every frame.
        `metadata` gives columns with one value a video: a dict, or a function from path to dict.
        `materialize` lists what to compute for them: virtual columns, expressions, or SQL such as
        "object_detection(frame)". The table remembers it for later videos.
        `subtitle_encoding` is that of the subtitle files beside the videos, in place of a guess.
        Warns of files that cannot be read, and raises MediaError if none can.
        """
        paths = [sources] if isinstance(sources, str | bytes | os.PathLike) else sources

        def metadata_for(source: str) -> Metadata:
            values = metadata(source) if callable(metadata) else metadata
            if values is not None and not hasattr(values, "keys"):
                raise QueryError(f"the metadata of {source} must be a dict, not {values!r}")
            return {} if values is None else values

        files = [os.fsencode(path) for path in paths]
        columns = None if materialize is None else flatten([materialize])
        added, unchanged, moved, duplicates, failed, skipped, warnings, stats = self._run(
            lambda progress: self._engine.ingest(
                table, files, fps, metadata_for, subtitle_encoding or "", columns, progress
            ),
            unit="item",
        )
        for message in warnings:
            warn(message)
        failures = [Failure(*pair) for pair in failed]
        passed_over = [Failure(*pair) for pair in skipped]
        return IngestReport(
            added, unchanged, moved, duplicates, failures, to_stats(stats), passed_over
        )

    def import_table(
        self,
        name: str,
        source: object,
        *,
        replace: bool = False,
        text: str | Iterable[str] = (),
        dayfirst: bool | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """Make an ordinary table from a CSV or Parquet file, a DataFrame, Arrow or a dict of lists.

        A CSV file is read however it was saved. The other options are for one that can be read in
        two ways: `text` names columns that stay text, `dayfirst` says whether 01/02/2024 is in
        February, and `decimal` whether "," or "." comes before a fraction.
        """
        from viva._csv_columns import CsvOptions
        from viva._tables import read_table

        text_columns = (text,) if isinstance(text, str) else tuple(text)
        rows = read_table(source, CsvOptions(text_columns, dayfirst, decimal, encoding))
        file = os.path.expanduser(source) if isinstance(source, str | os.PathLike) else ""
        with progress_bar("row") as progress:
            stream = rows.__arrow_c_stream__()
            self._engine.import_table(name, stream, replace, os.fsencode(file), progress)

    def sql(
        self,
        text: str,
        params: Iterable[object] | None = None,
        *,
        on_progress: OnProgress | None = None,
    ) -> Result:
        """Run a statement, or several, and give the last one's result.

        `params` fill `?` in order, or `$1`, `$2`, ... `on_progress` takes the place of the progress
        bar: it is given a `Progress` about ten times a second, and may raise to stop the query.
        """
        values = list(_parameters(params))
        rows = self._run(
            lambda progress: self._engine.sql(text, values, progress),
            on_progress,
            query=lambda: self._engine.prepare(text, values),
        )
        return Result(rows, self._run, lambda: text)

    def prepare(self, text: str, params: Iterable[object] | None = None) -> Relation:
        """One SELECT as a relation, to be run later or built upon."""
        return Relation(self._connection, self._engine.prepare(text, _parameters(params)))

    def run_many(
        self, queries: Iterable[str | Relation], *, on_progress: OnProgress | None = None
    ) -> list[Result]:
        """Run SELECTs on one version of the catalog, with one fetch and one decode of each table.

        Their `stats` count shared work once between them.
        """
        if isinstance(queries, str | Relation):
            raise QueryError("run_many takes a list of queries")
        relations = list(map(self._as_relation, queries))
        parts = [relation._relation for relation in relations]
        results = self._run(lambda progress: self._engine.run_many(parts, progress), on_progress)
        return [
            Result(x, self._run, query._sql) for x, query in zip(results, relations, strict=True)
        ]

    def create_stream(
        self,
        table: str,
        source: Path,
        *,
        fps: float | None = None,
        metadata: Metadata | None = None,
        folder: Path | None = None,
        seconds_a_video: float = 3600,
        timeout: float = 10,
        worker: str | None = None,
    ) -> Stream:
        """Start recording into `table`, in the background, until it is stopped or this closes.

        `source` is an rtsp://, http(s):// or udp:// URL, a named pipe, "pipe:0" for standard input,
        or a folder to watch. `fps` and `metadata` are as in `ingest`. Recordings go into `folder`,
        by default beside the database. A sender that is silent for `timeout` seconds is tried
        again. With a cluster, `worker` is the address of the one that is to receive it.
        """
        if not isinstance(metadata, Mapping | None):
            raise QueryError(f"the metadata of a stream must be a dict, not {metadata!r}")
        origin, place = (os.fsencode(os.path.expanduser(x)) for x in (source, folder or ""))
        stream = self._engine.create_stream(
            table, origin, fps, dict(metadata or {}), place, seconds_a_video, timeout, worker or ""
        )
        return Stream(self._connection, stream)

    def subscribe(
        self,
        query: str | Relation,
        callback: Callback | None = None,
        *,
        params: Iterable[object] | None = None,
        name: str | None = None,
        from_start: bool = False,
        max_delay: Seconds | None = None,
    ) -> Subscription:
        """Deliver each new result of a query on a table that grows, once.

        Iterate over the subscription, or give a `callback`, which gets each `Update` on a thread of
        its own. With a `name`, it goes on where it stopped the last time. `from_start` begins with
        the rows that are there already. Every row is delivered, however far the models fall behind,
        and `lag` says how far that is. With `max_delay`, rows are skipped to stay within about it.
        """
        relation = self._as_relation(query, params)
        return relation.subscribe(callback, name=name, from_start=from_start, max_delay=max_delay)

    def drop_subscription(self, name: str) -> None:
        """Forget the position that the named subscription would resume from."""
        self._engine.drop_subscription(name)

    def set_retention(
        self, table: str, keep: Seconds | None, *, except_where: Expr | None = None
    ) -> Result:
        """Erase the table's recordings once they are so old, but where the condition holds.

        With `keep=None` they stay. What is due is erased at once, and the result reports it.
        """
        seconds = to_seconds(keep)
        if not isinstance(except_where, Expr | None):
            raise QueryError(f"except_where is an expression, not {except_where!r}")
        return Result(
            self._run(
                lambda progress: self._engine.set_retention(table, seconds, except_where, progress)
            )
        )

    def show_retention(self) -> Result:
        return Result(self._engine.show_retention())

    def show_versions(self) -> Result:
        """Each version of the catalog: its `number`, its `time` and the kind of `change`."""
        return Result(self._engine.show_versions())

    def undrop_table(self, table: str) -> None:
        """Bring back the table of this name that was dropped last."""
        self._engine.undrop_table(table)

    def backup(self, path: Path) -> Result:
        """Copy the database, with its recordings, to a path that is free. Others may write meanwhile.

        The result has the copy's `path`, the number of its `recordings`, and all its `bytes`.
        """
        target = os.fsencode(os.path.expanduser(path))
        return Result(self._run(lambda progress: self._engine.backup(target, progress)))

    def verify(self, receipt: Receipt, *, sample: int = 20) -> Verification:
        """Check a `Result.receipt`, as text, a dict or a file, against this database and its videos.

        Each function is also run again on `sample` frames. The report is true if the answer could be
        checked, and all agrees.
        """
        text = to_json(receipt)
        return Verification(
            *self._run(lambda progress: self._engine.verify(text, sample, progress))
        )

    def explore(
        self,
        query: str | Relation,
        params: Iterable[object] | None = None,
        *,
        sample: int | None = None,
    ) -> Result:
        """Put the query's plans with and without each hint side by side.

        Each has its cost, and the frames that it gains and loses among `sample` (200 by default),
        on which the query's functions are run.
        """
        if isinstance(query, Relation):
            return query.explore(sample=sample)
        size = "" if sample is None else f"SAMPLE {operator.index(sample)} "
        return self.sql(f"EXPLORE {size}{query}", params)

    def set_time_zone(self, name: str) -> None:
        """Read and show clocks in a zone such as "Europe/Berlin". A connection starts in UTC."""
        self._engine.set_time_zone(name)

    def table(self, name: str) -> Relation:
        """Start a query on a table's rows."""
        return Relation(self._connection, self._engine.table(name), name, is_whole_table=True)

    def videos(self, table: str) -> Relation:
        """Start a query on `videos(table)`, which has a row for each video."""
        return Relation(self._connection, self._engine.videos(table))

    def values(self, rows: Iterable[Iterable[object]], columns: Iterable[str] = ()) -> Relation:
        """Start a query on these rows of constants or expressions."""
        return Relation(
            self._connection, self._engine.values([list(row) for row in rows], list(columns))
        )

    def register_function(
        self,
        name: str,
        fn: Callable[..., Any],
        *,
        returns: object = None,
        version: str | int | None = None,
        batch: bool | int = False,
        cost: float | None = None,
        concurrency: int | None = None,
        rate: str | float | None = None,
        retries: int = 0,
        timeout: float | None = None,
        on_error: str = "raise",
        dollars: float = 0,
    ) -> None:
        """Make `fn` callable in queries as `name(...)`, with its results cached.

        `returns` is the type of one row's result, if the annotation does not give it. Without a
        `version`, one is derived from the code and all that it reaches. With `batch` (True, or
        the most rows at once), `fn` takes lists and returns a list. `cost`, in seconds a row,
        overrides measurement. `fn` runs on worker threads, one call at a time.

        The rest are for a function that waits for a server, and may be `async def`. It makes up to
        `concurrency` calls at once, at a `rate` such as "500/min". One that fails, or takes over
        `timeout` seconds, gets `retries` more tries, and then with `on_error="null"` gives NULL.
        `dollars` is the price of a row.
        """
        service = to_service(fn, concurrency, rate, retries, timeout, on_error, dollars)
        function = PythonFunction(name, fn, returns, version, batch, cost, service)
        self._connection.add_function(name, function)

    @overload
    def function[F: Callable[..., Any]](self, fn: F, /) -> F: ...
    @overload
    def function[F: Callable[..., Any]](
        self, /, *, name: str | None = None, **options: Any
    ) -> Callable[[F], F]: ...
    def function(self, fn: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        """`register_function` as a decorator: `@db.function` or `@db.function(batch=True)`."""

        def register(decorated: Any) -> Any:
            self.register_function(name or decorated.__name__, decorated, **options)
            return decorated

        return register if fn is None else register(fn)

    def drop_function(self, name: str) -> None:
        self._engine.drop_function(name)

    def enroll_face(
        self,
        name: str,
        photos: Photo | Iterable[Photo],
        *,
        time: float | None = None,
        box: Detection | Iterable[float] | None = None,
    ) -> None:
        """Have `face_detection` call this person `name`, in cached results too.

        A photo is a file, a folder, a glob or an RGB array, and must show one face. For a video,
        `time` is the second at which the face is seen. `box` picks one face of several: a Detection
        or its box. If any photo is refused, none is enrolled.
        """
        if time is not None and not isinstance(time, numbers.Real):
            raise QueryError(f"time must be a number of seconds, not {time!r}")
        with progress_bar("photo") as progress:
            self._engine.enroll_face(name, to_sources(photos), time, to_corners(box), progress)

    def forget_face(self, name: str) -> None:
        """The person is 'unknown' from now on, and in older versions too."""
        self._engine.forget_face(name)

    def drop_face(self, name: str) -> Result:
        """Like `forget_face`, and erase the person from the database's files. Reports what went."""
        return Result(self._engine.drop_face(name))

    def show_faces(self) -> Result:
        """Each enrolled `name`, and its number of `photos` under the recogniser now in use."""
        return Result(self._engine.show_faces())

    def add_column(self, table: str, name: str, expression: Expr) -> None:
        """Define a virtual column. Nothing is computed."""
        self._engine.add_column(table, name, _engine.lit(expression))

    def add_metadata(self, table: str, name: str, sql_type: str) -> None:
        """Add a column with one value a video, which is NULL until it is updated."""
        self._engine.add_metadata(table, name, sql_type)

    def create_table(self, name: str, columns: Mapping[str, str], *, replace: bool = False) -> None:
        """Make an empty ordinary table, from its columns' names and SQL types."""
        self._engine.create_table(name, list(columns.items()), replace)

    def drop_column(self, table: str, name: str) -> None:
        self._engine.drop_column(table, name)

    def drop_table(self, table: str) -> None:
        """Drop the table. Its videos' files and their cached results stay."""
        self._engine.drop_table(table)

    def create_model(
        self, name: str, source: Path, *, replace: bool = False, **options: object
    ) -> None:
        """Make `name(image)` a function, from "hf://owner/name", a package's folder, or a file.

        ":int8", ":bf16" or ":aoti" after a name on the hub asks for that variant. A file is ONNX or
        TorchScript: a YOLO, or a classifier. `options` say what it does not, such as `labels`,
        `size`, `mean` and `std`; the error names those that it needs.

        "openai://name" is a model for `ask` and `caption` on the server at `base_url`. Its other
        options are `key_env`, the name of the variable with its key, and a service's limits.
        """
        self._engine.create_model(name, os.fsencode(source), replace, _model_options(options))

    def add_model(
        self,
        name: str,
        module: Any,
        *,
        processor: Any = None,
        replace: bool = False,
        **options: Any,
    ) -> None:
        """Like `create_model`, from a `torch.nn.Module` with the weights that it has now.

        One of `timm` needs nothing more, one of `transformers` its image `processor`, and any other
        the `options` of a file. Each takes `labels` in place of its own.
        """
        from viva.export._module import save_module

        source, rest = save_module(module, processor, _model_options(options))
        self.create_model(name, source, replace=replace, **rest)

    def accept_model(self, name: str) -> None:
        """Let a model at a path or on a server run, in a database that someone else has made."""
        self._engine.accept_model(name)

    def drop_model(self, name: str) -> None:
        self._engine.drop_model(name)

    def set_model(self, built_in: str, model: str) -> None:
        """Have a model made by `create_model` serve a built-in such as object_detection."""
        self._engine.set_model(built_in, model)

    def create_index(self, table: str, name: str, column: Item = "frame") -> Result:
        """Index a VECTOR column, or the frame's embedding. It computes that for all rows."""
        expression = as_expression(column)
        return Result(
            self._run(lambda progress: self._engine.create_index(table, name, expression, progress))
        )

    def drop_index(self, name: str) -> None:
        self._engine.drop_index(name)

    def show_indexes(self) -> Result:
        return Result(self._engine.show_indexes())

    def show_cache(self) -> Result:
        """For each version of each function: its `results`, their `coverage` and their `bytes`."""
        return Result(self._run(lambda _: self._engine.show_cache()))

    def drop_cache(self, function: str | None = None, *, version: str | None = None) -> int:
        """Forget the results of a version, of a function, or of all. Gives the bytes freed."""
        return int(Result(self._engine.drop_cache(function, version)).rows()[0][0])

    def correct(
        self,
        table: str,
        column: str,
        value: object,
        *,
        video: Path | None = None,
        time: float | None = None,
        window: Window | None = None,
        of: Choice = None,
    ) -> Result:
        """Overrule a virtual column in a `window`, a whole `video`, or its frame at `time`.

        For DETECTIONS, `value` is a list of them, a new label, or None to remove them. `of` limits
        those two to the detections with some label, or to the one at a box. The result has the
        `id` that `drop_correction` takes.
        """
        rows = self.table(table).where(rows_at(video, time, window))
        return rows.correct(column, value, of=of)

    def review(self, rows: Result, table: str, column: str, choices: Choices) -> "Widget":
        """In Jupyter, a grid of the rows' frames, in which a click on a choice corrects `column`."""
        from viva._display.review import correction_grid

        correct = functools.partial(self.correct, table, column)
        return correction_grid(rows, choices, correct, self.drop_correction)

    def show_corrections(self) -> Result:
        return Result(self._engine.show_corrections(), self._run)

    def drop_correction(self, id: int) -> None:
        self._engine.drop_correction(id)

    def audit(self, query: str | Relation, n: int, params: Iterable[object] | None = None) -> Audit:
        """Draw `n` frames for a person to judge, which tells how right the query's WHERE is.

        The same query draws the same frames, unless it has another SEED.
        """
        if isinstance(query, Relation):
            return query.audit(n)
        return Audit(
            self._connection, self.sql(f"AUDIT SAMPLE {operator.index(n)} {query}", params)
        )

    def create_hint(
        self,
        table: str,
        name: str,
        a: Item,
        kind: str,
        b: Item | float,
        *,
        within: float = 0,
        explicit: bool = False,
        replace: bool = False,
    ) -> None:
        """Assert something of a video table's rows, so that queries may spare a model.

        It reads as in SQL: `"spoken", "superset", "seen"`, where `kind` may also be "equals",
        "excludes" or "proxy"; or `"seen", "stable", 2`, for seconds. A `str` names a column. An
        `explicit` hint applies only to a query that names it.
        """
        self._engine.create_hint(table, name, make_hint(a, kind, b, within, explicit), replace)

    def drop_hint(self, name: str) -> None:
        self._engine.drop_hint(name)

    def show_hints(self) -> Result:
        return Result(self._engine.show_hints())

    def check_hint(self, name: str, *, sample: int | None = None) -> Result:
        """Measure how often a hint is wrong: on cached rows, and on `sample` further ones."""
        return Result(self._run(lambda progress: self._engine.check_hint(name, sample, progress)))

    def suggest_hints(self, table: str) -> Result:
        """The hints that cached results support. Runs no function."""
        return Result(self._run(lambda progress: self._engine.suggest_hints(table, progress)))

    def set_accuracy(self, model: str, function: str, accuracy: float | None) -> None:
        """Declare that a model, or a registered function, serves `function` this well (0 to 1)."""
        self._engine.set_accuracy(model, function, accuracy)

    def show_accuracy(self) -> Result:
        return Result(self._engine.show_accuracy())

    def set_hourly_price(self, dollars: float) -> None:
        """What EXPLAIN takes an hour of this machine to cost."""
        self._engine.set_hourly_price(dollars)

    def describe(self, table: str) -> Result:
        return Result(self._engine.describe(table))

    def show_tables(self) -> Result:
        return Result(self._engine.show_tables())

    def show_models(self) -> Result:
        return Result(self._engine.show_models())

    def show_default_models(self) -> Result:
        """The models that each built-in tries in turn, their folders, and which are on disk."""
        return Result(self._engine.show_default_models())

    def show_functions(self) -> Result:
        """The `name` of every function: built-ins, models and your own."""
        return Result(self._engine.show_functions())

    def _repr_html_(self) -> str:
        from viva._display.schema import database_html

        try:
            return database_html(self._connection)
        except Error as error:
            return html.escape(str(error))

    def _as_relation(
        self, query: str | Relation, params: Iterable[object] | None = None
    ) -> Relation:
        if isinstance(query, str):
            return self.prepare(query, params)
        is_ours = isinstance(query, Relation) and query._connection is self._connection
        if not is_ours or params is not None:
            raise QueryError("a query is SQL with any params, or a relation of this database")
        return query
