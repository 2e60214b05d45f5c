"""The client side of a Dask cluster. It implements Cluster of include/viva/cluster.h."""

import hashlib
import threading
import uuid
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import distributed

from viva._cluster.placement import Machine, Placement, Work
from viva._cluster.worker import Request, Response, Settings, run
from viva._engine import Task
from viva._errors import FunctionError, QueryError, warn
from viva._functions import Definition

_SECONDS_TO_CONNECT = 10


@dataclass
class _Function:
    name: str
    definition: Definition
    pickle: bytes = b""  # Made when it is first sent.
    digest: bytes = b""
    workers: set[str] = field(default_factory=set)  # The workers that were sent the pickle.


class DaskCluster:
    def __init__(self, cluster: object, settings: Settings) -> None:
        self._is_ours = not isinstance(cluster, distributed.Client)
        self._client: distributed.Client = _connect(cluster) if self._is_ours else cluster
        self._settings = settings
        self._placement = Placement()
        self._lock = threading.Lock()
        self._functions: dict[tuple[str, str], _Function] = {}
        if self.cores() == 0:
            warn("the cluster has no workers yet; what runs a function will wait for one")

    def close(self) -> None:
        if self._is_ours:
            self._client.close()

    def add_function(self, name: str, definition: Definition) -> None:
        with self._lock:
            # A query that is under way may still need the version before.
            for old in [key for key in self._functions if key[0] == name][:-1]:
                del self._functions[old]
            self._functions[name, definition.version] = _Function(name, definition)

    def cores(self) -> int:
        """The workers' threads. A cluster that is gone has 0, so that the cache still answers."""
        machines = {
            address: Machine(info["nthreads"], bool(info["resources"].get("GPU")))
            for address, info in self._workers().items()
        }
        self._placement.set_workers(machines)
        return sum(machine.threads for machine in machines.values())

    def run(self, task: Task, is_stopped: Callable[[], bool]) -> tuple[bytes, str]:
        function = self._pickled(task) if task.is_users else None
        key = task.function and f"{task.function} {task.version}"
        work = Work(key, task.rows, task.is_model, task.video, task.worker)
        with self._placement.place(work) as worker:
            is_known = function is None or worker in function.workers
            response = self._send(task, function, not is_known, worker, is_stopped)
            if response.reply is None:
                response = self._send(task, function, True, response.worker, is_stopped)
        assert response.reply is not None
        if function:
            function.workers.add(response.worker)
        self._placement.measure(response.worker, work, response.seconds)
        return response.reply, response.worker

    def _workers(self) -> dict[str, Any]:
        try:
            info = self._ask(lambda: self._client.scheduler_info(n_workers=-1))
        except ConnectionError:
            return {}
        return dict(info.get("workers", {}))

    def _check_scheduler(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("its scheduler is gone")

    def _ask(self, call: Callable[[], Any]) -> Any:
        """Makes a blocking call of Dask's, which never returns if the client closes meanwhile."""
        self._check_scheduler()
        outcome: futures.Future[Any] = futures.Future()

        def make_call() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:  # noqa: BLE001
                outcome.set_exception(error)

        threading.Thread(target=make_call, daemon=True).start()
        while not futures.wait([outcome], 0.1).done:
            self._check_scheduler()
        return outcome.result()

    def _pickled(self, task: Task) -> _Function:
        with self._lock:
            function = self._functions[task.function, task.version]
            if not function.pickle:
                try:
                    function.pickle = cloudpickle.dumps((function.name, function.definition))
                except Exception as error:
                    raise FunctionError(
                        f"cannot send {function.name} to the cluster: {error}"
                    ) from error
                function.digest = hashlib.sha256(function.pickle).digest()
            return function

    def _send(
        self,
        task: Task,
        function: _Function | None,
        with_pickle: bool,
        worker: str | None,
        is_stopped: Callable[[], bool],
    ) -> Response:
        digest, pickle = (function.digest, function.pickle) if function else (b"", None)
        request = Request(self._settings, task.data, digest, pickle if with_pickle else None)
        # Dask times tasks by the words before the hash, and steals by those times.
        what = "".join(filter(str.isalpha, task.function)) or "read"
        is_pinned = task.is_pinned and worker == task.worker
        try:
            future = self._client.submit(
                run,
                request,
                key=f"viva_{what}-{uuid.uuid4().hex}",
                workers=worker,
                allow_other_workers=worker is not None and not is_pinned,
            )
            # Waiting in result(timeout=...) races with its own timeout.
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(0.1):
                self._check_scheduler()
                if is_stopped():
                    self._ask(future.cancel)
                elif is_pinned and task.worker not in self._workers():
                    self._ask(future.cancel)
                    return self._send(task, function, True, None, is_stopped)
            response: Response = self._ask(future.result)
            return response
        except distributed.KilledWorker as error:
            raise FunctionError(
                f"{task.function or 'a task'} brought down each worker that ran it"
            ) from error
        except BaseException as error:
            raise FunctionError(f"the cluster failed: {type(error).__name__}: {error}") from error


def _connect(cluster: object) -> distributed.Client:
    address = getattr(cluster, "scheduler_address", cluster)
    # Given no address, Dask would start a cluster, with a dashboard on every interface.
    if not isinstance(address, str) or not address.strip():
        raise QueryError(f"cluster must be a Dask client, cluster or address, not {cluster!r}")
    try:
        return distributed.Client(cluster, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise FunctionError(f"cannot reach the cluster at {address}: {error}") from error
