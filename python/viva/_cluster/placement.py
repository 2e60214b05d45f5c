"""Chooses the worker that should get a task. Dask may still hand it to an idle one."""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

# Until a worker has run a model, one without a GPU is taken to be this much slower than one with.
_GPU_SPEED = 10
# Until any has run a function, this is a row's cost. Only the ratios between tasks then matter.
_GUESSED_SECONDS = 0.01


@dataclass(frozen=True)
class Machine:
    threads: int
    has_gpu: bool = False


@dataclass(frozen=True)
class Work:
    function: str  # Name and version. Empty for an ingest or a PREFETCH.
    rows: int
    is_model: bool = False
    video: bytes = b""  # The video that the task reads, if that is remote.
    holder: str = ""  # The worker that has its frames decoded.


class Placement:
    """Keeps each worker's speed at each function, and the work that it has yet to finish."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._machines: dict[str, Machine] = {}
        self._seconds_a_row: dict[str, dict[str, float]] = {}  # By function, then by worker.
        self._waiting: dict[str, dict[object, Work]] = {}

    def set_workers(self, machines: Mapping[str, Machine]) -> None:
        with self._lock:
            self._machines = dict(machines)

    @contextmanager
    def place(self, work: Work) -> Iterator[str | None]:
        """Choose a worker, if there is any, and count the work against it until the block ends."""
        ticket = object()
        with self._lock:
            worker = self._choose(work)
            waiting = self._waiting.setdefault(worker or "", {})
            waiting[ticket] = work
        try:
            yield worker
        finally:
            with self._lock:
                del waiting[ticket]

    def measure(self, worker: str, work: Work, seconds: float) -> None:
        """Update the worker's moving average. It may drop fast, as a first task loads the model."""
        now = seconds / max(1, work.rows)
        with self._lock:
            speeds = self._seconds_a_row.setdefault(work.function, {})
            speeds[worker] = min(0.7 * speeds.get(worker, now) + 0.3 * now, 2 * now)

    def _choose(self, work: Work) -> str | None:
        if not self._machines:
            return None
        if work.holder in self._machines:
            return work.holder
        ranked = list(self._machines)
        if work.video:
            # Rendezvous hashing: when a worker comes or goes, only its own videos move.
            ranked.sort(key=lambda worker: hashlib.sha256(work.video + worker.encode()).digest())
            if not work.function:
                return ranked[0]
        costs = {worker: self._seconds(work, worker) for worker in ranked}
        ends = {worker: self._wait_at(worker) + costs[worker] for worker in ranked}
        # A worker that has the video's blocks cached is worth a wait of about one task's length.
        latest = min(ends.values()) + (min(costs.values()) if work.video else 0)
        return next(worker for worker in ranked if ends[worker] <= latest)

    def _wait_at(self, worker: str) -> float:
        waiting = self._waiting.get(worker, {}).values()
        threads = self._machines[worker].threads
        busy = sum(self._seconds(work, worker) for work in waiting)
        # With a thread to spare there is no wait, but the least busy should still win a tie.
        return busy / threads if len(waiting) >= threads else busy * 1e-6

    def _seconds(self, work: Work, worker: str) -> float:
        speeds = self._seconds_a_row.get(work.function, {})
        a_row = speeds.get(worker)
        if a_row is None:
            # An unmeasured worker is assumed to be as fast as the best, so that it gets tried.
            is_slow = work.is_model and not self._machines[worker].has_gpu and self._has_gpus()
            a_row = min(speeds.values(), default=_GUESSED_SECONDS) * (_GPU_SPEED if is_slow else 1)
        return a_row * max(1, work.rows)

    def _has_gpus(self) -> bool:
        return any(machine.has_gpu for machine in self._machines.values())
