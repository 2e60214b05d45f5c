"""How right a detector's boxes are with default options, beside boxes that people drew.

The data folder has coco/, with pictures and a labels.json that gives each file's `width`, `height`
and `boxes` (`label`, `xywh` in pixels, and `crowd`). For people it has videos/vtest.avi and
truth/PETS2009-S2L1.xml.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from harness import DATA
from PIL import Image

import viva

DETR = "hf://facebook/detr-resnet-50"
CAMPUS, CAMPUS_TRUTH = "videos/vtest.avi", "truth/PETS2009-S2L1.xml"
CAMPUS_WIDTH, CAMPUS_HEIGHT = 768, 576
LEAST_IOU = 0.5

type Corners = Sequence[float]
type Truth = list[tuple[str, Corners]]


@dataclass(frozen=True)
class Quality:
    right: int
    found: int
    true: int

    @property
    def precision(self) -> float:
        return self.right / max(1, self.found)

    @property
    def recall(self) -> float:
        return self.right / max(1, self.true)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(1, self.found + self.true)

    def __str__(self) -> str:
        return f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}"


def shared_area(a: Corners, b: Corners) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def area(box: Corners) -> float:
    return shared_area(box, box)


def iou(a: Corners, b: Corners) -> float:
    common = shared_area(a, b)
    return common / (area(a) + area(b) - common) if common else 0


def is_on_a_crowd(one: viva.Detection, crowds: Truth) -> bool:
    return any(
        label == one.label and shared_area(one.box, box) > area(one.box) / 2
        for label, box in crowds
    )


def score(pictures: Iterable[tuple[list[viva.Detection], Truth, Truth]]) -> Quality:
    """Each picture has its detections, its true boxes, and the crowds whose boxes do not count.

    Each detection, best first, takes the true box of its label that it overlaps most.
    """
    right = found = true = 0
    for detections, truth, crowds in pictures:
        found, true, left = found + len(detections), true + len(truth), list(truth)
        for one in sorted(detections, key=lambda d: -d.score):
            overlaps = [iou(one.box, box) * (label == one.label) for label, box in left]
            if max(overlaps, default=0) >= LEAST_IOU:
                right += 1
                del left[int(np.argmax(overlaps))]
            elif is_on_a_crowd(one, crowds):
                found -= 1
    return Quality(right, found, true)


def read_coco(folder: Path, *, crowds: bool = False) -> dict[str, Truth]:
    """Each picture's single things, or else its crowds."""
    truth: dict[str, Truth] = {}
    for name, picture in json.loads((folder / "labels.json").read_bytes()).items():
        truth[name] = []
        for box in picture["boxes"]:
            x, y, width, height = np.divide(box["xywh"], [picture["width"], picture["height"]] * 2)
            if bool(box["crowd"]) == crowds:
                truth[name].append((box["label"], (x, y, x + width, y + height)))
    return truth


def read_campus(data: Path) -> dict[int, list[Corners]]:
    """The people of each frame, in pixels."""
    people: dict[int, list[Corners]] = {}
    for frame in ElementTree.parse(data / CAMPUS_TRUTH).getroot():
        boxes = [[float(b.attrib[x]) for x in ("xc", "yc", "w", "h")] for b in frame.iter("box")]
        people[int(frame.attrib["number"])] = [
            (x - w / 2, y - h / 2, x + w / 2, y + h / 2) for x, y, w, h in boxes
        ]
    return people


def score_thresholds(
    source: str, folder: Path, thresholds: Sequence[float | None], pictures: int | None = None
) -> list[Quality]:
    """On the first `pictures` of a folder like coco/. A threshold of None is the default.

    A box on a crowd counts as false.
    """
    truth = dict(sorted(read_coco(folder).items())[:pictures])
    options = ["" if least is None else f", min_score => {least}" for least in thresholds]
    with viva.connect() as db:
        db.create_model("detector", source)
        db.ingest("t", [folder / name for name in truth])
        results = [db.sql(f"SELECT video, detector(frame{x}) FROM t").rows() for x in options]
    return [score((found, truth[Path(file).name], []) for file, found in rows) for rows in results]


