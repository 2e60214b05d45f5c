"""Video behind HTTP and S3. What a server counts is the measure, and a local file the answer."""

import os
import shutil
import threading
import time
import zipfile

import pytest
from conftest import start_python
from footage import HEVC, LOOP, ffmpeg, make_awkward, make_clip, make_long, number_in
from servers import KEY, SECRET, gateway, use_tls
from soundtracks import add_captions, srt
from test_transcripts import POP_ON

import viva
from viva import col

# Five GOPs of the long video's 500.
SPARSE = "frame_number % 2000 BETWEEN 1000 AND 1019"
NUMBERS = "SELECT frame_number, number(frame) FROM t WHERE {}"


@pytest.fixture
def folder(tmp_path, long, clip):
    (served := tmp_path / "served").mkdir()
    (served / "long.mp4").symlink_to(long)
    shutil.copy(clip, served / "clip.mp4")
    return served


@pytest.fixture
def web(folder):
    with gateway(folder) as server:
        yield server


@pytest.fixture
def connect(tmp_path):
    """All connections share one video cache, unless they name another."""
    opened = []

    def connect(path=None, cache="cache", **options):
        opened.append(db := viva.connect(path, video_cache=tmp_path / cache, **options))
        db.register_function("number", number_in, returns=int)
        return db

    yield connect
    for db in opened:
        db.close()


@pytest.fixture(params=["http", "s3"])
def store(request):
    """A server, and the URL of its folder."""
    server = request.getfixturevalue("web" if request.param == "http" else "s3")
    return server, server.url if request.param == "http" else "s3://videos"


def check_numbers(db, where, count):
    result = db.sql(NUMBERS.format(where))
    assert len(result) == count
    assert all(number == frame % LOOP for frame, number in result)
    return result


def facts(db, source):
    """All that an ingest finds out."""
    db.ingest("t", source)
    return (
        db.videos("t").run().to_pandas().drop(columns="video").to_csv(),
        db.sql("SELECT frame_number, time, duration, transcript FROM t").rows(),
    )


def held(cache):
    return sum(file.stat().st_size for file in cache.glob("*/*/*"))


def test_a_hundredth_of_a_video_fetches_under_a_twentieth_and_then_nothing(
    connect, store, long, tmp_path
):
    server, url = store
    size = long.stat().st_size
    report = connect(tmp_path / "a.viva", "for ingest").ingest("t", f"{url}/long.mp4")
    assert report.added == [f"{url}/long.mp4"]
    assert 0 < report.stats.bytes_fetched <= server.bytes_sent < size / 20

    db = connect(tmp_path / "a.viva")
    server.reset()
    fetched = check_numbers(db, SPARSE, 100).stats.bytes_fetched
    assert size / 100 < fetched <= server.bytes_sent < size / 20
    db.drop_cache()
    server.reset()
    again = check_numbers(db, SPARSE, 100).stats
    assert (again.calls["number"], again.bytes_fetched) == (100, 0)
    assert server.requests == 1  # Whether it has changed.


def test_ranges_are_merged_and_fetched_side_by_side(connect, web):
    db = connect(threads=1)
    db.ingest("t", f"{web.url}/long.mp4")
    web.reset()
    check_numbers(db, "frame_number BETWEEN 3000 AND 3199", 200)
    assert web.requests <= 3  # For ten GOPs, less a block that the fingerprint took.

    # No request is answered until five are waiting.
    meeting = threading.Barrier(5, timeout=20)
    waiting = iter([None, *[meeting] * 5])
    web.on_request = lambda _: (barrier := next(waiting, None)) and barrier.wait()
    check_numbers(db, "frame_number % 1000 = 510 AND frame_number < 8000", 8)
    assert not meeting.broken


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("plain.mp4", "", ""),
        ("fast.mp4", "", "-movflags faststart"),
        ("cut.mov", "-ss 1.3", ""),
        ("subtitled.mp4", "-i {words}", "-map 0 -map 1 -c:s mov_text"),
    ],
)
def test_an_mp4_is_indexed_from_its_tables(connect, web, folder, long, name, before, after):
    (words := folder / "words.srt").write_text(srt([(1, 2, "one"), (60, 61.5, "two")]))
    ffmpeg(before.format(words=words), "-i", long, "-t 100 -c copy", after, folder / name)
    remote, local = connect(), connect()
    assert facts(remote, f"{web.url}/{name}") == facts(local, folder / name)
    assert web.bytes_sent < (folder / name).stat().st_size / 5
    query = "SELECT number(frame), audio(frame, 0.1) FROM t WHERE frame_number % 601 = 0"
    for ours, theirs in zip(remote.sql(query), local.sql(query), strict=True):
        assert ours[0] == theirs[0] and (ours[1] == theirs[1]).all()


