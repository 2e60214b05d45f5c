"""The state of an open database, which its relations, results, streams and audits share."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from viva import _engine
from viva._errors import Error
from viva._functions import Definition, PythonFunction
from viva._progress import OnProgress, Report, progress_bar
from viva._result import Result

if TYPE_CHECKING:  # The driver imports Dask, which is optional and slow to load.
    from viva._cluster.driver import DaskCluster


class Closable(Protocol):
    def close(self) -> None: ...


class Connection:
    """Owns the engine's handle and the registered Python functions, and runs statements.

    The database is closed once nothing holds its connection.
    """

    def __init__(self, engine: _engine.Database, cluster: "DaskCluster | None") -> None:
        self.engine = engine
        # The subscriptions that have a callback thread, which must end before the engine closes.
        self.listeners = set[Closable]()
        self._cluster = cluster
        # The engine holds each function, so one that it drops or replaces goes from here too.
        self._functions = weakref.WeakValueDictionary[str, PythonFunction]()
        self._functions_lock = threading.RLock()
        # A finalizer also runs at exit, while workers can still finish a call into Python.
        weakref.finalize(self, _close, self.listeners, engine, cluster)

    def close(self) -> None:
        _close(self.listeners, self.engine, self._cluster)

    def add_function(self, name: str, function: PythonFunction) -> None:
        with self._functions_lock:
            function.refresh(self._register)
            self._functions[name.lower()] = function

    def query(
        self,
        relation: _engine.Relation,
        on_progress: OnProgress | None = None,
        sql: Callable[[], str | None] = lambda: None,
    ) -> Result:
        """Run a SELECT. `sql` gives its text, for a report."""
        return Result(self.run(relation.run, on_progress, query=lambda: relation), self.run, sql)

    def run[T](
        self,
        statement: Callable[[Report], T],
        on_progress: OnProgress | None = None,
        unit: str = "row",
        query: Callable[[], _engine.Relation] | None = None,
    ) -> T:
        """Call `statement` with a progress callback, once the functions' versions are up to date.

        `query` gives the statement as a relation, or raises if it is no SELECT. With it, only the
        functions that the statement reaches are checked for changes.
        """
        with self._functions_lock:
            functions = dict(self._functions)
        if query and any(function.is_slow_to_refresh for function in functions.values()):
            with contextlib.suppress(Error):
                reached = {name.lower() for name in query().functions()}
                functions = {name: functions[name] for name in reached & functions.keys()}
        with self._functions_lock:
            for name, function in functions.items():
                if self._functions.get(name) is function:
                    function.refresh(self._register)
        try:
            with progress_bar(unit, on_progress) as progress:
                return statement(progress)
        finally:
            with self._functions_lock:
                for function in functions.values():
                    function.accept_own_changes()

    def _register(self, name: str, definition: Definition) -> None:
        if self._cluster and not definition.service:
            self._cluster.add_function(name, definition)
        self.engine.register_function(name, definition)


def _close(listeners: set[Closable], engine: Closable, cluster: Closable | None) -> None:
    for listener in listeners.copy():
        listener.close()
    engine.close()
    if cluster:
        cluster.close()
