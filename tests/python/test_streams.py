"""Recording real senders, and keeping and erasing what was recorded."""

import functools
import http.server
import os
import shutil
import socket
import threading
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from conftest import RESNET, start_python
from footage import H264, HEVC, ffmpeg, make_clip, number_in
from senders import GOP, Feed, rows_of, sending, to_rtsp, wait_until

import viva
from viva import call, col

EVENTS = "SELECT time_window, count(*) FROM door WHERE number(frame) % 50 < 30"


@pytest.fixture
def db(tmp_path):
    with viva.connect(tmp_path / "a.viva") as database:
        database.register_function("number", number_in, returns=int)
        yield database


def numbers_in(db, table="door"):
    return [n for (n,) in db.sql(f"SELECT number(frame) FROM {table}")]


def file_of(db):
    [(path,)] = db.sql("SELECT video FROM videos(door)")
    return Path(path)


@pytest.mark.parametrize("codec", [H264, HEVC + ":open-gop=0", "-c:v mpeg2video -q:v 2 -bf 0"])
def test_a_recording_has_the_senders_very_pixels(db, tmp_path, codec):
    clip = make_clip(tmp_path / "sent.ts", 100, codec=codec)
    Feed(db, "door", clip.path, metadata={"camera": "front"}).finish()
    db.ingest("sent", clip.path)
    query = "SELECT frame_number, time, duration, frame FROM {}"
    for ours, theirs in zip(*(db.sql(query.format(t)) for t in ("door", "sent")), strict=True):
        assert ours[:3] == theirs[:3] and np.array_equal(ours[3], theirs[3])
    assert db.sql("SELECT camera, frames, bytes FROM videos(door)").rows() == [
        ("front", 100, file_of(db).stat().st_size)
    ]
    decoded = [
        ffmpeg("-i", x, "-fps_mode passthrough -f rawvideo -") for x in (file_of(db), clip.path)
    ]
    assert decoded[0] == decoded[1]


def test_a_growing_recording_can_be_queried_and_nothing_is_computed_twice(db, tape):
    feed = Feed(db, "door", tape, fps=5)
    assert numbers_in(db) == []
    feed.send(5)
    versions = len(db.show_versions())
    assert numbers_in(db) == list(range(0, 60, 5))
    feed.finish()
    later = db.sql("SELECT number(frame) FROM door")
    assert (later.stats.calls, later.stats.cached) == ({"number": 36}, {"number": 12})
    assert len(db.show_versions()) == versions
    assert db.ingest("door", file_of(db)).unchanged == [str(file_of(db))]
    assert numbers_in(db) == list(range(0, 240, 5))


def test_a_long_stream_is_several_videos_that_adjoin(db, tape):
    Feed(db, "door", tape, seconds_a_video=3).finish()
    videos = db.sql("SELECT frames, timestamp, duration FROM videos(door)").rows()
    assert [frames for frames, *_ in videos] == [84, 84, 72]
    assert videos[1][1] >= videos[0][1] + timedelta(seconds=videos[0][2])
    assert numbers_in(db) == list(range(240))


def test_sound_is_recorded_and_what_is_yet_to_come_is_not_cached_as_silence(db, tape, tmp_path):
    ffmpeg("-i", tape, "-f lavfi -i sine=d=9.6 -c:v copy -c:a aac", film := tmp_path / "film.ts")

    @db.function
    def sounding(audio) -> float:
        return float(np.mean(np.abs(audio).reshape(-1, 160).max(axis=1) > 0.05))

    feed = Feed(db, "door", film)
    feed.send(4)
    query = "SELECT sounding(audio(frame, 2)) FROM door WHERE frame_number = 47"
    [(early,)] = db.sql(query)
    feed.finish()
    assert early < 0.7 and db.sql(query)[0][0] > 0.95


@pytest.mark.slow
def test_over_rtsp_a_subscription_equals_the_query_and_the_stream_reconnects(db, rtsp, clip):
    url = f"{rtsp}/door"
    stream = db.create_stream("door", url, timeout=5)
    updates = []
    subscription = db.subscribe(EVENTS, updates.append)
    wait_until(lambda: stream.problem)
    for _ in range(2):
        goal = stream.frames + 100
        with sending(clip, to_rtsp(url), loops=-1):
            wait_until(lambda goal=goal: stream.frames >= goal)
        wait_until(lambda: not stream.is_connected)
    stream.stop()
    subscription.wait()
    recorded = db.sql(EVENTS)
    assert rows_of(updates) == recorded.rows() and len(recorded) >= 4 and not recorded.stats.calls
    assert len(db.sql("SELECT * FROM videos(door)")) >= 2 and len(updates) >= 3
    whole = [row for row in recorded if row[1] == 30]
    assert whole and all(w.end - w.start == pytest.approx(1.2, abs=0.01) for w, _ in whole)


