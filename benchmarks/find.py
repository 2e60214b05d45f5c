"""`find`: a cold scan beside transformers, a new phrase over cached frames, and accuracy on COCO."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from detection_quality import read_coco, score
from harness import CORES, make_video, record, show
from scans import our_scan, race_transformers, their_scan

import viva

OWL = "google/owlvit-base-patch32"
PHRASE = "a bicycle"
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.3)


def beside_transformers(folder: Path, frames: int, rounds: int) -> None:
    with viva.connect() as db:
        revision = next(row[2] for row in db.show_default_models() if row[0] == "find")
    model = transformers.OwlViTForObjectDetection.from_pretrained(OWL, revision=revision)
    processor = transformers.AutoProcessor.from_pretrained(OWL, revision=revision)

    def detect(picture: Any) -> Any:
        with torch.inference_mode():
            outputs = model(**processor(text=[[PHRASE]], images=picture, return_tensors="pt"))
        return processor.post_process_grounded_object_detection(outputs, threshold=0.2)

    theirs = partial(their_scan, detect, lambda frame: frame.to_ndarray(format="rgb24"))
    video = make_video(folder / "video.mp4", frames, start=6)
    warm_up = make_video(folder / "warm-up.mp4", CORES)
    theirs(warm_up, CORES)()
    ours = partial(our_scan, f"find(frame, '{PHRASE}')", video, warm_up)
    title = f"find, {frames} frames"
    race_transformers(title, "Cold scan, OWL-ViT", ours, partial(theirs, video), rounds)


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


def accuracy(coco: Path) -> None:
    """As in COCO, a box on a crowd does not count."""
    truth, crowds = read_coco(coco), read_coco(coco, crowds=True)
    labels = {label for things in truth.values() for label, _ in things}
    found: dict[str, list[viva.Detection]] = {name: [] for name in truth}
    with viva.connect() as db:
        db.ingest("t", [coco / name for name in truth])
        for label in labels:
            for file, boxes in db.sql("SELECT video, find(frame, ?, 0.05) FROM t", [label]):
                found[Path(file).name] += boxes
    print(f"\n{len(labels)} labels in {len(truth)} pictures")
    for least in THRESHOLDS:
        quality = score(
            ([x for x in found[name] if x.score >= least], truth[name], crowds[name])
            for name in truth
        )
        print(f"  from {least:4}: precision {quality.precision:.2f}, recall {quality.recall:.2f}")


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
