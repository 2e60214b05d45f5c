"""Live video, and queries that follow it."""

import os
import threading
import traceback
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Self

from viva import _engine
from viva._errors import Error, QueryError
from viva._progress import notify
from viva._result import Result, Stats, to_stats

if TYPE_CHECKING:
    from viva._database import Database

type Callback = Callable[["Update"], object]


class Stream:
    """A source that is being recorded, or a folder that is being watched, in the background."""

    def __init__(self, db: "Database", stream: _engine.Stream) -> None:
        self._db = db  # A database that nothing holds is closed.
        self._stream = stream

    @property
    def is_running(self) -> bool:
        return self._stream.state()[0]

    @property
    def is_connected(self) -> bool:
        return self._stream.state()[1]

    @property
    def frames(self) -> int:
        """Those that it has added to the table."""
        return self._stream.state()[2]

    @property
    def problem(self) -> str | None:
        """Why it is not connected, or why it ended."""
        return self._stream.state()[3] or None

    def wait(self) -> None:
        """Until it ends, as a pipe does. Raises the error that ended it, if one did."""
        self._stream.wait()

    def stop(self) -> None:
        """Returns once all that has come is in the table."""
        self._stream.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        state = "connected" if self.is_connected else "waiting" if self.is_running else "ended"
        return f"<Stream: {self.problem or state}; {self.frames:,} frames>"


class Update(Result):
    """What a subscription delivers: new rows, whole events, or the answer for one window.

    A sliding window has its `start` and `end`. `is_shed` says whether rows were skipped to keep up,
    among these or since the update before. `lag` is that of the subscription, as it was made.
    """

    start: datetime | None
    end: datetime | None
    is_shed: bool
    lag: float


class Subscription:
    """A query that follows a table as it grows. Iterating gives each `Update` as it comes.

    Asking for the next takes the one before as dealt with.
    """

    def __init__(
        self, db: "Database", subscription: _engine.Subscription, callback: Callback | None
    ) -> None:
        self._db = db
        self._subscription = subscription
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._is_closing = self._is_in_callback = False
        self._thread: threading.Thread | None = None
        if callback is not None:
            self._thread = threading.Thread(target=self._serve, args=(callback,), daemon=True)
            db._listeners.add(self)
            self._thread.start()

    def next(self, timeout: float | None = None) -> Update | None:
        """None once it is over, or once it has found nothing to do after `timeout` seconds."""
        if self._thread not in (None, threading.current_thread()):
            raise QueryError("this subscription hands its updates to its callback")
        found = self._db._run(lambda _: self._subscription.next(timeout))
        if found is None:
            return None
        update = Update(found[0], self._db._run)
        update.start, update.end, update.is_shed, update.lag = found[1:]
        return update

    def __iter__(self) -> Iterator[Update]:
        while (update := self.next()) is not None:
            yield update

    @property
    def is_over(self) -> bool:
        """It is closed; or this connection's streams have ended, and all is delivered."""
        return self._subscription.is_over()

    @property
    def lag(self) -> float:
        """The seconds of footage that the table has, and that it has not come to yet."""
        return self._subscription.lag()

    @property
    def stats(self) -> Stats:
        """All its work so far."""
        return to_stats(self._subscription.stats())

    def wait(self) -> None:
        """With a callback: until it is over. Raises what ended it, if anything did."""
        if self._thread is None:
            raise QueryError("a subscription with no callback runs only while it is iterated")
        self._thread.join()
        if self._error:
            raise self._error

    def close(self) -> None:
        """End it, and take the last update as dealt with. A callback under way finishes first."""
        self._close(True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._close(kind is None)

    def __repr__(self) -> str:
        state = self._error or ("over" if self.is_over else "open")
        return f"<Subscription: {state}; {self.stats.calls.total():,} calls>"

    def _close(self, is_dealt_with: bool) -> None:
        # A forked child has the lock as it stood, and none of the threads that would release it.
        if self._process != os.getpid():
            return
        with self._lock:
            self._is_closing = True
            # A callback that is under way has its thread close it, once its outcome is known.
            if not self._is_in_callback:
                self._subscription.close(is_dealt_with and self._thread is None)
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _serve(self, callback: Callback) -> None:
        try:
            for update in self:
                with self._lock:
                    if self._is_closing:
                        break
                    self._is_in_callback = True
                callback(update)
                with self._lock:
                    self._is_in_callback = False
                    self._subscription.acknowledge()
                    if self._is_closing:
                        break
        except BaseException as error:  # noqa: BLE001
            self._error = error
            why = error if isinstance(error, Error) else traceback.format_exc().rstrip()
            notify(f"a subscription has ended: {why}")
        finally:
            self._subscription.close(False)
            self._db._listeners.discard(self)


class Listeners(set[Subscription]):
    """The subscriptions that have a thread, which must end before their database does."""

    def close(self) -> None:
        for subscription in self.copy():
            subscription.close()
