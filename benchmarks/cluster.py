"""How a scan scales with Dask workers, and what a task costs the driver."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask
from harness import ffmpeg, make_video, race, record, show
from servers import dask_cluster

import viva

SLEEPERS = 32
SECONDS_A_ROW = 0.05
ROWS = 38_400
# So many workers' profilers and monitors would fill these few cores by themselves.
NO_DIAGNOSTICS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "10s",
}


def scan_on(db: viva.Database) -> Callable[[], object]:
    db.drop_cache()
    return partial(db.sql, "SELECT m(frame)[1].label FROM t")


def two_beside_one(folder: Path) -> None:
    video = make_video(folder / "video.mp4", 960)
    with dask_cluster(1) as one, dask_cluster(2) as two:
        databases = {
            "one worker": viva.connect(cluster=one),
            "two workers": viva.connect(cluster=two),
            "no cluster": viva.connect(),
        }
        for db in databases.values():
            db.ingest("t", video)
            db.create_model("m", "hf://timm/resnet18.a1_in1k")
        first, *others = (db.sql("SELECT m(frame)[1].label FROM t") for db in databases.values())
        assert all(first.rows() == other.rows() for other in others)
        seconds = race({name: partial(scan_on, db) for name, db in databases.items()})
        for db in databases.values():
            db.close()
    show("ResNet-18 on 960 frames", seconds)
    record("Two workers", "one worker", seconds["one worker"] / seconds["two workers"], 1.6)


def sleepers(folder: Path) -> None:
    def nap(frame: Any, frame_number: int) -> int:
        time.sleep(SECONDS_A_ROW)
        return frame_number

    blank = f"-f lavfi -i color=size=32x32:rate=30 -frames:v {ROWS} -g 30 -preset ultrafast"
    ffmpeg(blank, video := folder / "blank.mp4")
    dask.config.set(NO_DIAGNOSTICS)
    with dask_cluster(SLEEPERS) as client, viva.connect(folder / "a.viva", cluster=client) as db:
        client.run(lambda: __import__("viva._cluster.worker") and None)
        db.ingest("t", video)
        db.function(nap)
        scheduler = client.cluster.scheduler
        tasks, cpu, started = scheduler.n_tasks, time.process_time(), time.perf_counter()
        result = db.sql("SELECT sum(nap(frame, frame_number)) FROM t")
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        tasks = scheduler.n_tasks - tasks
        assert result.rows() == [(sum(range(ROWS)),)] and result.stats.calls == {"nap": ROWS}
    show(f"{SLEEPERS} workers that sleep, {tasks} tasks", {"VIVA": seconds})
    print(f"  The driver and the scheduler took {1000 * cpu / tasks:.1f} ms of a core a task")
    ideal = ROWS * SECONDS_A_ROW / SLEEPERS
    record(f"{SLEEPERS} workers that sleep", "the ideal", ideal / seconds, 0.85)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        two_beside_one(Path(scratch))
        sleepers(Path(scratch))