def test_hevc_with_open_gops_is_indexed_from_its_tables(connect, web, folder):
    path = make_long(folder / "hevc.mp4", 20, HEVC)
    db = connect()
    assert facts(db, f"{web.url}/hevc.mp4") == facts(connect(), path)
    assert web.bytes_sent < path.stat().st_size / 5
    check_numbers(db, "frame_number % 1000 BETWEEN 498 AND 502", 20)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", ""), ("a.ts", ""), ("fragments.mp4", "-movflags frag_keyframe+empty_moov")],
)
def test_other_containers_are_fetched_once(connect, web, folder, long, name, options):
    ffmpeg("-i", long, "-t 64 -c copy", options, folder / name)
    db = connect()
    assert facts(db, f"{web.url}/{name}") == facts(connect(), folder / name)
    check_numbers(db, "frame_number % 400 = 333", 4)
    assert web.bytes_sent < 1.01 * (folder / name).stat().st_size
    assert web.requests < 150


def test_captions_in_the_frames_are_not_skimmed_over(connect, web, folder, long, tmp_path):
    ffmpeg("-i", long, "-t 48 -an -c copy", tmp_path / "plain.mp4")
    path = add_captions(tmp_path / "plain.mp4", folder / "cc.mp4", POP_ON)
    assert path.stat().st_size > 8 << 20
    found = facts(connect(), f"{web.url}/cc.mp4")
    assert found == facts(connect(), path)
    assert "GOOD EVENING" in {row[3] for row in found[1]}


@pytest.mark.parametrize("name", ["edit_list.mp4", "new_settings.mp4", "mid_gop.ts", "joined.ts"])
def test_awkward_files_give_the_same_frames(connect, web, folder, name):
    clip = make_awkward(name, folder, 0)
    (db := connect()).ingest("t", f"{web.url}/{name}")
    assert [n for _, n in db.sql(NUMBERS.format("frame_number % 7 = 3"))] == clip.numbers[3::7]


def test_a_remote_copy_that_is_fetched_whole_shares_a_local_files_results(connect, web, clip):
    (db := connect()).ingest("t", clip)
    check_numbers(db, "true", 120)
    assert db.ingest("t", f"{web.url}/clip.mp4").duplicates
    assert check_numbers(db, "true", 240).stats.calls == {}


def test_a_server_that_fails_one_request_in_five(connect, store):
    server, url = store
    server.failure_rate = 0.2
    (db := connect()).ingest("t", f"{url}/long.mp4")
    check_numbers(db, "frame_number % 500 = 250", 20)
    assert server.failures >= 3


def test_a_silent_server_is_asked_again(connect, web):
    (db := connect(timeout=1)).ingest("t", f"{web.url}/long.mp4")
    done, calls = threading.Event(), iter([False, True])
    web.on_request = lambda _: next(calls, False) and done.wait(60)
    web.reset()
    check_numbers(db, "frame_number = 5000", 1)
    assert web.requests >= 3 and web.at_once >= 1
    done.set()


@pytest.mark.parametrize("cache_bytes", [None, 0])
def test_a_server_without_ranges(connect, web, folder, long, cache_bytes):
    ffmpeg("-i", long, "-t 48 -c copy", folder / "a.mp4")
    web.serves_ranges = False
    (db := connect(video_cache_bytes=cache_bytes)).ingest("t", f"{web.url}/a.mp4")
    stats = check_numbers(db, "frame_number % 400 = 333", 3).stats
    assert (stats.bytes_fetched == 0) == (cache_bytes is None)


