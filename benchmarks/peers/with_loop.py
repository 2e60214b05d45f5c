"""A hand-written scan: PyAV decodes with its threads, and PyTorch has all cores."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import torch
from harness import CORES
from workloads import Scores, Workload


def scan(work: Workload, video: Path) -> Callable[[], list[Scores]]:
    torch.set_num_threads(CORES)
    work.load()

    def run() -> list[Scores]:
        with av.open(video) as container:
            container.streams.video[0].thread_type = "AUTO"
            images = (frame.to_image() for frame in container.decode(video=0))
            batches = itertools.batched(images, work.batch_size)
            return [scores for batch in batches for scores in work.label(batch)]

    return run


def model_alone(work: Workload, video: Path, frames: int, workers: int) -> Callable[[], object]:
    """On ready tensors. The cores are split among `workers`, which each run whole batches."""
    with av.open(video) as container:
        tensor = work.load().preprocess(next(container.decode(video=0)).to_image())
    batch = torch.stack([tensor] * work.batch_size)

    def run(_: int) -> None:
        work.forward(batch, CORES // workers)

    pool = ThreadPoolExecutor(workers)
    list(pool.map(run, range(2 * workers)))
    return lambda: list(pool.map(run, range(frames // work.batch_size)))
