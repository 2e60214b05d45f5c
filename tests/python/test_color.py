"""`color`, on drawn cars and on real ones, whose colours are model-labelled."""

import pytest
from conftest import DATA, needs_data
from drawn_plates import car, filmed
from footage import ffmpeg
from PIL import Image

import viva
from viva import col

PAINTS = {
    "black": "#101012",
    "gray": "#606266",
    "silver": "#b4b6ba",
    "white": "#f4f4f0",
    "red": "#901018",
    "orange": "#f07818",
    "yellow": "#e8d020",
    "green": "#205830",
    "blue": "#182870",
    "purple": "#602880",
    "pink": "#f8a8c0",
    "brown": "#684020",
}
# Frame, box and colour in car-detection.mp4.
CARS = [
    (78, (0.35, 0.21, 0.58, 0.86), "white"),
    (205, (0.12, 0.11, 0.34, 0.81), "silver"),
    (205, (0.41, 0.35, 0.62, 1), "red"),
    (210, (0.09, 0.26, 0.33, 1), "silver"),
    (210, (0.4, 0.21, 0.61, 0.85), "red"),
    (332, (0.17, 0.11, 0.4, 0.86), "white"),
]


def colors_of(db, folder, pictures, image="frame"):
    for i, picture in enumerate(pictures):
        picture.save(folder / f"{i:02}.png")
    db.ingest("t", folder)
    return [name for (name,) in db.sql(f"SELECT color({image}) FROM t ORDER BY video")]


def test_a_car_has_the_color_of_its_paint(db, tmp_path):
    cars = [filmed(car(paint)) for paint in PAINTS.values()]
    assert colors_of(db, tmp_path, cars, "crop(frame, 0.1, 0.12, 0.9, 0.9)") == list(PAINTS)
    again = db.sql("SELECT count(*) FROM t WHERE color(crop(frame, 0.1, 0.12, 0.9, 0.9)) = 'red'")
    assert (again.rows(), again.stats.calls, again.stats.frames_decoded) == ([(1,)], {}, 0)


def test_a_vivid_background_does_not_count(db, tmp_path):
    lawn = Image.new("RGB", (100, 100), "#30a030")
    lawn.paste("white", (28, 15, 72, 90))
    assert colors_of(db, tmp_path, [lawn]) == ["white"]


def test_plain_and_tiny_pictures(db, tmp_path):
    patches = [Image.new("RGB", (2, 2), paint) for paint in [*PAINTS.values(), "#000"]]
    assert colors_of(db, tmp_path, patches) == [*PAINTS, "black"]
    assert db.sql("SELECT DISTINCT color(crop(frame, 0.5, 0, 0.5, 1)) FROM t").rows() == [(None,)]


def test_a_name_that_it_never_gives_is_an_error(db, clip):
    db.ingest("t", clip)
    with pytest.raises(viva.QueryError, match="color has no label 'grey'; did you mean 'gray'"):
        db.table("t").where(viva.color(col("frame")) == "grey").run()


def test_classify_labels_boxes_with_it(db, tmp_path):
    colors_of(db, tmp_path, [car("darkred")])
    found = [viva.Detection("car", 0.9, (0.1, 0.12, 0.9, 0.9))]
    db.register_function("cars", lambda frame: found, returns=list[viva.Detection])
    assert db.sql("SELECT classify(frame, cars(frame), color)[1].label FROM t").rows() == [("red",)]


@needs_data
@pytest.mark.parametrize("light", [1, 0.4])
def test_cars_from_above(db, tmp_path, light):
    chosen = "+".join(f"eq(n\\,{n})" for n in {n for n, _, _ in CARS})
    filters = f"select={chosen},format=rgb24,lutrgb=r=val*{light}:g=val*{light}:b=val*{light}"
    video = DATA / "videos/car-detection.mp4"
    ffmpeg("-i", video, f"-vf {filters} -fps_mode passthrough", tmp_path / "%d.png")
    db.ingest("t", tmp_path)
    frames = sorted({n for n, _, _ in CARS})
    query = "SELECT color(crop(frame, ?, ?, ?, ?)) FROM t WHERE parse_filename(video) = ?"
    names = [db.sql(query, [*box, f"{frames.index(n) + 1}.png"]).rows()[0][0] for n, box, _ in CARS]
    assert names == [name for _, _, name in CARS]
