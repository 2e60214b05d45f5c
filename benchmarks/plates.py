"""How often `plates` is right, on photos, on drawn plates and on pictures with other text."""

import argparse
import csv
import random
import tempfile
from collections.abc import Mapping
from pathlib import Path

import drawn_plates as drawn
from harness import DATA

import viva

# The scale, the turn in degrees, the shear and the blur. Small characters are 11 to 13 pixels high.
VIEWS = {
    "clear": (0.35, 0, 0, 0.5),
    "small": (0.16, 2, 0, 0.5),
    "slanted": (0.3, 14, -0.25, 0.6),
    "blurred": (0.33, -4, 0.1, 1.6),
}
PAINTS = ["white", "navy", "silver", "darkred", "black"]
VIDEOS = ["crowd-faces.mp4", "movie-hello.mp4", "highway-dashcam.mp4"]


def as_digits(plate: str) -> str:
    return plate.replace("O", "0")


def check(db: viva.Database, title: str, truth: Mapping[Path, str]) -> None:
    db.sql("DROP TABLE IF EXISTS t")
    db.ingest("t", list(truth))
    right = others = 0
    for file, found in db.sql("SELECT video, plates(frame) FROM t"):
        labels = [as_digits(plate.label) for plate in found]
        expected = as_digits(truth[Path(file)])
        right += expected in labels
        others += len(labels) - (expected in labels)
        if labels != [expected]:
            print(f"    {Path(file).name}: {expected} was read as {labels}")
    print(f"  {title}: {right} of {len(truth)} right, and {others} other readings", flush=True)


def drawn_views(db: viva.Database, folder: Path, each: int) -> None:
    rng = random.Random(7)
    for view, (scale, turn, shear, blur) in VIEWS.items():
        truth: dict[Path, str] = {}
        for style in list(drawn.STYLES) * each:
            text = drawn.random_text(style, rng)
            car = drawn.car(rng.choice(PAINTS))
            picture = drawn.mount(car, drawn.plate(text, style), (320, 300), scale, turn, shear)
            drawn.filmed(picture, blur).save(file := folder / f"{view} {style} {len(truth)}.png")
            truth[file] = drawn.spelling(text)
        check(db, f"Drawn, {view}", truth)


def other_text(db: viva.Database, title: str, files: list[Path]) -> None:
    db.sql("DROP TABLE IF EXISTS t")
    db.ingest("t", files, fps=1)
    rows = db.sql("SELECT video, len(ocr(frame)), plates(frame) FROM t").rows()
    found = [(Path(file).name, plate.label) for file, _, plates in rows for plate in plates]
    print(f"  {title}: {sum(row[1] for row in rows)} lines of text, and the plates {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few drawn plates, and no other text")
    parser.add_argument("--db", help="a database that keeps the results for another run")
    options = parser.parse_args()
    connection = viva.connect(options.db) if options.db else viva.connect()
    with tempfile.TemporaryDirectory() as folder, connection as db:
        drawn_views(db, Path(folder), 1 if options.quick else 3)
        if not DATA.exists():
            return
        photos = DATA.resolve() / "plates"
        rows = csv.DictReader((photos / "labels.csv").read_text().splitlines())
        check(db, "Photos", {photos / row["file"]: row["plate"] for row in rows})
        if not options.quick:
            other_text(db, "COCO", sorted(DATA.glob("coco/*.jpg")))
            other_text(db, "Videos", [DATA / "videos" / name for name in VIDEOS])


if __name__ == "__main__":
    main()
