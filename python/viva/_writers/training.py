"""Training sets."""

import json
import math
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from viva._errors import QueryError
from viva._footage import Footage, Place, detections_in
from viva._values import Detection
from viva._writers.media import image_names, save_picture
from viva._writers.names import Target, distinct, safe_name, to_files
from viva._writers.splits import check_classes, hold_out

_PARTS = ("train", "val")
_BOXES = ("DETECTIONS", "DETECTION", "TRACKED_DETECTIONS", "TRACKED_DETECTION")
LABEL_TYPES = {"coco": _BOXES, "yolo": _BOXES, "folders": (*_BOXES, "TEXT", "BOOLEAN", "BIGINT")}


@dataclass
class _Example:
    place: Place
    found: list[Detection] = field(default_factory=list)
    part: str = "train"
    name: str = ""
    folder: str = ""  # Within its part, where each class has one.


def write_training_set(
    footage: Footage,
    column: int,
    labels: list[Any],
    target: Target,
    format: str,
    validation: float,
    seed: int,
) -> dict[str, int]:
    """`labels` are the column's values. Gives the number of images in each part."""
    if not 0 <= validation < 1:
        raise QueryError(f"validation is a share from 0 up to 1, not {validation}")
    places = footage.pictured([x for x in footage.places() if labels[x.row] is not None])
    if format == "folders":
        examples = _classified(footage, places, labels)
    else:
        examples = _annotated(footage, places, footage.boxes(column))
    if not examples:
        raise QueryError("no row has both a frame and a label")
    folders = defaultdict(set)
    for example in examples:
        folders[example.place.window.video].add(example.folder)
    held_out = hold_out(Counter(x.place.window.video for x in examples), folders, validation, seed)
    names = image_names(footage, [example.place for example in examples], "jpg")
    for example, name in zip(examples, names, strict=True):
        example.part, example.name = _PARTS[example.place.window.video in held_out], name

    to_files(footage, folder := Path(target).expanduser(), [])
    if any(folder.iterdir()):
        raise QueryError(f"{folder} is not empty, and an older split would mix with this one")
    classes = sorted({found.label for example in examples for found in example.found})
    write = {"coco": _write_coco, "yolo": _write_yolo, "folders": _write_folders}[format]
    try:
        saved = write(footage, examples, {label: i for i, label in enumerate(classes)}, folder)
    except BaseException:
        for made in folder.iterdir():  # A partial set could be taken for a whole one.
            if made.is_dir():
                shutil.rmtree(made)
            else:
                made.unlink()
        raise
    return {part: sum(example.part == part for example in saved) for part in _PARTS}


def _annotated(
    footage: Footage, places: list[Place], boxes: list[list[Detection]]
) -> list[_Example]:
    """Rows of one image, as unnest gives them, become one example."""
    anonymize = footage.anonymizer()
    images: dict[tuple[str, int, str], _Example] = {}
    for place in places:
        key = place.window.video, place.frame.frame_number, place.frame.edits
        found = images.setdefault(key, _Example(place)).found
        found += [Detection(anonymize(label), score, box) for label, score, box in boxes[place.row]]
    return [_Example(x.place, list(dict.fromkeys(x.found))) for x in images.values()]


def _classified(footage: Footage, places: list[Place], labels: list[Any]) -> list[_Example]:
    def best(value: Any) -> list[str]:
        if isinstance(value, list | Detection):
            return [x.label for x in sorted(detections_in([value]), key=lambda x: -x.score)[:1]]
        return [str(value)]

    anonymize = footage.anonymizer()
    rows = [(place, anonymize(label)) for place in places for label in best(labels[place.row])]
    # A class that is fit for a folder's name keeps it, so that -1 does not take that of 1.
    classes = sorted({label for _, label in rows}, key=lambda x: (safe_name(x) != x, x))
    folders = dict(zip(classes, distinct(map(safe_name, classes)), strict=True))
    return [_Example(place, folder=folders[label]) for place, label in rows]


def _save(
    footage: Footage, examples: list[_Example], folders: Iterable[Path]
) -> Iterator[tuple[_Example, tuple[int, int]]]:
    """Save the images, and yield each example whose frame could be decoded, with its size."""
    pictures = footage.pictures([(example.place.frame, [], None) for example in examples])
    for example, picture, folder in zip(examples, pictures, folders, strict=True):
        if save_picture(picture, example.place, folder / example.name) and picture:
            yield example, picture.size


def _rounded(
    found: list[Detection], size: tuple[int, int], digits: int
) -> Iterator[tuple[Detection, list[float]]]:
    """The detections that keep an area at that size, each with its left, top, width and height."""
    for one in found:
        left, top, right, bottom = (
            round(corner * side, digits) for corner, side in zip(one.box, 2 * size, strict=True)
        )
        if left < right and top < bottom:
            yield one, [left, top, _extent(left, right, digits), _extent(top, bottom, digits)]


def _extent(start: float, end: float, digits: int) -> float:
    """A box's width or height, rounded only if start plus extent stays within the image."""
    short = round(end - start, digits)
    return short if start + short <= math.ceil(end) else end - start


def _write_coco(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    saved = list(_save(footage, examples, (folder / example.part for example in examples)))
    for part in _PARTS:
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        for example, (width, height) in (x for x in saved if x[0].part == part):
            image_id = len(images) + 1
            images.append(
                {"id": image_id, "file_name": example.name, "width": width, "height": height}
            )
            for (label, score, _), box in _rounded(example.found, (width, height), 2):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": classes[label] + 1,
                        "bbox": box,
                        "area": round(box[2] * box[3], 4),
                        "iscrowd": 0,
                        "score": score,
                    }
                )
        categories = [{"id": i + 1, "name": label} for label, i in classes.items()]
        content = {
            "info": {},
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        for name in (part, "annotations"):
            (folder / name).mkdir(exist_ok=True)
        (folder / "annotations" / f"instances_{part}.json").write_text(json.dumps(content))
    return [example for example, _ in saved]


def _write_yolo(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    saved = [x for x, _ in _save(footage, examples, (folder / "images" / x.part for x in examples))]
    for example in saved:
        lines = [
            f"{classes[label]} {x + width / 2:.6f} {y + height / 2:.6f} {width:.5f} {height:.5f}\n"
            for (label, _, _), (x, y, width, height) in _rounded(example.found, (1, 1), 5)
        ]
        (labels := folder / "labels" / example.part).mkdir(parents=True, exist_ok=True)
        (labels / example.name).with_suffix(".txt").write_text("".join(lines))
    # JSON is YAML, once the characters that YAML forbids or takes for line ends are escaped.
    names = re.sub(
        r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]",
        lambda odd: f"\\u{ord(odd[0]):04x}",
        json.dumps(list(classes), ensure_ascii=False),
    )
    # Trainers insist on images to validate with.
    val = "val" if any(example.part == "val" for example in saved) else "train"
    (folder / "data.yaml").write_text(
        f"train: images/train\nval: images/{val}\nnames: {names}\n", "utf-8", "replace"
    )
    return saved


def _write_folders(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    saved = [x for x, _ in _save(footage, examples, (folder / x.part / x.folder for x in examples))]
    # A damaged frame may have been the only one of its class.
    check_classes(*({x.folder for x in saved if x.part == part} for part in _PARTS))
    return saved
