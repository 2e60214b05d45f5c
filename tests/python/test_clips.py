"""Exported clips and images, read back by PyAV and Pillow."""

import subprocess
import sys

import av
import numpy as np
import pytest
from footage import SWATCH, make_awkward, make_clip, number_in, swatch_in
from PIL import Image
from soundtracks import RATE, make_film, samples_of

import viva

TILES = (0, 0, 1, 1 / 3)  # Where a frame's number is drawn.


def frames_of(path):
    with av.open(f"file:{path}") as file:
        return [(x.time, x.to_ndarray(format="rgb24")) for x in file.decode(video=0)]


def numbers_of(path):
    return [number_in(rgb) for _, rgb in frames_of(path)]


def seconds_of(path):
    with av.open(f"file:{path}") as file:
        return float(file.streams.video[0].duration * file.streams.video[0].time_base)


def add_finder(db, box, name="found"):
    def finder(frame: np.ndarray) -> list[viva.Detection]:
        seen.append(number_in(frame))
        return [viva.Detection("thing", 0.9, box)]

    seen = []
    db.register_function(f"{name}_in", finder, version=1)
    db.sql(f"ALTER TABLE t ADD {name} AS {name}_in(frame)")
    return seen


@pytest.mark.parametrize("fps", [None, 3])
@pytest.mark.parametrize(
    "name",
    [
        *("b_frames.mp4", "open_gop.ts", "variable_rate.mp4", "edit_list.mp4", "turned_90.mov"),
        *("odd_size.webm", "ten_bit.mkv", "anamorphic.mp4", "rtp:it's 100% 夏.mp4"),
    ],
)
def test_a_clip_has_exactly_the_frames_of_its_window(db, tmp_path, name, fps):
    clip = make_awkward(name, tmp_path, 0)
    db.ingest("t", clip.path, fps=fps)
    rows = [n for (n,) in db.sql("SELECT frame_number FROM t")]
    first, end = rows[len(rows) // 4], rows[-1]
    hits = db.sql(
        "SELECT time_window FROM t WHERE frame_number >= ? AND frame_number < ?", [first, end]
    )
    [file] = hits.to_clips(tmp_path / "out")
    frames = frames_of(file)
    assert [number_in(rgb) for _, rgb in frames] == clip.numbers[first:end]
    times = np.subtract(clip.times[first : end + 1], clip.times[first])
    assert [*(time for time, _ in frames), seconds_of(file)] == pytest.approx(times, abs=0.0011)
    assert np.abs(swatch_in(frames[0][1]) - SWATCH).max() < 8


def test_a_reel_joins_videos_of_other_sizes_in_the_order_of_the_rows(db, clip, tmp_path):
    wide = make_clip(tmp_path / "wide.mp4", 30, size=(384, 96), first=500, rate=10).path
    db.ingest("t", [clip, wide])
    hits = db.sql(
        "SELECT time_window FROM t WHERE frame_number BETWEEN 14 AND 18 "
        "ORDER BY video = ? DESC", [str(clip)]
    )  # fmt: skip
    frames = frames_of(reel := hits.to_reel(tmp_path / "new/reel.mp4"))
    assert [number_in(rgb) for _, rgb in frames[:5]] == [*range(14, 19)]
    assert [number_in(rgb[24:72]) for _, rgb in frames[5:]] == [*range(514, 519)]
    assert frames[5][1][:20].max() < 8
    assert seconds_of(reel) == pytest.approx(5 / 25 + 5 / 10)


def test_padding_stops_at_the_ends_and_rows_need_only_say_where_they_lie(counted, tmp_path):
    for columns in ("frame", "video, time", "video, frame_number", "time_window"):
        rows = counted.sql(f"SELECT {columns} FROM t WHERE frame_number IN (1, 118)")
        head, tail = rows.to_clips(tmp_path / columns, pad=0.12)
        assert (numbers_of(head), numbers_of(tail)) == ([*range(5)], [*range(115, 120)])
    with pytest.raises(viva.QueryError, match="select time_window, frame, or video and time"):
        counted.sql("SELECT time FROM t").to_clips(tmp_path)


def test_the_sound_is_that_of_the_windows(db, clip, tmp_path):
    time = np.arange(26 * RATE) / RATE
    sweep = 0.4 * np.sin(2 * np.pi * (200 * time + 30 * time**2))
    db.ingest("t", [film := make_film(tmp_path / "film.mkv", sweep), clip])
    windows = [viva.Window(str(film), 1.3, 13.7), viva.Window(str(clip), 0, 1)]
    windows.append(viva.Window(str(film), 20.1, 22))
    hits = db.sql("SELECT unnest(?) AS w", [windows])
    heard = samples_of(hits.to_reel(tmp_path / "reel.mp4"))
    wanted = np.concatenate([sweep[20_800:219_200], np.zeros(RATE), sweep[321_600:352_000]])
    assert 0 <= len(heard) - len(wanted) < 400  # AAC fills its last frame.
    assert np.corrcoef(heard[: len(wanted)], wanted)[0, 1] > 0.99
    with av.open(hits.to_reel(tmp_path / "mute.mp4", sound=False)) as file:
        assert not file.streams.audio


def test_stereo_stays_stereo(db, tmp_path):
    from footage import ffmpeg

    left_only = "-f lavfi -i aevalsrc=0.5*sin(2*PI*12000*t)|0:s=44100:d=1"
    ffmpeg("-f lavfi -i color=size=32x32:d=1", left_only, "-c:a flac", tmp_path / "a.mkv")
    db.ingest("t", tmp_path / "a.mkv")
    with av.open(db.sql("SELECT time_window FROM t").to_reel(tmp_path / "b.mp4")) as file:
        left, right = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)]).std(axis=1)
    assert left == pytest.approx(0.35, abs=0.02) and right < 0.01


