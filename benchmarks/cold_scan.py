"""A cold scan of 720p video, beside a hand-written loop and beside the machine's limit."""

import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import av
import timm
import torch
import transformers
from harness import Contestant, make_video, race

import viva

CORES = len(os.sched_getaffinity(0))
CONFIDENT = 0.6

type Scores = dict[str, float]  # The best for each label in one frame.


@dataclass
class Workload:
    hub_id: str
    frames: int
    batch_size: int
    model: Any
    preprocess: Callable[[Any], Any]  # From a PIL image, as the model's library does it.
    read: Callable[[Any], list[Scores]]  # From a batch's logits.

    def package(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "viva/models" / self.hub_id.replace("/", "--")


def detr() -> Workload:
    hub_id = "facebook/detr-resnet-50"
    model = transformers.AutoModelForObjectDetection.from_pretrained(hub_id).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(
        hub_id, size={"shortest_edge": 480, "longest_edge": 800}
    )

    def read(logits: Any) -> list[Scores]:
        best = logits.softmax(-1)[..., :-1].amax(1).tolist()
        return [
            {model.config.id2label[i]: score for i, score in enumerate(frame)} for frame in best
        ]

    return Workload(
        hub_id, 20, 1, lambda images: model(images).logits,
        lambda image: processor(image, return_tensors="pt").pixel_values[0], read,
    )  # fmt: skip


def resnet() -> Workload:
    hub_id = "timm/resnet18.a1_in1k"
    model = timm.create_model(f"hf_hub:{hub_id}", pretrained=True).eval()
    imagenet = timm.data.ImageNetInfo()

    def read(logits: Any) -> list[Scores]:
        scores, classes = logits.softmax(-1).max(-1)
        pairs = zip(classes.tolist(), scores.tolist(), strict=True)
        return [{imagenet.index_to_description(i).partition(",")[0]: score} for i, score in pairs]

    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return Workload(hub_id, 320, 8, model, transform, read)


def pyav_loop(work: Workload, video: Path, model: Any) -> list[Scores]:
    torch.set_num_threads(CORES)
    results: list[Scores] = []
    batch: list[Any] = []
    with av.open(video) as container, torch.inference_mode():
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            batch.append(work.preprocess(frame.to_image()))
            if len(batch) == work.batch_size:
                output = model(torch.stack(batch).contiguous(memory_format=torch.channels_last))
                results += work.read(output[0] if isinstance(output, tuple) else output)
                batch = []
    return results


def model_alone(work: Workload, graph: Any, batch: Any, workers: int) -> Callable[[], object]:
    """The cores are split among `workers`, which each run whole batches."""

    def run(_: int) -> None:
        torch.set_num_threads(CORES // workers)
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            graph(batch)

    pool = ThreadPoolExecutor(workers)
    list(pool.map(run, range(workers)))
    return lambda: list(pool.map(run, range(work.frames // work.batch_size)))


def viva_scan(work: Workload, video: Path, warm_up: Path) -> Callable[[], viva.Result]:
    """The model is loaded and has run on other frames, as the others' have. Ingest is timed."""
    db = viva.connect(Path(tempfile.mkdtemp(dir=video.parent), "bench.viva"))
    db.create_model("m", f"hf://{work.hub_id}")
    db.ingest("warm_up", warm_up)
    db.sql("SELECT m(frame) FROM warm_up LIMIT ?", [CORES * work.batch_size])

    def scan() -> viva.Result:
        db.ingest("t", video)
        return db.sql("SELECT m(frame) FROM t")

    return scan


def agreement(result: viva.Result, reference: list[Scores]) -> float:
    """The share of the labels that the Python model is confident of, which VIVA gives too."""
    found = [
        label in {detection.label for detection in ours}
        for (ours,), theirs in zip(result, reference, strict=True)
        for label, score in theirs.items()
        if score > CONFIDENT
    ]
    return sum(found) / len(found)


def measure(work: Workload, folder: Path) -> None:
    video = make_video(folder / f"{work.frames}.mp4", work.frames, start=6)
    warm_up = make_video(folder / f"warm up {work.frames}.mp4", CORES * work.batch_size)
    result = viva_scan(work, video, warm_up)()
    agreed = agreement(result, pyav_loop(work, video, work.model))
    assert result.stats.calls["m"] == work.frames and agreed >= 0.9, (result.stats, agreed)

    graph = torch.jit.load(work.package() / "model.pt")
    with av.open(video) as container:
        tensor = work.preprocess(next(container.decode(video=0)).to_image())
    batch = torch.stack([tensor] * work.batch_size).contiguous(memory_format=torch.channels_last)
    decode: list[str | Path] = ["ffmpeg", "-v", "error", "-i", video, "-f", "null", "-"]
    contestants: dict[str, Contestant] = {
        "VIVA": partial(viva_scan, work, video, warm_up),
        "model alone, a batch a core": partial(model_alone, work, graph, batch, CORES),
        "model alone, all cores a batch": partial(model_alone, work, graph, batch, 1),
        "ffmpeg -f null": lambda: partial(subprocess.run, decode, check=True),
        "PyAV loop": lambda: partial(pyav_loop, work, video, work.model),
        "PyAV loop with our graph": lambda: partial(pyav_loop, work, video, graph),
    }
    with torch.jit.optimized_execution(False):
        seconds = race(contestants)
    alone = min(time for name, time in seconds.items() if name.startswith("model alone"))
    limit = alone + seconds["ffmpeg -f null"]

    print(
        f"\n{work.hub_id}: {work.frames} frames, {CORES} cores; {agreed:.0%} of confident labels agree"
    )
    for name, time in seconds.items():
        print(f"  {name:32}{time:7.2f} s")
    print(f"  VIVA reaches {limit / seconds['VIVA']:.0%} of the limit ({limit:.2f} s)")
    for name in ("PyAV loop", "PyAV loop with our graph"):
        print(f"  VIVA is {seconds[name] / seconds['VIVA']:.2f} times as fast as the {name}")


def main() -> None:
    warnings.simplefilter("ignore", DeprecationWarning)
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder:
        for make in (resnet, detr):
            measure(make(), Path(folder))


if __name__ == "__main__":
    main()
