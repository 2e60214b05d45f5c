"""`find`: a cold scan beside transformers, a new phrase over cached frames, and accuracy on COCO."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import torch
import transformers
from harness import CORES, make_video, race, record, show

import viva

OWL = "google/owlvit-base-patch32"
PHRASE = "a bicycle"
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.3)


def our_scan(video: Path, warm_up: Path) -> Callable[[], object]:
    """The model is loaded and has run on other frames, as the peer's has. Ingest is timed."""
    db = viva.connect(Path(tempfile.mkdtemp(dir=video.parent), "bench.viva"), device="cpu")
    db.ingest("warm_up", warm_up)
    db.sql("SELECT find(frame, ?) FROM warm_up", [PHRASE])

    def scan() -> None:
        with db:
            db.ingest("t", video)
            result = db.sql("SELECT find(frame, ?) FROM t", [PHRASE])
            assert result.stats.pictures_encoded == len(result)

    return scan


def their_scan(model: Any, processor: Any, video: Path, workers: int) -> Callable[[], object]:
    """The cores are divided among the workers."""

    def detect(picture: Any) -> Any:
        torch.set_num_threads(CORES // workers)
        with torch.inference_mode():
            outputs = model(**processor(text=[[PHRASE]], images=picture, return_tensors="pt"))
        return processor.post_process_grounded_object_detection(outputs, threshold=0.2)

    def scan() -> None:
        with av.open(video) as file, ThreadPoolExecutor(workers) as pool:
            list(pool.map(detect, (x.to_ndarray(format="rgb24") for x in file.decode(video=0))))

    return scan


def beside_transformers(folder: Path, frames: int, rounds: int) -> None:
    with viva.connect() as db:
        revision = next(row[2] for row in db.show_default_models() if row[0] == "find")
    model = transformers.OwlViTForObjectDetection.from_pretrained(OWL, revision=revision)
    processor = transformers.AutoProcessor.from_pretrained(OWL, revision=revision)
    theirs = partial(their_scan, model, processor)
    video = make_video(folder / "video.mp4", frames, start=6)
    warm_up = make_video(folder / "warm-up.mp4", CORES)
    theirs(warm_up, CORES)()
    contestants = {"VIVA": partial(our_scan, video, warm_up)}
    for workers in {1, CORES}:
        contestants[f"transformers, {workers} at a time"] = partial(theirs, video, workers)
    seconds = race(contestants, rounds)
    show(f"find, {frames} frames", seconds)
    ours = seconds.pop("VIVA")
    record("Cold scan, OWL-ViT", "transformers", min(seconds.values()) / ours, 1)


def new_phrase(folder: Path, frames: int) -> None:
    """Each phrase has a connection of its own, so the second loads the text half again."""
    video = make_video(folder / "long.mp4", frames)
    seconds = {}
    for phrase, encoded in ((PHRASE, frames), ("a taxi", 0)):
        with viva.connect(folder / "long.viva", device="cpu") as db:
            db.ingest("t", video)
            started = time.perf_counter()
            stats = db.sql("SELECT find(frame, ?) FROM t", [phrase]).stats
            seconds[phrase] = time.perf_counter() - started
        assert stats.pictures_encoded == encoded and (encoded or not stats.frames_decoded)
    show(f"The first phrase and a new one, {frames} frames", seconds)
    record("A new phrase", "the first", seconds[PHRASE] / seconds["a taxi"], 100)


def shared_area(a: Sequence[float], b: Sequence[float]) -> float:
    width, height = (min(a[i + 2], b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    return max(0, width) * max(0, height)


def area(box: Sequence[float]) -> float:
    return shared_area(box, box)


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    return shared_area(a, b) / (area(a) + area(b) - shared_area(a, b))


def judge(found: list[viva.Detection], picture: Any, label: str) -> list[tuple[float, bool]]:
    """Each score, and whether its box is right. As in COCO, a box on a crowd does not count."""
    width, height = picture["width"], picture["height"]
    things: list[Sequence[float]] = []
    crowds: list[Sequence[float]] = []
    for truth in picture["boxes"]:
        x, y, w, h = truth["xywh"]
        if truth["label"] == label:
            corners = x / width, y / height, (x + w) / width, (y + h) / height
            (crowds if truth["crowd"] else things).append(corners)
    verdicts = []
    for detection in found:
        box = tuple(detection.box)
        best = max(things, key=partial(iou, box), default=None)
        if best and iou(box, best) >= 0.5:
            things.remove(best)
            verdicts.append((detection.score, True))
        elif all(shared_area(box, crowd) <= area(box) / 2 for crowd in crowds):
            verdicts.append((detection.score, False))
    return verdicts


def accuracy(coco: Path) -> None:
    pictures = json.loads((coco / "labels.json").read_bytes())
    truths = [x["label"] for one in pictures.values() for x in one["boxes"] if not x["crowd"]]
    verdicts = []
    with viva.connect() as db:
        db.ingest("t", [coco / name for name in pictures])
        for label in set(truths):
            for file, found in db.sql("SELECT video, find(frame, ?, 0.05) FROM t", [label]):
                verdicts += judge(found, pictures[Path(file).name], label)
    print(f"\n{len(set(truths))} labels in {len(pictures)} pictures")
    for least in THRESHOLDS:
        kept = [is_right for score, is_right in verdicts if score >= least]
        precision, recall = sum(kept) / len(kept), sum(kept) / len(truths)
        print(f"  from {least:4}: precision {precision:.2f}, recall {recall:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, help="cached frames for the new phrase (1,000)")
    parser.add_argument("--quick", action="store_true", help="few frames, and one round")
    parser.add_argument("--coco", type=Path, help="only measure accuracy, on a folder of pictures")
    options = parser.parse_args()
    if options.coco:
        accuracy(options.coco)
        return
    with tempfile.TemporaryDirectory() as folder:
        beside_transformers(Path(folder), *((2 * CORES, 1) if options.quick else (8 * CORES, 3)))
        new_phrase(Path(folder), options.frames or (10 if options.quick else 1000))


if __name__ == "__main__":
    main()