def score_detector(source: str, folder: Path, pictures: int | None = None) -> Quality:
    """With default options, for any source that CREATE MODEL takes."""
    return score_thresholds(source, folder, [None], pictures)[0]


def people_a_frame(source: str, data: Path, every: int = 10) -> tuple[float, float]:
    """The mean number that the detector finds in the campus video, and the true one."""
    with viva.connect() as db:
        db.create_model("detector", source)
        db.ingest("t", data / CAMPUS)
        rows = db.sql(
            """SELECT frame_number, len(list_filter(detector(frame), lambda d: d.label = 'person'))
               FROM t WHERE frame_number % ? = 0""",
            [every],
        ).rows()
    people = read_campus(data)
    return sum(n for _, n in rows) / len(rows), sum(len(people[i]) for i, _ in rows) / len(rows)


def score_mosaic(source: str, data: Path, columns: int, rows: int) -> tuple[Quality, Quality]:
    """People in one picture made of the campus video's frames: without tiles, and with them."""
    people = read_campus(data)
    numbers = [i * len(people) // (columns * rows) for i in range(columns * rows)]
    mosaic = Image.new("RGB", (columns * CAMPUS_WIDTH, rows * CAMPUS_HEIGHT))
    truth: Truth = []
    with viva.connect() as db, tempfile.TemporaryDirectory() as scratch:
        db.create_model("detector", source)
        db.ingest("campus", data / CAMPUS)
        frames = "SELECT frame_number, frame FROM campus WHERE frame_number IN ?"
        for number, frame in db.sql(frames, [numbers]):
            row, column = divmod(numbers.index(number), columns)
            corner = (column * CAMPUS_WIDTH, row * CAMPUS_HEIGHT)
            mosaic.paste(Image.fromarray(frame), corner)
            boxes = np.add(people[number], corner * 2) / (mosaic.size * 2)
            truth += [("person", box) for box in boxes.tolist()]
        mosaic.save(file := Path(scratch, "mosaic.png"), compress_level=1)
        db.ingest("t", file)
        [both] = db.sql("SELECT detector(frame), detector(frame, tiles => true) FROM t")
    whole, tiled = (score([([d for d in x if d.label == "person"], truth, [])]) for x in both)
    return whole, tiled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default=DETR, help="any source that CREATE MODEL takes")
    parser.add_argument("--quick", action="store_true", help="use a few pictures and frames")
    args = parser.parse_args()
    print(f"\nThe boxes of {args.model}")
    if (args.data / "coco/labels.json").exists():
        thresholds = [None, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95]
        pictures = 5 if args.quick else None
        scores = score_thresholds(args.model, args.data / "coco", thresholds, pictures)
        for least, quality in zip(thresholds, scores, strict=True):
            print(f"  COCO, {'by default' if least is None else f'from {least}':12}{quality}")
    else:
        print(f"  COCO is skipped: {args.data} has no coco/labels.json. Give --data")
    if not all((args.data / name).exists() for name in (CAMPUS, CAMPUS_TRUTH)):
        print(f"  People are skipped: {args.data} lacks {CAMPUS} or {CAMPUS_TRUTH}. Give --data")
        return
    found, true = people_a_frame(args.model, args.data, 200 if args.quick else 10)
    print(f"  People a frame: {found:.2f}, and in truth {true:.2f}")
    columns, rows = (2, 1) if args.quick else (5, 4)
    whole, tiled = score_mosaic(args.model, args.data, columns, rows)
    print(f"  People in a mosaic of {columns * CAMPUS_WIDTH} x {rows * CAMPUS_HEIGHT}: {whole}")
    print(f"  The same with tiles: {tiled}")


if __name__ == "__main__":
    main()
