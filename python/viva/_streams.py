"""Live video, and queries that follow it."""

import os
import threading
import traceback
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Self

from viva import _engine
from viva._connection import Connection
from viva._errors import Error, QueryError
from viva._progress import notify
from viva._result import Result
from viva._stats import Stats, to_stats

type Callback = Callable[["Update"], object]


class Stream:
    """A source that is being recorded, or a folder that is being watched, in the background."""

    def __init__(self, connection: Connection, stream: _engine.Stream) -> None:
        self._connection = connection  # A database that nothing holds is closed.
        self._stream = stream

    @property
    def is_running(self) -> bool:
        return self._stream.state()[0]

    @property
    def is_connected(self) -> bool:
        return self._stream.state()[1]

    @property
    def frames(self) -> int:
        """The number of frames that the stream has added to the table."""
        return self._stream.state()[2]

    @property
    def problem(self) -> str | None:
        """Why the stream is not connected, or why it ended."""
        return self._stream.state()[3] or None

    def wait(self) -> None:
        """Block until the stream ends, as a pipe does. Raises the error that ended it, if any."""
        self._stream.wait()

    def stop(self) -> None:
        """Stop recording. Returns once all that was received is in the table."""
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

    Asking for the next update acknowledges the one before.
    """

    def __init__(
        self, connection: Connection, subscription: _engine.Subscription, callback: Callback | None
    ) -> None:
        self._connection = connection
        self._subscription = subscription
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._is_closing = self._is_in_callback = False
        self._thread: threading.Thread | None = None
        if callback is not None:
            self._thread = threading.Thread(target=self._serve, args=(callback,), daemon=True)
            connection.listeners.add(self)
            self._thread.start()

    def next(self, timeout: float | None = None) -> Update | None:
        """The next update; None once `is_over`, or if there is no work after `timeout` seconds."""
        if self._thread not in (None, threading.current_thread()):
            raise QueryError("this subscription hands its updates to its callback")
        found = self._connection.run(lambda _: self._subscription.next(timeout))
        if found is None:
            return None
        update = Update(found[0], self._connection.run)
        update.start, update.end, update.is_shed, update.lag = found[1:]
        return update

    def __iter__(self) -> Iterator[Update]:
        while (update := self.next()) is not None:
            yield update

    @property
    def is_over(self) -> bool:
        """Whether it is closed, or this connection's streams have ended and all is delivered."""
        return self._subscription.is_over()

    @property
    def lag(self) -> float:
        """The seconds of the table's footage that the subscription has yet to process."""
        return self._subscription.lag()

    @property
    def stats(self) -> Stats:
        """What the subscription has cost so far."""
        return to_stats(self._subscription.stats())

    def wait(self) -> None:
        """Block until a subscription with a callback is over. Raises any error that ended it."""
        if self._thread is None:
            raise QueryError("a subscription with no callback runs only while it is iterated")
        self._thread.join()
        if self._error:
            raise self._error

    def close(self) -> None:
        """Acknowledge the last update, and unsubscribe. A callback under way finishes first."""
        self._close(True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._close(kind is None)

    def __repr__(self) -> str:
        state = self._error or ("over" if self.is_over else "open")
        return f"<Subscription: {state}; {self.stats.calls.total():,} calls>"

    def _close(self, acknowledge: bool) -> None:
        # A forked child has the lock as it stood, and none of the threads that would release it.
        if self._process != os.getpid():
            return
        with self._lock:
            self._is_closing = True
            # During a callback, _serve closes the subscription once it knows whether that raised.
            if not self._is_in_callback:
                self._subscription.close(acknowledge and self._thread is None)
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
            self._connection.listeners.discard(self)