def test_an_object_that_changed_is_noticed(connect, store, folder, tmp_path):
    server, url = store

    def put(first):
        make_clip(folder / "changing.mp4", 20, first=first)
        if url.startswith("s3"):
            server.files.put(str(folder / "changing.mp4"), "videos/changing.mp4")

    put(0)
    (db := connect()).ingest("t", f"{url}/changing.mp4")
    assert db.sql("SELECT min(number(frame)) FROM t").rows() == [(0,)]
    put(0)  # The same content again.
    assert db.sql("SELECT min(number(frame)) FROM t").stats.calls == {}
    put(100)
    with pytest.raises(viva.MediaError, match="changing.mp4 has changed since it was ingested"):
        db.sql("SELECT min(number(frame)) FROM t")
    assert db.ingest("t", f"{url}/changing.mp4").added
    assert db.sql("SELECT min(number(frame)) FROM t").rows() == [(100,)]


def test_a_change_during_a_query_gives_no_frame_of_the_new_content(connect, web, folder, long):
    ffmpeg("-i", long, "-t 64 -c copy", path := folder / "a.mp4")
    (db := connect(video_cache_bytes=0)).ingest("t", f"{web.url}/a.mp4")
    calls = iter([False, True])
    web.on_request = lambda _: next(calls, False) and os.utime(path, (1, 1))
    with pytest.raises(viva.MediaError, match="a.mp4: it changed while it was being read"):
        db.sql(NUMBERS.format("frame_number = 777"))


def test_without_its_server_the_caches_still_answer(connect, folder):
    with gateway(folder) as server:
        (db := connect(timeout=0.1)).ingest("t", f"{server.url}/long.mp4")
        db.sql(f"PREFETCH t WHERE {SPARSE}")
    assert check_numbers(db, SPARSE, 100).stats.calls == {"number": 100}
    with pytest.raises(viva.MediaError, match=r"long.mp4: Could not connect.*after \d tries"):
        db.sql(NUMBERS.format("frame_number = 4321"))


def test_prefetch_in_sql_and_in_the_builder(connect, web, long, clip):
    (db := connect()).ingest("t", [f"{web.url}/long.mp4", clip])
    done = db.sql(f"PREFETCH t WHERE {SPARSE}")
    assert done.rows() == [(100,)] and done.stats.frames_decoded == 0
    assert 0 < done.stats.bytes_fetched < long.stat().st_size / 20
    assert db.table("t").where(col("time") > 399).prefetch().stats.bytes_fetched > 0
    assert check_numbers(db, f"{SPARSE} OR time > 399", 124).stats.bytes_fetched == 0

    db.create_table("plain", {"x": "BIGINT"})
    with pytest.raises(viva.QueryError, match="plain is an ordinary table"):
        db.sql("PREFETCH plain")
    with pytest.raises(viva.QueryError, match="PREFETCH is on one table"):
        db.table("t").limit(3).prefetch()


def test_prefetching_more_than_fits_warns(connect, web):
    (db := connect(video_cache_bytes=1 << 20)).ingest("t", f"{web.url}/long.mp4")
    with pytest.warns(viva.VivaWarning, match="cache holds only the last 1048576"):
        db.sql("PREFETCH t WHERE time < 20")


def test_an_exploratory_query_fetches_its_neighbours(connect, web, tmp_path):
    (db := connect()).ingest("t", f"{web.url}/long.mp4")
    before = held(tmp_path / "cache")
    first = db.sql("SELECT frame FROM t WHERE time >= 200 AND number(frame) = 3 LIMIT 1")
    assert first.stats.bytes_fetched < 2 << 20
    deadline = time.monotonic() + 30
    while held(tmp_path / "cache") < before + (2 << 20) and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(0.3)
    assert check_numbers(db, "time >= 196 AND time < 204", 200).stats.bytes_fetched == 0


