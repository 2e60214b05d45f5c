"""`plates` with the test copies of the text models, the vote along tracks, and joins on plates."""

import csv
import random
from pathlib import Path

import drawn_plates as drawn
import pytest
from conftest import DATA, iou, needs_data
from footage import ffmpeg
from PIL import Image

import viva
from viva import col

pytestmark = pytest.mark.usefixtures("face_models")

BACK_OF_CAR = (160, 200, 480, 392)  # Small pictures are quick to read.


def on_car(text, style="british front", **view):
    picture = drawn.mount(drawn.car(), drawn.plate(text, style), **view)
    return drawn.filmed(picture).crop(BACK_OF_CAR)


def ingest(db, folder, pictures):
    for i, picture in enumerate(pictures):
        picture.save(folder / f"{i:02}.png")
    db.ingest("t", folder)


def labels_in(db, plates="plates(frame)"):
    rows = db.sql(f"SELECT {plates} FROM t ORDER BY video")
    return [[plate.label.replace("O", "0") for plate in found] for (found,) in rows]


def test_only_the_number_is_read(db, tmp_path):
    """The pictures also have a badge, and bands, states' names, slogans and dealers' frames."""
    rng = random.Random(0)
    texts = {style: drawn.random_text(style, rng) for style in drawn.STYLES}
    views = [{}, {"scale": 0.2}, {"turn": 12, "shear": -0.2}] * 3
    ingest(db, tmp_path, [on_car(texts[s], s, **v) for s, v in zip(texts, views, strict=True)])
    assert labels_in(db) == [[drawn.spelling(text)] for text in texts.values()]


def test_a_roomy_plate_and_one_in_two_pieces(db, tmp_path):
    pictures = [Image.new("RGB", (320, 128), "gray") for _ in range(2)]
    for picture in pictures:
        picture.paste("white", (50, 24, 270, 104))
    drawn.write(pictures[0], "ABC 1234", (110, 55, 210, 73), "black")
    drawn.write(pictures[1], "ABC", (65, 46, 133, 82), "black")
    drawn.write(pictures[1], "123", (185, 46, 253, 82), "black")
    ingest(db, tmp_path, pictures)
    assert labels_in(db) == [["ABC1234"], ["ABC123"]]


def test_other_text_is_no_plate(db, tmp_path):
    signs = ["OPEN 24H", "BAKERY", "555-0142", "10:45 PM", "CAM 01", "2024-05-13", "SALE 50%"]
    wall = Image.new("RGB", (256, 96), "#405060")
    bare = wall.copy()
    drawn.write(bare, "AB12 CDE", (10, 8, 110, 24), "white")
    ingest(db, tmp_path, [bare, *(drawn.mount(wall, drawn.sign(x), (128, 48)) for x in signs)])
    assert all(labels_in(db, "ocr(frame)"))
    assert labels_in(db) == [[]] * 8


def test_a_word_is_a_plate_only_with_a_band_or_a_state(db, tmp_path):
    styles = ["british front", "french", "texan"]
    ingest(db, tmp_path, [on_car("HUNTER", style) for style in styles])
    assert labels_in(db) == [[], ["HUNTER"], ["HUNTER"]]


def test_crops_and_boxes(db, tmp_path):
    ingest(db, tmp_path, [on_car("KX57 TRV")])
    [([plate],)] = db.table("t").select(viva.plates(col("frame"), min_score=0.9)).run()
    assert iou(plate.box, (69 / 320, 80 / 192, 251 / 320, 120 / 192)) > 0.85
    assert labels_in(db, "plates(crop(frame, plates(frame)[1]))") == [["KX57TRV"]]
    assert labels_in(db, "plates(crop(frame, 0, 0, 0.7, 1))") == [[]]  # It is cut off.
    assert labels_in(db, "plates(resize(frame, 1, 1))") == [[]]


def test_it_shares_the_calls_of_ocr(db, tmp_path):
    ingest(db, tmp_path, [on_car("KX57 TRV"), Image.new("RGB", (64, 64))])
    db.sql("SELECT ocr(frame) FROM t")
    first = db.sql("SELECT plates(frame) FROM t")
    assert (first.stats.calls, first.stats.frames_decoded) == ({"plates": 1}, 1)
    again = db.sql("SELECT plates(frame) FROM t")
    assert (again.rows(), again.stats.calls) == (first.rows(), {})


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    """A car drives from left to right. Dirt changes another character of its plate in each frame."""
    folder = tmp_path_factory.mktemp("passing")
    for i, text in enumerate(["", "XX57 TRV", "KX37 TRV", "KX57 TPV", "KX57 TRY", "", "", "", ""]):
        scene = Image.new("RGB", (320, 96), "navy")
        if text:
            scene = drawn.mount(scene, drawn.plate(text), (100 + 24 * i, 48), 0.25)
        scene.save(folder / f"{i}.png")
    ffmpeg("-framerate 5 -i", folder / "%d.png", "-crf 12 -pix_fmt yuv420p", folder / "passing.mp4")
    return folder / "passing.mp4"


