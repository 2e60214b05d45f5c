"""Functions that wait for a server. The engine paces and retries them; this runs one try."""

import concurrent.futures
import functools
import inspect
import math
import os
import re
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from viva._errors import QueryError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_UNITS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
    "day": 86400,
}
_ASYNC_CONCURRENCY = 8


@dataclass(frozen=True)
class Service:
    """Mirrors Service in C++, with the time limit of a try."""

    concurrency: int
    calls_per_second: float | None
    retries: int
    null_on_error: bool
    dollars: float
    timeout: float | None


def is_async(fn: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (fn, inspect.unwrap(fn), type(fn).__call__)))


def to_service(
    fn: Callable[..., Any],
    concurrency: int | None,
    rate: str | float | None,
    retries: int,
    timeout: float | None,
    on_error: str,
    dollars: float,
) -> Service | None:
    """None for a plain function that has none of these options."""
    if on_error not in ("raise", "null"):
        raise QueryError(f'on_error is "raise" or "null", not {on_error!r}')
    if timeout is not None and not 0 < timeout < math.inf:
        raise QueryError(f"a timeout is some seconds above 0, not {timeout}")
    if concurrency is None and is_async(fn):
        concurrency = _ASYNC_CONCURRENCY
    if (concurrency, rate, retries, timeout, on_error, dollars) == (
        None,
        None,
        0,
        None,
        "raise",
        0,
    ):
        return None
    if not isinstance(concurrency, int | None) or not isinstance(retries, int):
        raise QueryError("concurrency and retries are whole numbers")
    at_once = 1 if concurrency is None else concurrency
    return Service(at_once, _per_second(rate), retries, on_error == "null", float(dollars), timeout)


def try_once(call: Callable[[], Any], is_coroutine: bool, timeout: float | None) -> Any:
    """A coroutine that runs out of time is cancelled. A plain call is left to end by itself."""
    if is_coroutine:
        import asyncio  # It is slow to import, and few programs need it.

        future = asyncio.run_coroutine_threadsafe(_awaited(call), _event_loop(os.getpid()))
    elif timeout is None:
        return call()
    else:
        future = concurrent.futures.Future()
        threading.Thread(target=lambda: future.set_result(_outcome(call)), daemon=True).start()
    try:
        value, error = future.result(timeout)
    except TimeoutError:
        if is_coroutine:
            future.cancel()
        raise TimeoutError(f"there was no answer within {timeout:g} seconds") from None
    if error:
        raise error
    return value


def refused_for(error: BaseException) -> float | None:
    """If the error is an HTTP 429, as the usual clients raise it: the seconds that it asks for."""
    for holder in (getattr(error, "response", None), error):
        codes = [getattr(holder, name, None) for name in ("status_code", "status", "code")]
        if HTTPStatus.TOO_MANY_REQUESTS in codes:
            wait = str((getattr(holder, "headers", None) or {}).get("Retry-After"))
            return float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else 0.0
    return None


def _per_second(rate: str | float | None) -> float | None:
    if not isinstance(rate, str):
        return None if rate is None else float(rate)
    parts = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*/\s*([a-z]+)\s*", rate.lower())
    if not parts or parts[2] not in _UNITS:
        raise QueryError(f'a rate is written "500/min", or with s, hour or day, not {rate!r}')
    return float(parts[1]) / _UNITS[parts[2]]


def _outcome(call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    try:
        return call(), None
    except BaseException as error:  # noqa: BLE001 - the thread that waits raises it.
        return None, error


async def _awaited(call: Callable[[], Awaitable[Any]]) -> tuple[Any, BaseException | None]:
    try:
        return await call(), None
    except (Exception, SystemExit, KeyboardInterrupt) as error:  # noqa: BLE001 - as above.
        return None, error


_LOOP_LOCK = threading.Lock()


def _event_loop(process: int) -> "AbstractEventLoop":
    """One loop for each process, so that coroutines can share a client and its connections."""
    with _LOOP_LOCK:
        return _start_loop(process)


@functools.cache
def _start_loop(process: int) -> "AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"viva-async-{process}", daemon=True).start()
    return loop
