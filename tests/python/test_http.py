"""Servers that behave as HTTP allows, and URLs that hold secrets."""

import gzip
import hashlib
import itertools
import json
import shutil
import time
import urllib.request
import warnings

import pytest
from disk import bytes_under
from footage import ffmpeg, make_clip, number_in
from senders import wait_until
from servers import gateway, use_tls
from soundtracks import srt

import viva

SECRET = "hunter2secret"


@pytest.fixture
def folder(tmp_path, clip):
    (served := tmp_path / "served").mkdir()
    shutil.copy(clip, served / "clip.mp4")
    return served


@pytest.fixture
def web(folder):
    with gateway(folder) as server:
        yield server


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / "own").mkdir()
    return folder


@pytest.fixture
def db(own):
    with viva.connect(own / "a.viva", video_cache=own / "cache") as database:
        database.register_function("number", number_in, returns=int)
        yield database


def check_clip(db):
    assert db.sql("SELECT number(frame) FROM t").rows() == [(n,) for n in range(120)]


def refusal(status, **headers):
    return status, {"Content-Length": 0} | {k.replace("_", "-"): v for k, v in headers.items()}, b""


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_is_not_asked_again_before_its_retry_after(db, web, status):
    free_at, early = [], []

    def rewrite(request, answer):
        if not free_at:
            free_at.append(time.monotonic() + 2)
            return refusal(status, Retry_After=2)
        early.append(time.monotonic() < free_at[0] and "clip.mp4" in request.path)
        return answer

    web.rewrite = rewrite
    db.ingest("t", f"{web.url}/clip.mp4", subtitle_encoding="utf-8")
    check_clip(db)
    assert early and not any(early)


def test_a_server_that_asks_for_an_hour_is_left_alone(db, web):
    web.rewrite = lambda request, answer: refusal(429, Retry_After=3600)
    with pytest.raises(viva.MediaError, match="left alone for 59 minutes"):
        db.ingest("t", f"{web.url}/clip.mp4")
    assert web.requests == 1


def test_an_etag_that_is_weak_at_times_is_the_same_etag(db, web):
    prefixes = itertools.cycle(["W/", ""])

    def rewrite(request, answer):
        status, headers, body = answer
        return status, headers | {"ETag": next(prefixes) + headers.get("ETag", '""')}, body

    web.rewrite = rewrite
    db.ingest("t", f"{web.url}/clip.mp4")
    check_clip(db)


def test_digest_authentication_never_shows_the_password(db, web):
    seen = []

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def rewrite(request, answer):
        scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
        seen.append(scheme)
        given = urllib.request.parse_keqv_list(urllib.request.parse_http_list(rest))
        right = md5(md5("me", "cam", SECRET), "n1", md5(request.command, request.path))
        if given.get("response") == right:
            return answer
        return refusal(401, WWW_Authenticate='Digest realm="cam", nonce="n1"')

    web.rewrite = rewrite
    db.ingest("t", web.url.replace("//", f"//me:{SECRET}@") + "/clip.mp4")
    check_clip(db)
    assert set(seen) == {"", "Digest"}


@pytest.mark.parametrize("name", ["clip.srt", "clip.mp4"])
def test_a_file_that_comes_compressed(db, web, folder, name):
    (folder / "clip.srt").write_text(srt([(0, 1, "beside")]))

    def rewrite(request, answer):
        if not request.path.endswith(name):
            return answer
        body = gzip.compress((folder / name).read_bytes())
        return 200, {"Content-Length": len(body), "Content-Encoding": "gzip"}, body

    web.rewrite = rewrite
    db.ingest("t", f"{web.url}/clip.mp4")
    assert db.sql("SELECT transcript FROM t LIMIT 1").rows() == [("beside",)]
    check_clip(db)


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize(("status", "left"), [(503, "beside"), (403, "beside"), (404, None)])
def test_subtitles_go_only_if_their_server_says_that_they_are_gone(web, folder, own, status, left):
    (folder / "clip.srt").write_text(srt([(0, 1, "beside")]))
    with viva.connect(video_cache=own, timeout=0.3) as db:
        db.ingest("t", f"{web.url}/clip.mp4")
        web.rewrite = lambda request, answer: refusal(status) if ".srt" in request.path else answer
        db.ingest("t", f"{web.url}/clip.mp4")
        assert db.sql("SELECT transcript FROM t LIMIT 1").rows() == [(left,)]


