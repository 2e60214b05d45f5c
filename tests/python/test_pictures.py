"""Overlays, heatmaps and contact sheets, checked by their pixels at places that the scene fixes."""

import base64
import io
import math
import os
import re

import av
import numpy as np
import pytest
from footage import ffmpeg, make_clip, number_in
from PIL import Image

import viva
from viva import Detection

WIDTH, HEIGHT, RATE, SECONDS = 480, 270, 10, 8
GREY = 64
LINE = "[[0.5, 0], [0.5, 1]]"
ZONE = "[[0.35, 0.2], [0.65, 0.2], [0.65, 0.98], [0.35, 0.98]]"
CROSSINGS = f"crossings(t, seen, {LINE})"
# Each thing's label, its bottom edge, when it is at the line, and its speed in widths a second.
LANES = {
    "car": (0.45, 2.25, 0.12),
    "bus": (0.68, 4.25, -0.12),
    "van": (0.91, 4.25, 0.12),
}
HALF_WIDTH, TALL = 0.06, 0.12


def x_of(label, time):
    _, at_line, speed = LANES[label]
    return 0.5 + speed * (time - at_line)


def scene(time: float) -> list[Detection]:
    return [
        Detection(label, 0.9, (x - HALF_WIDTH, y - TALL, x + HALF_WIDTH, y))
        for label, (y, _, _) in LANES.items()
        if 0.1 < (x := x_of(label, time)) < 0.9
    ]


def make_plain(path, colour="0x404040", seconds=SECONDS):
    ffmpeg(
        f"-f lavfi -i color={colour}:{WIDTH}x{HEIGHT}:r={RATE}:d={seconds} -preset ultrafast", path
    )
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return make_plain(tmp_path_factory.mktemp("plain") / "road.mp4")


@pytest.fixture
def calls():
    return []


@pytest.fixture
def road(db, plain, calls):
    def seen(time: float) -> list[Detection]:
        calls.append(time)
        return scene(time)

    db.ingest("t", plain, fps=1)
    db.register_function("scene", seen, version="1")
    db.sql("ALTER TABLE t ADD seen AS scene(time)")
    return db


def frames_of(path):
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)]


def whole_clip(rows, folder, **options):
    """The first row's clip, padded to the whole video."""
    return frames_of(rows.to_clips(folder, pad=SECONDS, **options)[0])


def pixels_of(path):
    return np.array(Image.open(path)).astype(int)


def is_drawn(image, x, y, reach=2):
    height, width, _ = image.shape
    column, row = round(x * width), round(y * height)
    patch = image[row - reach : row + reach + 1, column - reach : column + reach + 1]
    return np.abs(patch - GREY).max() > 45


def has_box(image, label, time):
    x, y = x_of(label, time), LANES[label][0] - TALL / 3
    sides = is_drawn(image, x - HALF_WIDTH, y) and is_drawn(image, x + HALF_WIDTH, y)
    return sides and not is_drawn(image, x - HALF_WIDTH / 2, y)


def count_changes(frames, line=0):
    """The frames at which a line of the count changes."""
    texts = [frame[4 + 14 * line : 16 + 14 * line, :120].min(axis=2) for frame in frames]
    return [i for i in range(1, len(texts)) if (np.abs(texts[i] - texts[i - 1]) > 90).sum() > 2]