def test_redaction_covers_every_frame_whatever_the_fps(db, clip, tmp_path):
    db.ingest("t", clip, fps=1)
    seen = add_finder(db, (0.55, 0.5, 0.95, 0.9))
    hits = db.sql("SELECT time_window FROM t WHERE time >= 1 AND time < 3")
    [plain], [blurred] = (
        hits.to_clips(tmp_path / "a"),
        hits.to_clips(tmp_path / "b", redact="found"),
    )
    assert sorted(seen) == numbers_of(blurred) == [*range(25, 75)]

    def sharpest_edge(rgb):
        return np.abs(np.diff(rgb[48:86, 106:182, 1].astype(int))).max()

    assert min(sharpest_edge(rgb) for _, rgb in frames_of(plain)) > 60
    assert max(sharpest_edge(rgb) for _, rgb in frames_of(blurred)) < 20
    hits.to_reel(tmp_path / "again.mp4", redact=["found_in(frame)"])
    assert len(seen) == 50


def test_no_face_is_left_to_find(man, face_models, tmp_path):
    hits = man.sql("SELECT time_window FROM t WHERE time < 1")
    for name, redact in (("plain", ()), ("blurred", "face_detection(frame)")):
        man.ingest(name, hits.to_clips(tmp_path / name, redact=redact))
    faces = "SELECT count(*), sum(len(face_detection(frame))) FROM {}"
    [(frames, found)] = man.sql(faces.format("plain"))
    assert found == frames > 25
    assert man.sql(faces.format("blurred")).rows() == [(frames, 0)]


def test_a_crop_is_redacted_too(counted, tmp_path):
    add_finder(counted, (0, 0, 1, 1))
    crop = counted.sql("SELECT crop(frame, 0, 0, 0.5, 0.3) FROM t WHERE frame_number = 51")
    [sharp], [blurred] = (
        crop.to_images(tmp_path / str(len(x)), format="PNG", redact=x) for x in ([], ["found"])
    )
    assert np.array_equal(Image.open(sharp), crop[0][0])
    assert np.abs(np.diff(np.array(Image.open(blurred)).astype(int), axis=1)).max() < 10


def test_boxes_hold_from_row_to_row_and_cost_nothing_more(db, clip, tmp_path):
    db.ingest("t", clip, fps=1)
    seen = add_finder(db, (0.5, 0.625, 0.75, 0.875))
    db.sql("ALTER TABLE t ADD hit AS found = 'thing'")
    hits = db.sql("SELECT * FROM (SELECT time_window FROM t WHERE time < 2 AND hit)")

    def outlined(**options):
        edges = [
            rgb[84 - 1, 100:140].astype(int)
            for _, rgb in frames_of(hits.to_reel(tmp_path / "r.mp4", **options))
        ]
        return [bool(np.ptp(edge, axis=1).mean() > 25) for edge in edges]

    assert outlined() == [False] * 50
    assert outlined(boxes=True) == outlined(boxes="found") == [True] * 50
    # The query's own boxes stop where the cache does.
    assert outlined(boxes=True, pad=1) == [True] * 50 + [False] * 25
    assert sorted(seen) == [0, 25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"redact": "time"}, "redact takes the DETECTIONS of one frame"),
        ({"redact": "fuond"}, "in redact: .*found"),
        ({"redact": True}, "redact takes what to blur"),
        ({"redact": "found_in(crop(frame, 0, 0, 0.5, 0.5))"}, "not in a cropped or turned one"),
        ({"boxes": "found = "}, "in boxes: "),
        ({"pad": -1}, "pad is 0 seconds or more"),
        ({"max_side": 0}, "max_side is 1 pixel or more"),
    ],
)
def test_a_mistake_writes_nothing(counted, tmp_path, options, message):
    add_finder(counted, TILES)
    with pytest.raises(viva.QueryError, match=message):
        counted.sql("SELECT time_window FROM t").to_reel(tmp_path / "reel.mp4", **options)
    assert not any(tmp_path.iterdir())