def test_processes_share_the_cache_and_keep_to_its_limit(connect, web, tmp_path):
    code = """if True:
        import os, sys, viva
        os.environ["TQDM_DISABLE"] = "1"
        db = viva.connect(video_cache=sys.argv[1], video_cache_bytes=4 << 20)
        db.ingest("t", sys.argv[2])
        db.register_function("one", lambda frame: 1, returns=int)
        print(db.sql(f"SELECT sum(one(frame)) FROM t WHERE frame_number // 1000 = {sys.argv[3]}").rows())"""
    (cache := tmp_path / "cache").mkdir()
    (own := cache / "notes" / "mine").parent.mkdir()
    own.write_text("It is older than any block.")
    others = [start_python(code, cache, f"{web.url}/long.mp4", part) for part in (1, 2)]
    assert [other.communicate() for other in others] == [("[(1000,)]\n", "")] * 2
    assert 2 << 20 < held(cache) <= 4 << 20 and own.exists()

    shutil.rmtree(cache)
    assert start_python(code, cache, f"{web.url}/clip.mp4", 0).communicate()[1] == ""
    assert connect().ingest("t", f"{web.url}/clip.mp4").stats.bytes_fetched == 0


def test_a_damaged_block_is_fetched_again(connect, web, tmp_path):
    (db := connect()).ingest("t", f"{web.url}/clip.mp4")
    for block in (tmp_path / "cache").glob("*/*/*"):
        block.write_bytes(b"\1" * block.stat().st_size)
    assert check_numbers(db, "true", 120).stats.bytes_fetched > 0


def test_globs_folders_and_sidecars(connect, s3, clip, tmp_path):
    names = ["news/a b.mp4", "news/2024/ü.mp4", "news/.hidden.mp4"]
    s3.files.put([str(clip)] * 3, [f"videos/{name}" for name in names])
    s3.files.pipe("videos/news/a b.en.SRT", srt([(0, 1, "beside")]).encode())
    db = connect()
    for table, source, found in [
        ("a", "news/*.mp4", names[:1]),
        ("b", "news", names[1::-1]),
        ("c", "news/", names[1::-1]),
        ("d", "n*/**/ü.mp4", names[1:2]),
    ]:
        db.ingest(table, f"s3://videos/{source}")
        assert db.sql(f"SELECT video FROM videos({table})").rows() == [
            (f"s3://videos/{name}",) for name in found
        ]
    assert db.sql("SELECT transcript FROM a LIMIT 1").rows() == [("beside",)]
    with pytest.raises(viva.MediaError, match=r"s3://videos/x\*: it matches no file"):
        db.ingest("t", "s3://videos/x*")

    s3.files.mv("videos/news/2024/ü.mp4", "videos/news/moved.mp4")
    assert db.ingest("d", "s3://videos/news/moved.mp4").moved


def test_other_urls(connect, web, folder, clip, tmp_path):
    (folder / "clip.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nbeside\n")
    with zipfile.ZipFile(archive := tmp_path / "all.zip", "w") as file:
        file.write(clip, "inner/a.mp4")
    db = connect()
    db.ingest("t", [f"{web.url}/cl*.mp4", f"zip://inner/*.mp4::file://{archive}"])
    assert db.sql("SELECT video, transcript, number(frame) FROM t WHERE time = 0.4").rows() == [
        (f"{web.url}/clip.mp4", "beside", 10),
        (f"zip://inner/a.mp4::file://{archive}", None, 10),
    ]