def test_a_real_model_follows_real_footage_over_rtsp(db, rtsp, bikes):
    db.create_model("scene", f"hf://{RESNET}")
    stream = db.create_stream("street", url := f"{rtsp}/street", fps=2)
    query = "SELECT time_window, scene(frame)[1].label FROM street"
    updates = []
    subscription = db.subscribe(query, updates.append, from_start=True)
    with sending(bikes, to_rtsp(url), loops=-1):
        wait_until(lambda: stream.frames >= 200)
        stream.stop()
    subscription.wait()
    db.drop_cache()
    recorded = db.sql(query)
    assert rows_of(updates) == recorded.rows() and len({label for _, label in recorded}) >= 2
    assert subscription.stats.calls == recorded.stats.calls and recorded.stats.calls["scene"] >= 10


def test_udp(db, tape):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"udp://127.0.0.1:{probe.getsockname()[1]}"
    with (
        db.create_stream("door", url) as stream,
        sending(tape, f"-f mpegts {url}?localaddr=127.0.0.1&pkt_size=1316"),
    ):
        wait_until(lambda: stream.frames >= 3 * GOP)
    found = numbers_in(db)[: 3 * GOP]
    assert found == list(range(found[0], found[0] + 3 * GOP))


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield folder, f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_hls_ends_with_its_playlist_and_keeps_its_password(db, tape, site, tmp_path):
    folder, host = site
    ffmpeg("-i", tape, f"-c copy -f hls -hls_time 2 -hls_list_size 0 {folder}/live.m3u8")
    db.create_stream("door", f"http://user:hunter2@{host}/live.m3u8").wait()
    assert numbers_in(db) == list(range(240))
    lost = db.create_stream("lost", f"http://user:hunter2@{host}/lost.m3u8")
    wait_until(lambda: lost.problem)
    assert "404" in lost.problem and "hunter2" not in lost.problem and lost.is_running
    db.close()
    assert b"hunter2" not in (tmp_path / "a.viva").read_bytes() and not lost.is_running


def test_a_playlist_cannot_lead_to_a_file(db, tape, site):
    folder, host = site
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:10", "#EXTINF:10,", f"file:{tape}", "#EXT-X-ENDLIST"]
    (folder / "sly.m3u8").write_text("\n".join(lines))
    stream = db.create_stream("door", f"http://{host}/sly.m3u8")
    wait_until(lambda: stream.problem)
    assert stream.frames == 0


