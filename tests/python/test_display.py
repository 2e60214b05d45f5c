"""What a notebook and a report show, in a real browser where that matters."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from browser import chromium
from footage import make_clip, number_in
from PIL import Image
from scripted import events, script
from soundtracks import RATE, make_film

import viva
from viva._footage import Footage

ATTACK = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium; on Debian, `apt-get install chromium`")
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def show(browser, value, folder):
    """As a trusted notebook does, with no policy to fall back on."""
    (page := folder / "cell.html").write_text(f"<meta charset=utf-8>{value._repr_html_()}")
    browser.open(page)


def pictures_in(page):
    found = re.findall(r'<img src="data:image/jpeg;base64,([^"]*)', page)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(x)))) for x in found]


def test_thumbnails_load_and_text_stays_text(browser, db, tmp_path):
    video = make_clip(tmp_path / '"><b id=name onmouseover=x>.mp4', 30).path
    escaped = ATTACK.replace("<", "&lt;")
    video.with_suffix(".vtt").write_text(f"WEBVTT\n\n00:00.000 --> 00:09.000\n{escaped}\n")
    db.ingest("t", video)
    db.register_function("found", lambda _: [viva.Detection(ATTACK)], returns=list[viva.Detection])
    rows = db.sql(f'SELECT frame, transcript AS "{ATTACK}", found(frame) FROM t LIMIT 3')
    for way in (
        lambda: show(browser, rows, tmp_path),
        lambda: browser.open(rows.to_html(tmp_path / "report.html", title=ATTACK)),
    ):
        way()
        assert browser.run("[...document.images].map(x => x.naturalWidth)") == [192] * 3
        assert browser.run("[window.hacked, document.querySelector('script, #name')]") == [None] * 2
        text = browser.run("document.querySelector('.viva').innerText")
        assert text.count(ATTACK) == 9 and video.name in text


def test_a_clip_plays_to_its_end(browser, db, clip, tmp_path):
    db.ingest("t", [clip, make_film(tmp_path / "film.mkv", np.zeros(3 * RATE))])
    hits = db.sql(
        "SELECT time_window FROM t WHERE time >= 2 AND time < 2.4 ORDER BY video = ?", [str(clip)]
    )
    browser.open(hits.to_html(tmp_path / "report.html"))
    played = browser.run("""Promise.all([...document.querySelectorAll('video')].map(async video => {
        video.loop = false;
        await video.play();
        await new Promise(done => video.ended ? done() : video.onended = done);
        const poster = Object.assign(new Image(), {src: video.poster});
        await poster.decode();
        return [video.videoWidth, poster.naturalWidth, Math.round(10 * video.currentTime)];
    }))""")
    assert played == [[32, 32, 4], [192, 192, 4]]


def test_a_timeline_marks_every_row(browser, counted, tmp_path):
    rows = counted.sql("SELECT video, time FROM t WHERE frame_number < 30 OR frame_number >= 90")
    show(browser, rows, tmp_path)
    marks = browser.run("""[...document.querySelectorAll('.timeline div div')].flatMap(x =>
        [x.offsetLeft, x.offsetLeft + x.offsetWidth].map(at => at / x.offsetParent.offsetWidth))""")
    assert marks == pytest.approx([0, 0.25, 0.75, 1], abs=0.01)


def test_a_million_rows_decode_only_those_shown(counted, monkeypatch):
    counted.import_table("many", {"n": list(range(8334))})
    rows = counted.sql("SELECT frame, n FROM t, many")
    asked = []
    draw = Footage._draw
    monkeypatch.setattr(Footage, "_draw", lambda *x: asked.extend(x[1]) or draw(*x))
    monkeypatch.setattr(viva.Result, "_with_media", None)
    page = rows._repr_html_()
    assert len(asked) == 9 and "9 of 1,000,080 rows" in page and len(page) < 200_000
    assert "1,000,080 rows in 0:04.80" in page


def test_boxes_come_from_the_row_or_the_cache_and_never_from_a_call(counted):
    def found(frame: np.ndarray) -> list[viva.Detection]:
        calls.append(number_in(frame))
        return [viva.Detection("thing", 0.9, (0.5, 0.625, 0.75, 0.875))]

    def outlined(sql):
        pictures = pictures_in(counted.sql(sql)._repr_html_())
        return [
            (number_in(x), np.ptp(x[83, 100:140].astype(int), axis=1).mean() > 25) for x in pictures
        ]

    calls = []
    counted.register_function("found", found, version=1)
    assert outlined("SELECT frame, found(frame) FROM t WHERE frame_number = 7") == [(7, True)]
    either = "frame_number = 3 OR (frame_number = 9 AND found(frame) = 'thing')"
    assert outlined(f"SELECT time_window FROM t WHERE {either}") == [(3, False), (9, True)]
    assert calls == [7, 9]


def test_only_the_labels_that_the_query_names_are_outlined(counted):
    left, right = (
        viva.Detection("a", 1, (0.1, 0.6, 0.3, 0.9)),
        viva.Detection("b", 1, (0.6, 0.6, 0.9, 0.9)),
    )
    counted.register_function(
        "found", lambda _: [left, right], returns=list[viva.Detection], version=1
    )

    def picture(columns, condition="TRUE"):
        rows = counted.sql(f"SELECT {columns} FROM t WHERE time = 0 AND {condition}")
        return pictures_in(rows._repr_html_())[0].tolist()

    one, both = picture("frame, found(frame)[2]"), picture("frame, found(frame)")
    assert (
        picture("frame", "found(frame) = 'b'")
        == picture("frame", "found(frame) IN ('b', 'c')")
        == one
    )
    assert picture("frame", "found(frame) <> 'c'") == both != one


def test_named_faces_are_outlined_from_the_cache(man, face_models, portrait):
    man.enroll_face("Ada", portrait)
    hit = "FROM t WHERE time = 0 AND face_detection(frame) = 'Ada'"
    [own], [cached], [bare] = (
        pictures_in(man.sql(sql)._repr_html_())
        for sql in (
            f"SELECT frame, face_detection(frame) {hit}",
            f"SELECT frame {hit}",
            "SELECT frame FROM t LIMIT 1",
        )
    )
    assert np.array_equal(own, cached) and not np.array_equal(own, bare)


def test_an_estimate_shows_its_interval_its_guarantee_and_its_cost(db, blanks):
    db.ingest("t", blanks(100))
    script(db, "seen", events(3000, (0, 900)), 0.1)
    result = db.sql("SELECT count(*) AS n FROM t WHERE seen WITH ERROR 20%, SEED 1")
    [(n, low, high)] = result
    text = re.sub("<[^>]*>", "", result._repr_html_())
    assert f"{n:g} ({low:g} to {high:g})" in text and "n_low" not in text
    assert str(result.guarantee) in text and f"Calls: {result.stats.calls['seen']} of seen" in text


def test_a_table_shows_how_much_is_cached(db, blanks):
    db.ingest("t", blanks(10))
    for name in ("some", "none"):
        script(db, f"{name}_seen", [True] * 300, 1)
    db.sql("ALTER TABLE t ADD late AS time > 5; MATERIALIZE some_seen ON t WHERE frame_number < 75")
    text = re.sub("<[^>]*>", "", db.table("t")._repr_html_())
    assert "300 rows of 1 video, lasting 0:10.00" in text
    assert re.findall(r"\d+%|needs no call", text) == ["25%", "0%", "needs no call"]
    assert "some_seen, none_seen, late" in db._repr_html_()
    assert db.table("t").limit(1)._repr_html_() is None
    assert "there is no table" in db.table("<b>")._repr_html_()


def test_a_missing_video_costs_its_pictures_alone(db, tmp_path):
    paths = [make_clip(tmp_path / f"{i}.mp4", 2, first=i).path for i in (5, 8)]
    db.ingest("t", paths)
    rows = db.sql("SELECT * FROM t ORDER BY video, time")
    paths[0].unlink()
    page = rows._repr_html_()
    assert [number_in(x) for x in pictures_in(page)] == [8, 9]
    assert page.count(f"cannot read {paths[0]}") == 1


def test_sounds_and_odd_values(db, tmp_path):
    db.ingest("t", make_film(tmp_path / "caf\udce9.mkv", np.zeros(RATE)))
    rows = db.sql(
        "SELECT audio(frame, 0.5), [frame], {'a': [1.5, NULL]}, timestamp, video, time FROM t LIMIT 1"
    )
    page = rows._repr_html_().encode()
    assert page.count(b"<audio") == 1 and page.count(b"<img") == 2 and b"{a: [1.5, NULL]}" in page


def test_a_window_with_no_end(counted, clip):
    page = counted.sql("SELECT ?", [viva.Window(str(clip), 4, float("inf"))])._repr_html_()
    assert "0:04.00 – inf s" in page and [number_in(x) for x in pictures_in(page)] == [100]
