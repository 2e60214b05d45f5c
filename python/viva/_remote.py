"""Reads fsspec's URLs for the engine, which reads http(s) itself.

The engine tries again after a ConnectionError, and shows the message of any other error.
"""

import concurrent.futures
import glob
import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type IsStopped = Callable[[], bool]

# What file systems call the thing that changes with an object's content, best first.
_VERSIONS = ("ETag", "etag", "generation", "CRC", "mtime", "last_modified", "modify", "created")
# An answer has to come at least this fast.
_BYTES_A_SECOND = 20_000
# Transient errors are known by their class names, since the libraries share no base class for them.
_TRANSIENT = re.compile("Connect|Timeout|Payload|Incomplete|Stream|Throttl")


@dataclass(frozen=True)
class RemoteOptions:
    """Mirrors RemoteOptions in C++, whose defaults stand in for None."""

    cache: bytes
    cache_bytes: int | None
    timeout: float | None


def list_files(pattern: str, is_stopped: IsStopped) -> list[str]:
    def find() -> list[str]:
        files, path = _open(pattern)
        if files.isfile(path):
            return [pattern]
        if not glob.has_magic(path) and not files.isdir(path):
            files.info(path)  # Raises the error that isfile and isdir swallow.
        found: list[str] = []
        for name, info in files.glob(path, detail=True).items():
            found += files.find(name) if info["type"] == "directory" else [name]
        # A name leaves out the scheme, and may leave out a host and the links of a chain.
        first, links, rest = pattern.partition("::")
        before = first[: first.rfind(path)] if path in first else first.partition("/")[0] + "//"
        return [before + name + links + rest for name in found]

    return _run_interruptibly(find, is_stopped, math.inf)


def describe(url: str, is_stopped: IsStopped, timeout: float) -> tuple[int, str]:
    return _run_interruptibly(lambda: _describe(url), is_stopped, timeout)


def read(
    url: str, is_stopped: IsStopped, timeout: float, known: tuple[int, str], offset: int, size: int
) -> bytes:
    def fetch() -> bytes:
        files, path = _open(url)
        data = bytes(files.cat_file(path, start=offset, end=offset + size))
        # fsspec has no conditional read.
        if _describe(url) != known:
            raise ValueError("it changed while it was being read")
        return data

    return _run_interruptibly(fetch, is_stopped, timeout + size / _BYTES_A_SECOND)


def _open(url: str) -> tuple[Any, str]:
    try:
        import fsspec
    except ImportError:
        raise ImportError("URLs other than http(s) need `pip install vivadb[remote]`") from None

    files, path = fsspec.core.url_to_fs(url)
    files.invalidate_cache()
    return files, path


def _describe(url: str) -> tuple[int, str]:
    files, path = _open(url)
    info = files.info(path)
    if info["type"] == "directory":
        raise IsADirectoryError("it is a folder")
    return int(info["size"]), next((str(info[key]) for key in _VERSIONS if info.get(key)), "")


def _run_interruptibly[T](request: Callable[[], T], is_stopped: IsStopped, timeout: float) -> T:
    """Nothing can break off a call into fsspec, so it gets a thread that can be left behind."""
    outcome = concurrent.futures.Future[T]()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:  # noqa: BLE001 - the waiting thread raises it.
            outcome.set_exception(_classify_error(error))

    threading.Thread(target=run, daemon=True).start()
    started = time.monotonic()
    while not concurrent.futures.wait([outcome], 0.05).done:
        if is_stopped() or time.monotonic() - started > timeout:
            raise ConnectionError("the server does not answer")
    return outcome.result()


def _classify_error(error: Exception) -> Exception:
    """A ConnectionError for what is worth a retry, else a FileNotFoundError or a ValueError."""
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError("there is no such file or folder")
    words = str(error) or type(error).__name__
    cause = error.__cause__ or error
    answer = getattr(cause, "response", None)
    status = (
        answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if isinstance(answer, dict)
        else getattr(cause, "status", None) or getattr(cause, "code", None)
    )
    kinds = " ".join(kind.__name__ for kind in type(cause).__mro__)
    if _TRANSIENT.search(kinds) or status in (408, 429, *range(500, 600)):
        return ConnectionError(words)
    return ValueError(words)
