"""Cold scans to time: VIVA's, and those of a Python model on the same cores."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import torch
from harness import CORES, Contestant, race, record, show

import viva


def warmed_up(
    call: str, warm_up: Path, source: str | Path | None = None, device: str = "cpu"
) -> viva.Database:
    """A new database in which the call has run on other frames. A `source` becomes the model m."""
    db = viva.connect(Path(tempfile.mkdtemp(dir=warm_up.parent), "bench.viva"), device=device)
    if source:
        db.create_model("m", source)
    db.ingest("warm_up", warm_up)
    db.sql(f"SELECT {call} FROM warm_up")
    return db


def our_scan(
    call: str, video: Path, warm_up: Path, source: str | None = None
) -> Callable[[], object]:
    """Ingest is timed. The call is of the model m from `source`, or of a built-in's encoder."""
    db = warmed_up(call, warm_up, source)

    def scan() -> None:
        with db:
            db.ingest("t", video)
            result = db.sql(f"SELECT {call} FROM t")
            computed = result.stats.calls["m"] if source else result.stats.pictures_encoded
            assert computed == len(result)

    return scan


def their_scan(
    model: Callable[[Any], object], convert: Callable[[Any], Any], video: Path, workers: int
) -> Callable[[], object]:
    """`convert` makes the model's picture of a PyAV frame. The workers divide the cores."""

    def run(picture: Any) -> object:
        torch.set_num_threads(CORES // workers)
        return model(picture)

    def scan() -> None:
        with av.open(video) as file, ThreadPoolExecutor(workers) as pool:
            list(pool.map(run, map(convert, file.decode(video=0))))

    return scan


def race_transformers(
    title: str,
    work: str,
    ours: Contestant,
    theirs: Callable[[int], Callable[[], object]],
    rounds: int,
) -> None:
    """`theirs` takes a number of workers. The quicker of one and of one a core is recorded."""
    peers = {f"transformers, {n} at a time": partial(theirs, n) for n in {1, CORES}}
    seconds = race({"VIVA": ours, **peers}, rounds)
    show(title, seconds)
    record(work, "transformers", min(seconds[peer] for peer in peers) / seconds["VIVA"], 1)
