"""What runs in a Dask worker's process."""

import atexit
import ctypes
import functools
import os
import pickle
import platform
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import distributed

from viva import _engine
from viva._fetch import fetch_model
from viva._remote import RemoteOptions

# Prepared functions are evicted, since each edit of a notebook's cell makes a new one.
_MOST_FUNCTIONS = 64

_lock = threading.Lock()
_functions: dict[tuple[object, bytes], _engine.UsersFunction] = {}  # The least recent is first.


@dataclass(frozen=True)
class Settings:
    device: str
    remote: RemoteOptions


@dataclass(frozen=True)
class Request:
    """A task for a worker. Dask logs its repr, which therefore omits what may hold credentials."""

    settings: Settings
    task: bytes = field(repr=False)
    function: bytes = b""  # A hash of the pickle.
    pickle: bytes | None = field(default=None, repr=False)  # Sent to a worker that may lack it.


class Response(NamedTuple):
    reply: bytes | None  # None if the worker lacks the function.
    worker: str
    seconds: float


def run(request: Request) -> Response:
    host = distributed.get_worker()
    with _lock:
        worker = _worker(request.settings, host.state.nthreads)
        function = _function(worker, request) if request.function else None
    if request.function and function is None:
        return Response(None, host.address, 0)
    started = time.perf_counter()
    return Response(worker.run(request.task, function), host.address, time.perf_counter() - started)


@functools.cache
def _worker(settings: Settings, threads: int) -> _engine.Worker:
    """The engine's worker, which lasts as long as the process to keep its models loaded."""
    _reuse_freed_memory()
    return _engine.Worker(threads, settings.device, fetch_model, settings.remote)


def _reuse_freed_memory() -> None:
    """Dask has glibc give back each large block at once, and a model then faults in every tensor."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)


def _function(worker: _engine.Worker, request: Request) -> _engine.UsersFunction | None:
    key = (request.settings, request.function)
    if key in _functions:
        _functions[key] = _functions.pop(key)
    elif request.pickle is not None:
        _functions[key] = worker.prepare(*pickle.loads(request.pickle))
    if len(_functions) > _MOST_FUNCTIONS:
        del _functions[next(iter(_functions))]
    return _functions.get(key)


@atexit.register
def _close() -> None:
    """The engine's threads must end while they can still call into Python."""
    _functions.clear()
    _worker.cache_clear()