def test_readings_vote_along_a_track(db, passing):
    db.ingest("t", passing)
    assert db.sql("SELECT count(*) FROM t WHERE plates(frame) = 'KX57TRV'").rows() == [(0,)]
    db.sql("ALTER TABLE t ADD seen AS plates(frame)")

    def cars(number: int) -> list[viva.Detection]:
        middle = (100 + 24 * number) / 320
        return [viva.Detection("car", 0.9, (middle - 0.25, 0.1, min(1, middle + 0.25), 0.9))]

    db.register_function("cars", cars)
    for source in [
        "tracks(t, seen)",
        "crossings(t, seen, [[0.5, 0], [0.5, 1]])",
        "visits(t, seen, [[0, 0], [1, 0], [1, 1], [0, 1]])",
        "tracks(t, plates(frame, cars(frame_number)))",
        "(SELECT plate_vote(seen) AS label FROM t)",
    ]:
        assert db.sql(f"SELECT label FROM {source}").rows() == [("KX57TRV",)], source
    labels = db.sql("SELECT plates(frame, cars(frame_number))[1].label FROM t LIMIT 2").rows()
    assert labels == [("car",), ("XX57TRV",)]


@pytest.mark.parametrize(("label", "unread"), [("SUV", "suv"), ("2", "vehicle"), ("v2", "v2")])
def test_a_vehicle_has_its_plates_score_and_its_own_label_does_not_vote(db, passing, label, unread):
    def cars(number: int) -> list[viva.Detection]:
        return [viva.Detection(label, 0.6, (0, 0, 1, 1))]

    db.ingest("t", passing)
    db.register_function("cars", cars)
    db.sql("ALTER TABLE t ADD seen AS plates(frame, cars(frame_number))")
    (blank, _), (car, plate) = db.sql("SELECT seen[1], plates(frame)[1] FROM t LIMIT 2")
    assert (blank.label, blank.score) == (unread, pytest.approx(0.6, abs=0.001))
    assert (car.label, car.score, car.box) == (plate.label, plate.score, (0, 0, 1, 1))
    assert db.sql("SELECT label FROM tracks(t, seen)").rows() == [("KX57TRV",)]
    assert db.sql("SELECT plate_vote(seen) FROM t").rows() == [("KX57TRV",)]


def test_cars_that_wait_in_one_place_keep_their_own_plates(db, tmp_path):
    for i, text in enumerate(["KX57 TRV"] * 3 + [""] + ["LM19 ABP"] * 3):
        scene = Image.new("RGB", (192, 64), "navy")
        scene = drawn.mount(scene, drawn.plate(text), (96, 32), 0.25) if text else scene
        scene.save(tmp_path / f"{i}.png")
    ffmpeg("-framerate 2 -i", tmp_path / "%d.png", "-crf 12", tmp_path / "gate.mp4")
    db.ingest("t", tmp_path / "gate.mp4")
    rows = db.sql("SELECT label FROM tracks(t, plates(frame))").rows()
    assert rows == [("KX57TRV",), ("LM19ABP",)]


def test_a_vote_weighs_score_and_size(db):
    def readings(case: int) -> list[viva.Detection]:
        good = viva.Detection("AB123", 0.99, (0, 0, 0.3, 0.1))
        poor = [(0.7, (0, 0, 0.3, 0.1)), (0.99, (0, 0, 0.09, 0.03)), (0.99, (0, 0, 0.3, 0.1))][case]
        return [good, *[viva.Detection("AB128", *poor)] * 2]

    db.register_function("readings", readings)
    votes = [db.sql("SELECT plate_vote(readings(?))", [case]).rows()[0][0] for case in range(3)]
    assert votes == ["AB123", "AB123", "AB128"]


def test_a_long_list_is_joined_by_hashing(db, clip):
    db.ingest("t", clip)
    db.register_function(
        "read", lambda n: [viva.Detection(f"A8{n * 1000}C0")], returns=list[viva.Detection]
    )
    db.import_table("wanted", {"plate": [f"ab-{n} cd" for n in range(50_001)]})
    for test in ["same_plate(read(frame_number), plate)", "same_plate(plate, read(frame_number))"]:
        query = f"SELECT count(*) FROM t JOIN wanted ON {test}"
        assert db.sql(query).rows() == [(51,)]
        assert "Join wanted by x for x in plate_key" in str(db.sql("EXPLAIN " + query))


@needs_data
@pytest.mark.slow
def test_photos(db):
    rows = csv.DictReader((DATA / "plates/labels.csv").read_text().splitlines())
    truth = {row["file"]: row["plate"].replace("O", "0") for row in rows}
    db.ingest("t", DATA / "plates/*.jpg")
    read = {
        Path(file).name: [plate.label.replace("O", "0") for plate in found]
        for file, found in db.sql("SELECT video, plates(frame) FROM t")
    }
    assert sum(read[file][:1] == [plate] for file, plate in truth.items()) >= 28
    # Only one photo shows a second whole plate.
    assert [file for file in read if len(read[file]) > 1] == ["test_055.jpg"]