def test_urls_that_differ_only_in_their_query_are_two_videos(db, web, folder):
    for name, first in (("x", 0), ("y", 500)):
        make_clip(folder / f"{name}.mp4", 12, first=first)

    def route(request):
        request.path = f"/{request.path[-1]}.mp4" if "?" in request.path else "/nothing"

    web.on_request = route
    urls = [f"{web.url}/get?token=x", f"{web.url}/get?token=y"]
    assert db.ingest("t", urls).added == [f"{web.url}/get", f"{web.url}/get#2"]
    assert len(db.ingest("t", urls[::-1]).unchanged) == 2
    firsts = db.sql("SELECT min(number(frame)) FROM t GROUP BY video ORDER BY video")
    assert firsts.rows() == [(0,), (500,)]


def test_a_url_that_is_signed_anew_is_the_same_video(db, web):
    db.ingest("t", f"{web.url}/clip.mp4?signature=monday")
    check_clip(db)
    web.admits = lambda request: "tuesday" in request.path
    assert db.ingest("t", f"{web.url}/clip.mp4?signature=tuesday").unchanged
    assert not db.sql("SELECT number(frame) FROM t").stats.calls
    check_clip(db)


@pytest.mark.parametrize(
    "url",
    [
        "http://{host}/{name}?anything={secret}",
        "http://{host}/{name}?{secret}",
        "http://{host}/{name}#{secret}",
        "http://{secret}@{host}/{name}",
        "http://me:{secret}@{host}/{name}?a=1",
    ],
)
def test_no_secret_is_stored_or_shown(db, web, own, url, capfd):
    good, bad = (
        url.format(host=web.url.removeprefix("http://"), name=name, secret=SECRET)
        for name in ("clip.mp4", "gone.mp4")
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = db.ingest("t", [good, bad], metadata=lambda source: {"origin": source})
    result = db.sql("SELECT time_window, video FROM t WHERE number(frame) < 5")
    stream = db.create_stream("live", bad)
    wait_until(lambda: stream.problem)
    stream.stop()
    shown = [
        vars(report),
        [x.message for x in caught],
        stream.problem,
        result,
        result._repr_html_(),
    ]
    shown += [json.loads(result.receipt), db.sql("EXPLAIN SELECT * FROM t").rows()]
    assert len(report.added) == len(report.failed) == 1
    assert SECRET not in repr([*shown, capfd.readouterr()])
    assert SECRET.encode() not in bytes_under(own)


@pytest.mark.parametrize("scheme", ["nothing", "ftp", "rtsp", "rtmp", "srt", "udp"])
@pytest.mark.parametrize("form", ["{}://me:{}@127.0.0.1:9/a.mp4", "{}://127.0.0.1:9/a.mp4?k={}"])
def test_no_error_shows_the_secret_of_any_scheme(own, scheme, form, capfd):
    url = form.format(scheme, SECRET)
    with viva.connect(own / "a.viva", timeout=0.1) as db:
        uses = [
            lambda: db.ingest("t", url),
            lambda: db.create_stream("t", url, timeout=0.1).stop(),
            lambda: db.create_model("m", url),
            lambda: db.import_table("o", url),
            lambda: db.enroll_face("Someone", url),
            lambda: db.backup(url),
            lambda: db.verify(url),
            lambda: viva.connect(url),
        ]
        for use in uses:
            try:
                use()
            except (viva.Error, OSError) as error:
                assert SECRET not in str(error)
    assert SECRET not in repr(capfd.readouterr()) and SECRET.encode() not in bytes_under(own)


@pytest.mark.parametrize(
    ("subject", "is_trusted", "frames"),
    [("IP:127.0.0.1", True, 240), ("IP:127.0.0.1", False, 0), ("DNS:other.test", True, 0)],
)
@pytest.mark.parametrize("part", ["playlist", "segments"])
def test_a_live_source_needs_a_valid_certificate(
    db, web, folder, tape, tmp_path, monkeypatch, part, subject, is_trusted, frames
):
    with gateway(folder) as secure:
        certificate = use_tls(secure, tmp_path, subject)
        if is_trusted:
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        ffmpeg(
            "-i",
            tape,
            f"-c copy -f hls -hls_list_size 0 -hls_base_url {secure.url}/ {folder}/a.m3u8",
        )
        stream = db.create_stream("door", f"{secure.url if part == 'playlist' else web.url}/a.m3u8")
        wait_until(lambda: stream.problem or not stream.is_running)
        assert stream.frames == frames and bool(secure.requests) == bool(frames)
        stream.stop()
