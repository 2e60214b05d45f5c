"""Opens a database."""

import os
import sys
from typing import TYPE_CHECKING

from viva import _engine
from viva._connection import Connection
from viva._database import Database, Path
from viva._errors import QueryError, warn
from viva._fetch import fetch_model
from viva._paths import local_path
from viva._progress import notify
from viva._remote import RemoteOptions

if TYPE_CHECKING:  # The driver imports Dask, which is optional and slow to load.
    from viva._cluster.driver import DaskCluster


def connect(
    path: Path | None = None,
    *,
    threads: int | None = None,
    device: str = "auto",
    read_only: bool = False,
    cluster: object = None,
    video_cache: Path | None = None,
    video_cache_bytes: int | None = None,
    timeout: float | None = None,
    intermediate_cache_bytes: int | None = None,
) -> Database:
    """Open the database at `path`, or create it. With no path, it is temporary.

    `threads` decode and run models; the default is one a core. A `read_only` database computes what
    is not cached, but does not keep it. `device` is "cpu", "cuda" for every GPU, "cuda:1" for one,
    or "auto", which is every GPU that passes a known-answer test against the CPU.

    With a `cluster`, which is a Dask client or a scheduler's address, its workers decode and run
    functions. What is fetched of remote videos is kept in the folder `video_cache`, up to
    `video_cache_bytes` (10 GiB). A server that is silent for `timeout` seconds (15) is asked again.

    What `find` and `ask` keep of each picture takes up to `intermediate_cache_bytes` (10 GiB).
    """
    if threads is not None and threads < 1:
        raise QueryError(f"threads must be 1 or more, not {threads}")
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from viva._notebook import install

        install(shell)
    file = os.fsencode(local_path(path or "", "a database"))
    remote = RemoteOptions(
        os.fsencode(os.path.expanduser(video_cache or "")),
        None if video_cache_bytes is None else int(video_cache_bytes),
        None if timeout is None else float(timeout),
    )
    workers = None if cluster is None else _join_cluster(cluster, device, remote)
    # With a cluster, `device` names the workers' GPUs, which this machine may lack.
    own_device = "auto" if workers and device.startswith("cuda") else device
    try:
        engine = _engine.Database(
            file,
            threads or 0,
            own_device,
            read_only,
            notify,
            warn,
            fetch_model,
            remote,
            workers,
            None if intermediate_cache_bytes is None else int(intermediate_cache_bytes),
        )
    except BaseException:
        if workers:
            workers.close()
        raise
    return Database(Connection(engine, workers))


def _join_cluster(cluster: object, device: str, remote: RemoteOptions) -> "DaskCluster":
    try:
        from viva._cluster.driver import DaskCluster
        from viva._cluster.worker import Settings
    except ImportError as error:
        raise QueryError(f"a cluster needs `pip install vivadb[cluster]`: {error}") from error
    return DaskCluster(cluster, Settings(device, remote))