def test_boxes_and_trails_move_on_every_frame_without_a_call(road, calls, tmp_path):
    rows = road.sql("SELECT time_window FROM tracks(t, seen)")
    made = len(calls)
    frames = whole_clip(rows, tmp_path)
    assert len(calls) == made and len(frames) == SECONDS * RATE
    for number in range(25, 41):
        assert all(has_box(frames[number], label, number / RATE) for label in LANES), number
    y = LANES["car"][0]
    assert is_drawn(frames[40], x_of("car", 1), y) and not is_drawn(frames[40], x_of("car", 5), y)
    assert not is_drawn(frames[79], 0.88, y - TALL / 3, reach=40)


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("SELECT * FROM {}", {"car", "bus", "van"}),
        # The bus and the van cross at one time, so no selected column tells them apart.
        ("SELECT video, time FROM {} WHERE direction = 'right'", {"car", "van"}),
        ("SELECT video, time FROM {} ORDER BY label DESC LIMIT 1", {"van"}),
        ("WITH c AS (SELECT * FROM {}) SELECT video, time FROM c WHERE label = 'bus'", {"bus"}),
        ("SELECT c.video, c.time FROM (VALUES ('van')) v(x) JOIN {} c ON x = label", {"van"}),
        ("SELECT video, track_id, min(time) AS time FROM {} WHERE time < 3 GROUP BY 1, 2", {"car"}),
    ],
)
def test_only_the_rows_of_the_result_are_drawn_and_counted(road, calls, tmp_path, query, shown):
    rows = road.sql(query.format(CROSSINGS))
    made = len(calls)
    frames = whole_clip(rows, tmp_path)
    assert len(calls) == made
    assert {label for label in LANES if has_box(frames[30], label, 3)} == shown
    assert count_changes(frames) == sorted({math.ceil(LANES[label][1] * RATE) for label in shown})
    red, green, blue = frames[0][HEIGHT // 8, WIDTH // 2]
    assert min(red, green) > 180 and blue < 110


def test_each_direction_has_its_count(road, tmp_path):
    frames = whole_clip(road.sql(f"SELECT * FROM {CROSSINGS}"), tmp_path)
    assert count_changes(frames, 1) == [43] and count_changes(frames, 2) == [23, 43]


def test_a_zone_is_tinted_and_counts_who_is_inside(road, tmp_path):
    rows = road.sql(f"SELECT time_window FROM visits(t, seen, {ZONE}) WHERE label = 'car'")
    frames = whole_clip(rows, tmp_path)
    [((_, start, end),)] = rows.rows()
    assert count_changes(frames, 1) == pytest.approx([start * RATE, end * RATE], abs=1)
    inside, outside = frames[0][HEIGHT // 2, WIDTH // 2], frames[0][HEIGHT // 2, WIDTH * 3 // 4]
    assert inside[2] - inside[0] > 20 and np.ptp(outside) < 5


def test_each_line_of_a_union_is_drawn(road, tmp_path):
    parts = [
        f"SELECT video, time FROM crossings(t, seen, [[{x}, 0], [{x}, 1]])" for x in (0.4, 0.7)
    ]
    first = whole_clip(road.sql(" UNION ALL ".join(parts)), tmp_path)[0]
    assert [is_drawn(first, x, 0.97) for x in (0.4, 0.55, 0.7)] == [True, False, True]


def test_what_is_meant_to_be_bare_is_bare(road, tmp_path):
    rows = road.sql("SELECT frame, label FROM tracks(t, seen)")
    rows.to_training_set(tmp_path / "set", "folders", validation=0)
    files = [*rows.to_images(tmp_path / "images"), *(tmp_path / "set").rglob("*.jpg")]
    clip = frames_of(rows.to_reel(tmp_path / "reel.mp4", overlay=False))
    assert len(files) == 6
    assert all(np.abs(image - GREY).max() < 6 for image in [*map(pixels_of, files), *clip])


def test_an_export_runs_no_model_when_the_cache_is_gone(road, calls, tmp_path):
    with_paths = road.sql("SELECT time_window, path FROM tracks(t, seen)")
    without = road.sql(f"SELECT * FROM {CROSSINGS}")
    road.sql("DROP CACHE FOR scene")
    calls.clear()
    assert has_box(whole_clip(with_paths, tmp_path)[33], "bus", 3.3)
    frames = whole_clip(without, tmp_path)
    assert count_changes(frames, 2) == [23, 43] and is_drawn(frames[0], 0.5, 0.1)
    with pytest.raises(viva.QueryError, match="not in the cache"):
        without.to_heatmap(tmp_path / "heat.png")
    assert not calls
    road.close()
    assert is_drawn(pixels_of(with_paths.to_heatmap(tmp_path / "heat.png")), 0.5, 0.4)


def test_a_heatmap_weighs_by_time_and_not_by_rows(db, plain, tmp_path):
    def standing(time: float) -> list[Detection]:
        long, short = (0.1, 0.1, 0.3, 0.4), (0.4, 0.1, 0.6, 0.4)
        return [Detection("car", 0.9, box) for box in [long, short][: 2 if time < 2 else 1]]

    db.register_function("standing", standing, version="1")
    colours = []
    for fps in (1, 5):
        db.ingest(f"t{fps}", plain, fps=fps)
        rows = db.sql(f"SELECT label FROM tracks(t{fps}, standing(time))")
        heat = pixels_of(rows.to_heatmap(tmp_path / "heat.png"))
        assert heat.shape == (HEIGHT, WIDTH, 3) and not is_drawn(heat, 0.5, 0.7, reach=30)
        colours.append([heat[HEIGHT // 4, int(x * WIDTH)] for x in (0.2, 0.5)])
    (long, short), others = colours
    assert long.argmax() == 0 and short.argmin() == 0  # The scale runs from blue to red.
    assert np.abs(np.subtract(colours[0], others)).max() < 10


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM tracks(t, seen) WHERE label = 'bus'",
        "SELECT frame, list_filter(seen, lambda d: d.label = 'bus') FROM t",
        "SELECT d FROM t, unnest(seen) AS d WHERE d.label = 'bus'",
        "SELECT crop(frame, d), d.box FROM t, unnest(seen) AS d WHERE d.label = 'bus'",
    ],
)
def test_a_heatmap_has_only_the_rows_things(road, tmp_path, query):
    heat = pixels_of(road.sql(query).to_heatmap(tmp_path / "heat.png"))
    assert [is_drawn(heat, 0.53, y - TALL / 2) for y, _, _ in LANES.values()] == [
        False,
        True,
        False,
    ]


def test_a_heatmap_of_visits_ends_with_them(road, tmp_path):
    rows = road.sql(f"SELECT * FROM visits(t, seen, {ZONE})")
    heat = pixels_of(rows.to_heatmap(tmp_path / "heat.png", overlay=False))
    assert is_drawn(heat, 0.5, 0.62) and not is_drawn(heat, 0.82, 0.62)


def test_cameras_get_a_heatmap_each_and_files_of_one_share_it(db, plain, tmp_path):
    db.register_function("scene", scene, version="1")
    db.ingest("t", [plain, make_plain(tmp_path / "later.mp4", "0x444444")], fps=1)
    query = "SELECT video, scene(time) FROM t"
    assert Image.open(db.sql(query).to_heatmap(tmp_path / "one.png")).size == (WIDTH, HEIGHT)
    db.ingest("t", make_plain(tmp_path / "yard.mp4", "0x0000c0"))
    both = pixels_of(db.sql(query).to_heatmap(tmp_path / "two.png"))
    assert both.shape[1] // WIDTH == 2
    assert np.abs(both[30, [60, WIDTH + 60]] - [[GREY] * 3, [0, 0, 192]]).max() < 6
    with pytest.raises(viva.QueryError, match="select video or frame"):
        db.sql("SELECT scene(time) FROM t").to_heatmap(tmp_path / "none.png")


def test_a_view_is_known_in_another_light_and_another_view_is_not(db, bikes, tmp_path):
    for name, start, light in (("day", 4, 1), ("dusk", 4, 0.4), ("elsewhere", 8, 1)):
        dimmed = f"-frames:v 1 -vf lutyuv=y=val*{light}"
        ffmpeg(f"-ss {start} -i", bikes, dimmed, tmp_path / f"{name}.png")
    db.register_function("scene", scene, version="1")
    widths = []
    for name in ("day", "dusk", "elsewhere"):
        db.ingest("t", tmp_path / f"{name}.png")
        heat = db.sql("SELECT video, scene(3) FROM t").to_heatmap(tmp_path / "heat.jpg")
        widths.append(Image.open(heat).width)
    assert [width // widths[0] for width in widths] == [1, 1, 2]


def test_a_track_and_the_count_go_on_in_the_cameras_next_file(db, tmp_path):
    def seen(video: str, time: float) -> list[Detection]:
        return scene(time + (3 if video.endswith("a.mp4") else 0))

    for name, start in (("b", 0), ("a", 3)):
        video = make_plain(tmp_path / f"{name}.mp4", seconds=3)
        db.ingest("t", video, fps=2, metadata={"recorded_at": f"2024-07-01 12:00:0{start}"})
    db.register_function("seen", seen, version="1")
    query = f"SELECT video, time FROM crossings(t, seen(video, time), {LINE}) ORDER BY timestamp"
    first, second, _ = map(frames_of, db.sql(query).to_clips(tmp_path / "out", pad=3))
    assert all(has_box(second[5], label, 3.5) for label in LANES)
    assert count_changes(first + second) == [23, 43]


def test_heatmaps_of_nothing(road, tmp_path):
    for query in ("* FROM tracks(t, seen) WHERE label = 'tram'", "seen FROM t WHERE time > 100"):
        with pytest.warns(match="bare frame"):
            file = road.sql(f"SELECT {query}").to_heatmap(tmp_path / "bare.JPG")
        assert Image.open(file).format == "JPEG" and np.abs(pixels_of(file) - GREY).max() < 4
    for query in ("SELECT frame FROM t", "SELECT count(*) FROM tracks(t, seen)", "SHOW TABLES"):
        with pytest.raises(viva.QueryError, match="a heatmap"):
            road.sql(query).to_heatmap(tmp_path / "no.png")
    assert os.listdir(tmp_path) == ["bare.JPG"]


def cells_of(sheet, size):
    """The pictures of a sheet, which are the only solid blocks on it."""
    from scipy import ndimage

    blocks = ndimage.find_objects(ndimage.label(sheet.min(axis=2) < 250)[0])
    return [sheet[block] for block in blocks if sheet[block].shape[:2] == size[::-1]]


def test_a_contact_sheet_has_the_rows_in_order_and_tells_of_the_rest(db, tmp_path):
    db.ingest("t", make_clip(tmp_path / "a.mp4", 30).path)
    rows = db.sql("SELECT frame FROM t ORDER BY frame_number DESC")
    with pytest.warns(match="first 7 of 30"):
        file = rows.to_contact_sheet(tmp_path / "new/s.png", rows=7, columns=3, max_side=192)
    cells = cells_of(sheet := pixels_of(file), (192, 96))
    assert [number_in(cell) for cell in cells] == [*range(29, 22, -1)]
    assert sheet.shape[1] // 192 == 3 and sheet[-30:].min() < 60
    whole = pixels_of(rows.to_contact_sheet(tmp_path / "all.png", max_side=192))
    assert len(cells_of(whole, (192, 96))) == 30
    for options in ({"rows": 0}, {"columns": -1}, {"max_side": 20_000}):
        with pytest.raises(viva.QueryError, match="max_side"):
            rows.to_contact_sheet(tmp_path / "bad.png", **options)
    with pytest.raises(viva.QueryError, match="where they lie"):
        db.sql("SELECT count(*) FROM t").to_contact_sheet(tmp_path / "bad.png")


def test_a_sheet_and_a_notebook_show_each_track_with_its_trail(road, tmp_path):
    rows = road.sql("SELECT * FROM tracks(t, seen) ORDER BY label")
    sheet = pixels_of(rows.to_contact_sheet(tmp_path / "s.png", max_side=WIDTH))
    page = rows._repr_html_()
    found = re.findall(r'<img src="data:image/jpeg;base64,([^"]*)', page)
    thumbnails = [pixels_of(io.BytesIO(base64.b64decode(x))) for x in found]
    for pictures in (cells_of(sheet, (WIDTH, HEIGHT)), thumbnails):
        trails = [
            [x for x, (y, _, _) in LANES.items() if is_drawn(one, 0.5, y)] for one in pictures
        ]
        assert trails == [["bus"], ["car"], ["van"]]
    assert "<video" not in page and len(re.findall(r"\d+ points, ", page)) == 3


def test_captions_have_other_scripts_and_any_text(road, tmp_path):
    def sheet(text, **options):
        rows = road.sql("SELECT frame, ? AS place FROM t LIMIT 1", [text])
        return rows.to_contact_sheet(tmp_path / "s.png", **options).read_bytes()

    texts = ["???", "東京駅", "大阪駅", "Рим", "a\nb\0%s", "x" * 100_000]
    assert len(set(map(sheet, texts))) == len(texts)
    assert sheet("Jane", redact="seen") == sheet("John", redact="seen")


def test_redaction_holds_in_every_picture(db, tmp_path):
    stripes = "nullsrc=320x180:r=10:d=2,geq=lum='40+160*mod(floor(X/2),2)':cb=128:cr=128"
    ffmpeg(f"-f lavfi -i {stripes} -crf 5 -pix_fmt yuv420p", video := tmp_path / "a.mp4")
    db.ingest("t", video)

    def face(time: float, name: str) -> list[Detection]:
        return [Detection(name, 0.9, (0.4, 0.3, 0.7, 0.8))]

    def pictures(name, **options):
        rows = db.sql("SELECT time_window FROM tracks(t, face(time, ?))", [name])
        sheet = pixels_of(rows.to_contact_sheet(tmp_path / "s.png", **options))
        heat = pixels_of(rows.to_heatmap(tmp_path / "h.png", **options))
        reel = frames_of(rows.to_reel(tmp_path / "r.mp4", **options))
        return [*cells_of(sheet, (320, 180)), heat, reel[7]]

    db.register_function("face", face, version="1")
    hidden = pictures("Jane Roe", redact="face(time, 'face')")
    for images, is_sharp in ((pictures("Jane Roe"), True), (hidden, False)):
        steps = [np.abs(np.diff(x[90, 150:200, 1])).mean() for x in images]
        assert [step > 10 for step in steps] == [is_sharp] * 3
    assert all(map(np.array_equal, hidden, pictures("Al", redact="face(time, 'face')")))


@pytest.mark.parametrize("method", ["to_heatmap", "to_contact_sheet"])
def test_a_picture_replaces_no_input_and_shows_in_a_notebook(road, plain, tmp_path, method):
    export = getattr(road.sql("SELECT frame, seen FROM t LIMIT 2"), method)
    os.symlink(plain, tmp_path / "link.png")
    (tmp_path / "folder.png").mkdir()
    for name, error in [
        ("link.png", "not replaced"),
        ("a.gif", "end in .png"),
        ("folder.png", "cannot write"),
    ]:
        with pytest.raises(viva.Error, match=error):
            export(tmp_path / name)
    file = export(tmp_path / "<b>.png")
    assert file == tmp_path / "<b>.png" and len(os.listdir(tmp_path)) == 3
    assert '<img src="data:image/' in file._repr_html_() and "<b>" not in file._repr_html_()
    assert not hasattr(file.parent, "_repr_html_")