def test_a_failure_keeps_what_was_there(db, tmp_path):
    paths = [make_clip(tmp_path / name, first=i).path for i, name in enumerate(["a.mp4", "b.mp4"])]
    db.ingest("t", paths)
    hits = db.sql("SELECT time_window FROM t ORDER BY video")
    (link := tmp_path / "link.mp4").symlink_to(paths[0])
    for target in (paths[0], link):
        with pytest.raises(viva.QueryError, match="is a video of t, and is not replaced"):
            hits.to_reel(target)
    with pytest.raises(viva.QueryError, match="must end in .mp4"):
        hits.to_reel(tmp_path / "reel.gif")
    (old := tmp_path / "reel.mp4").write_text("old")
    paths[1].unlink()
    with pytest.raises(viva.MediaError, match="b.mp4"):
        hits.to_reel(old)
    assert old.read_text() == "old"
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a.mp4", "link.mp4", "reel.mp4"]


def test_names_are_never_read_as_paths_or_options(db, tmp_path, monkeypatch):
    (videos := tmp_path / "videos").mkdir()
    for i, name in enumerate(["-y ..\\..\\x.mp4", "pipe:1.mp4", "%n $(x).mp4", "é" * 120 + ".mp4"]):
        make_clip(videos / name, 3, first=i)
    db.ingest("t", videos)
    monkeypatch.chdir(tmp_path)
    hits = db.sql("SELECT time_window FROM t")
    files = [*hits.to_clips("tcp:out"), *hits.to_images("tcp:out")]
    assert sorted(files) == sorted(x.relative_to(tmp_path) for x in tmp_path.glob("tcp:out/*"))
    assert len(files) == 8 and all(x.name[0].isdigit() and ":" not in x.name for x in files)
    assert numbers_of(hits.to_reel("rtp:%d.mp4"))


def test_a_result_exports_after_its_database_has_closed_but_cannot_redact(counted, tmp_path):
    add_finder(counted, TILES)
    hits = counted.sql("SELECT time_window FROM t WHERE time < 0.2 AND found = 'thing'")
    counted.close()
    assert len(numbers_of(hits.to_reel(tmp_path / "a.mp4", boxes=True, max_side=96))) == 5
    assert frames_of(tmp_path / "a.mp4")[0][1].shape == (48, 96, 3)
    with pytest.raises(viva.StorageError, match="closed"):
        hits.to_reel(tmp_path / "b.mp4", redact="found")


def test_encoders_print_nothing(tmp_path):
    film = make_film(tmp_path / "film.mkv", np.zeros(RATE))
    code = "import sys, viva; db = viva.connect(); db.ingest('t', sys.argv[1]); "
    code += "db.sql('SELECT time_window FROM t').to_reel(sys.argv[1] + '.mp4')"
    done = subprocess.run([sys.executable, "-c", code, film], capture_output=True, check=True)
    assert done.stdout == done.stderr == b""


def test_a_frame_with_no_answer_is_blurred_whole(counted, tmp_path):
    def found(frame: np.ndarray) -> list[viva.Detection]:
        return None if number_in(frame) == 1 else []

    counted.register_function("found", found, version=1)
    rows = counted.sql("SELECT frame FROM t WHERE frame_number < 3")
    files = rows.to_images(tmp_path, format="png", redact="found(frame)")
    edges = [np.abs(np.diff(np.array(Image.open(x)).astype(int), axis=1)).max() for x in files]
    assert [edge < 10 for edge in edges] == [False, True, False]


def test_a_file_in_two_tables_belongs_to_the_first(db, clip, tmp_path):
    db.ingest("t", clip, fps=5)
    db.ingest("u", clip, fps=1)
    rows = db.sql("SELECT video, time FROM t JOIN u USING (video, time) WHERE time = 1")
    reel = tmp_path / "reel.mp4"
    assert numbers_of(rows.to_reel(reel)) == [*range(25, 30)]
    db.ingest("later", reel)
    with pytest.raises(viva.QueryError, match="is a video of later"):
        rows.to_reel(reel)


def test_a_clip_lasts_as_long_as_a_window_that_ends_within_frames(counted, clip, tmp_path):
    windows = [viva.Window(str(clip), 0.43, 0.61)] * 2
    frames = frames_of(
        reel := counted.sql("SELECT unnest(?)", [windows]).to_reel(tmp_path / "a.mp4")
    )
    assert [number_in(rgb) for _, rgb in frames] == [*range(10, 16)] * 2
    assert [frames[1][0], frames[6][0], seconds_of(reel)] == pytest.approx(
        [0.01, 0.18, 0.36], abs=1e-3
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM {}",
        "SELECT frame, timestamp FROM {}",
        "SELECT video, time FROM {}",
        "WITH c AS (SELECT * FROM {}) SELECT frame, time FROM c",
    ],
)
def test_a_crossing_is_exported_where_it_happens(db, clip, tmp_path, query):
    def car(n: int) -> list[viva.Detection]:
        return [viva.Detection("car", 0.6 + n / 400, (0.4, n / 200, 0.6, 0.202 + n / 200))]

    db.ingest("t", clip, metadata={"recorded_at": "2024-07-01 12:00:00"})
    db.register_function("car", car, version=1)
    rows = db.sql(query.format("crossings(t, car(frame_number), [[0, 0.4], [1, 0.4]])"))
    assert numbers_of(*rows.to_clips(tmp_path, pad=0.08, overlay=False)) == [*range(38, 43)]
    assert "00:00:01.600 --> 00:00:01.640" in rows.to_webvtt(tmp_path)[0].read_text()