def test_a_named_pipe_takes_one_sender_after_another(db, tape, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    stream = db.create_stream("door", pipe)
    for times in (1, 2):
        pipe.write_bytes(tape.read_bytes())
        wait_until(lambda times=times: stream.frames == 240 * times)
    assert numbers_in(db) == 2 * list(range(240))


def test_a_folder_gives_each_file_once_it_is_whole(db, clip, tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "junk.mp4").write_text("no video")
    stream = db.create_stream("door", folder, fps=5)
    subscription = db.subscribe("SELECT number(frame), timestamp FROM door")
    shutil.copy(clip, folder / "one.mp4")
    update = subscription.next(60)
    assert [n for n, _ in update] == list(range(0, 120, 5)) and update[0][1] is not None
    stream.stop()
    assert list(subscription) == [] and stream.frames == 120
    db.set_retention("door", 0.001)
    db.table("door").purge()
    assert (folder / "one.mp4").exists()


def test_what_cannot_be_recorded_is_named(db, clip, tmp_path):
    for source, cause in [
        (clip, "is a file, which ingest takes"),
        ("file:///etc/passwd", "no live source"),
        ("concat:a|b", "no live source"),
        ("pipe:x", "no live source"),
    ]:
        with pytest.raises(viva.MediaError, match=cause):
            db.create_stream("door", source)
    for options in ({"fps": -1}, {"timeout": 0}, {"seconds_a_video": 1e9}, {"worker": "w"}):
        with pytest.raises(viva.QueryError):
            db.create_stream("door", tmp_path, **options)
    assert db.show_tables().rows() == []
    make_clip(webm := tmp_path / "a.webm", codec="-c:v libvpx")
    (junk := tmp_path / "junk").write_bytes(bytes(5000))
    for path, cause in [(webm, "vp8, and only H.264"), (junk, "cannot record pipe")]:
        with path.open("rb") as file, pytest.raises(viva.MediaError, match=cause):
            db.create_stream("../door", f"pipe:{file.fileno()}").wait()


def test_a_killed_recorder_loses_only_its_last_gop(tape, tmp_path):
    code = """
import sys, pathlib, viva, senders
db = viva.connect(sys.argv[1])
senders.Feed(db, "../door", pathlib.Path(sys.argv[2])).send(4)
print(flush=True)
sys.stdin.read()
"""
    with start_python(code, tmp_path / "a.viva", tape) as recorder:
        assert recorder.stdout.readline(), recorder.stderr.read()
        recorder.kill()
    (moved := tmp_path / "moved").mkdir()
    for part in tmp_path.glob("a.viva*"):
        part.rename(moved / part.name)
    with viva.connect(moved / "a.viva") as db:
        db.register_function("number", number_in, returns=int)
        assert numbers_in(db, '"../door"') == list(range(4 * GOP))


def test_retention_erases_all_but_what_its_condition_holds(db, tape):
    Feed(db, "door", tape).finish()
    db.sql("ALTER TABLE door ADD n AS number(frame)")
    db.sql("UPDATE door SET recorded_at = now() - INTERVAL 8 DAY")
    before = file_of(db).read_bytes()
    assert not any(n for _, n in db.sql("ALTER TABLE door SET RETENTION 9 DAYS"))
    erased = dict(db.sql("ALTER TABLE door SET RETENTION 7 DAYS EXCEPT WHERE n IN (30, 40, 200)"))
    kept = [*range(24, 48), *range(192, 204)]
    assert db.sql("SELECT frame_number, n FROM door").rows() == [(n, n) for n in kept]
    assert [number_in(frame) for (frame,) in db.sql("SELECT frame FROM door")] == kept
    windows = [(w.start, w.end) for (w,) in db.sql("SELECT time_window FROM door")]
    assert windows == [pytest.approx((0.96, 1.92)), pytest.approx((7.68, 8.16))]
    assert erased["cached results"] == 240 - len(kept)
    after = file_of(db).read_bytes()
    assert after.count(0) >= erased["bytes of recordings"] > 0.8 * len(before)
    assert db.show_retention().rows() == [("door", 7 * 86400, "(n IN (30, 40, 200))")]
    with pytest.raises(viva.QueryError, match="retention reads it"):
        db.drop_column("door", "n")

    path = file_of(db)
    assert dict(db.set_retention("door", timedelta(days=7)))["videos"] == 1
    assert not path.exists() and numbers_in(db) == []
    assert len(db.sql("SELECT 1 FROM door AT (VERSION => 3)")) == 0


def test_retention_erases_nothing_while_its_condition_fails_or_a_clone_needs_it(db, tape):
    Feed(db, "door", tape).finish()
    db.sql("UPDATE door SET recorded_at = now() - INTERVAL 8 DAY")
    db.register_function("broken", lambda frame: 1 / 0, returns=bool, on_error="null")
    with pytest.raises(viva.FunctionError, match="not yet applied.*broken"):
        db.set_retention("door", 60, except_where=call("broken", col("frame")))
    db.table("door").clone("evidence")
    db.set_retention("door", 60)
    assert numbers_in(db) == numbers_in(db, "evidence") == list(range(240))


def test_retention_goes_on_in_the_background(db, tape):
    feed = Feed(db, "door", tape)
    db.set_retention("door", 0.2)
    feed.send(3)
    wait_until(lambda: len(db.sql("SELECT 1 FROM door")) == GOP)
    assert numbers_in(db) == list(range(2 * GOP, 3 * GOP))


def test_purge_takes_whole_gops_out_of_a_recording_that_goes_on(db, tape):
    feed = Feed(db, "door", tape)
    feed.send(3)
    db.sql("PURGE FROM door WHERE frame_number = 13")
    feed.send(1)
    assert numbers_in(db) == [*range(12), *range(24, 48)]
    path = file_of(db)
    db.sql("PURGE FROM door")
    assert not path.exists()
    feed.send(1)
    time.sleep(0.5)  # For the recorder to hear of it.
    feed.finish()
    rest = numbers_in(db)
    assert len(rest) > 100 and rest == list(range(240 - len(rest), 240))


def test_a_recording_gives_clips(db, tape, tmp_path):
    feed = Feed(db, "door", tape)
    feed.send(5)
    [path] = db.sql("SELECT time_window FROM door WHERE number(frame) BETWEEN 10 AND 39").to_clips(
        tmp_path / "out"
    )
    db.ingest("cut", path)
    assert numbers_in(db, "cut") == list(range(10, 40))