def test_bad_sources_name_the_cause(connect, web, folder, s3):
    (folder / "empty.mp4").touch()
    (folder / "list.m3u8").write_text(f"#EXTM3U\n#EXTINF:5,\n{web.url}/clip.mp4\n")
    db = connect()
    for source, cause in [
        (f"{web.url}/gone.mp4", "HTTP 404"),
        (f"{web.url}/empty.mp4", "the file is empty"),
        (f"{web.url}/list.m3u8", "not a video"),
        ("http://", "URL"),
        ("s3://videos/gone.mp4", "no such file"),
        ("nothing://a.mp4", "Protocol not known"),
    ]:
        with pytest.raises(viva.MediaError, match=cause):
            db.ingest("t", source)
    for options in ({"video_cache_bytes": -1}, {"timeout": 0}):
        with pytest.raises(viva.QueryError):
            viva.connect(**options)


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("http://user:hunter2@{}/clip.mp4", "http://{}/clip.mp4"),
        ("http://{}/clip.mp4?id=7&X-Amz-Signature=hunter2", "http://{}/clip.mp4"),
        ("http://{}/clip.mp4?sv=2024&sig=hunter2&sp=r", "http://{}/clip.mp4"),
    ],
)
def test_credentials_in_a_url_are_used_and_not_kept(connect, web, tmp_path, url, stored):
    url, stored = (text.format(web.url.removeprefix("http://")) for text in (url, stored))
    web.admits = lambda request: "hunter2" in request.path or "Authorization" in request.headers
    db = connect(path := tmp_path / "a.viva", video_cache_bytes=0)
    with pytest.warns(viva.VivaWarning, match="404") as caught:
        report = db.ingest("t", [url, url.replace("clip", "gone")])
    assert report.added == [stored]
    check_numbers(db, "frame_number < 10", 10)
    db.close()

    db = connect(path, video_cache_bytes=0)
    with pytest.raises(viva.MediaError, match="403.*ingest it again") as refused:
        db.sql(NUMBERS.format("true"))
    assert db.ingest("t", url).unchanged
    check_numbers(db, "true", 120)
    assert "hunter2" not in f"{report.failed} {caught[0].message} {refused.value}"
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("a.viva*"))


def test_s3s_credentials_are_not_kept(connect, s3, tmp_path):
    signed = s3.files.url("videos/clip.mp4")
    (db := connect(tmp_path / "a.viva")).ingest("t", [signed, "s3://videos/clip.mp4"])
    check_numbers(db, "true", 240)
    db.close()
    assert KEY in signed
    for secret in (KEY, SECRET, "Signature"):
        assert secret.encode() not in (tmp_path / "a.viva").read_bytes()
    with pytest.raises(viva.MediaError, match="403"):
        connect().ingest("t", signed.partition("?")[0])


def test_https_is_verified_and_takes_netrc(connect, web, tmp_path, monkeypatch):
    certificate = use_tls(web, tmp_path)
    web.admits = lambda request: "Authorization" in request.headers
    url = f"{web.url}/clip.mp4"
    with pytest.raises(viva.MediaError, match="certificate"):
        connect().ingest("t", url)
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login a password b\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HOME", str(tmp_path))
    (db := connect()).ingest("t", url)
    check_numbers(db, "true", 120)


def test_a_stop_does_not_wait_for_the_server(connect, store):
    server, url = store
    (db := connect()).ingest("t", f"{url}/long.mp4")
    done = threading.Event()
    server.on_request = lambda _: done.wait(60)

    def interrupt(progress):
        if server.at_once:
            raise KeyboardInterrupt

    try:
        with pytest.raises(KeyboardInterrupt):
            db.sql(NUMBERS.format(SPARSE), on_progress=interrupt)
        db.close()
        assert server.at_once > 0
    finally:
        server.on_request = lambda _: None
        done.set()


def test_a_result_shows_and_exports_remote_footage_after_the_database(connect, web, long, tmp_path):
    (db := connect()).ingest("t", f"{web.url}/long.mp4")
    frames = db.sql("SELECT frame FROM t WHERE frame_number IN (1234, 8765)")
    windows = db.sql("SELECT time_window FROM t WHERE time >= 100 AND time < 101")
    (clip,) = windows.to_clips(tmp_path / "clips")
    db.close()
    assert [number_in(frame) for (frame,) in frames] == [1234 % LOOP, 8765 % LOOP]
    (db := connect()).ingest("t", clip)
    assert [n for _, n in db.sql(NUMBERS.format("true"))] == list(range(100, 125))
    assert web.bytes_sent < long.stat().st_size / 10
