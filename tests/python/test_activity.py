"""The proxy that the planner computes by itself, from thumbnails."""

import re
import time

import numpy as np
import pytest
from fixed_camera import RATE, film, visits
from footage import ffmpeg
from scripted import numbers_in, script
from senders import GOP, Feed
from servers import dask_cluster, gateway
from test_word_proxies import package  # noqa: F401

import viva

SECONDS = 800
LOOKS = SECONDS // 2
BRIEF = visits(SECONDS, [(131, 143), (377, 386), (615, 629)])
RECALL = "SELECT frame_number FROM t WHERE seen WITH RECALL 0.9, SEED 1"
SHARE = "SELECT avg(seen::INT) FROM t WITH BUDGET 500 CALLS, SEED 1"


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    return film(tmp_path_factory.mktemp("yard") / "yard.mp4", BRIEF)


def watch(db, source, present=BRIEF, cost=0.1, **options):
    db.ingest("t", source, **options)
    script(db, "seen", present.tolist(), cost)


def thumbnails(db):
    return sum(row[3] for row in db.sql("SHOW CACHE") if row[0] == "thumbnail")


def plan_of(db, statement):
    return "\n".join(row[0] for row in db.sql(statement))


def explained(db, proxy="activity", query=SHARE):
    """The percentage of the variance that the proxy explains on a random sample."""
    plan = plan_of(db, f"EXPLAIN ANALYZE {query}")
    return int(re.search(rf"proxy {proxy}: explains (\d+)%", plan)[1])


def test_a_cold_search_decodes_only_keyframes_to_find_where_to_look(db, yard):
    watch(db, yard)
    result = db.sql("SELECT frame_number FROM t WHERE seen WITH BUDGET 200 CALLS, SEED 1")
    # Drawn at random, a twentieth of the calls would be hits.
    assert len(result) >= 0.9 * BRIEF.sum() and BRIEF[numbers_in(result)].all()
    assert result.stats.calls == {"seen": 200}
    assert thumbnails(db) == LOOKS
    assert LOOKS < result.stats.frames_decoded < LOOKS + 200 * 2 * RATE


def test_other_questions_and_rates_find_the_thumbnails_cached(tmp_path, yard):
    with viva.connect(tmp_path / "a.viva") as db:
        watch(db, yard)
        db.sql(SHARE)
        [size] = [row[5] for row in db.sql("SHOW CACHE") if row[0] == "thumbnail"]
        assert size < 1000 * LOOKS
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("slow", yard, fps=0.5)  # Its rows are keyframes, so each call decodes one frame.
        script(db, "other", BRIEF.tolist(), 2, table="slow")
        result = db.sql("SELECT time FROM slow WHERE other WITH BUDGET 50 CALLS")
        assert len(result) == BRIEF[:: 2 * RATE].sum()
        assert result.stats.frames_decoded == 50


@pytest.mark.slow
@pytest.mark.parametrize(
    "spans",
    [
        pytest.param([(131, 143), (280, 300), (377, 386), (615, 629)], id="as a lamp switches"),
        pytest.param([(100, 235), (500, 510)], id="standing still"),
        pytest.param([(a, a + 20) for a in range(11, 780, 50)], id="busy"),
    ],
)
def test_it_sees_visitors_and_not_the_light_the_clock_or_a_shake(db, tmp_path, spans):
    present = visits(SECONDS, spans)
    watch(db, film(tmp_path / "a.mp4", present), present)
    assert explained(db) >= 80


@pytest.mark.parametrize(
    "gop", [1, 10 * RATE, pytest.param(SECONDS * RATE, marks=pytest.mark.slow)]
)
def test_it_looks_every_two_seconds_wherever_the_keyframes_are(db, tmp_path, yard, gop):
    path = tmp_path / "a.mp4"
    ffmpeg("-i", yard, f"-threads 1 -c:v libx264 -preset ultrafast -g {gop} -sc_threshold 0", path)
    watch(db, path, cost=0.5)
    found = numbers_in(db.sql("SELECT frame_number FROM t WHERE seen WITH BUDGET 50 CALLS, SEED 1"))
    assert len(found) >= 35 and LOOKS <= thumbnails(db) <= LOOKS + 1


@pytest.mark.slow
def test_files_of_a_minute_share_a_background_with_those_of_their_camera(db, tmp_path):
    present = visits(420, [(110, 245)])
    for camera, scene in enumerate([1, 8]):
        whole = film(tmp_path / f"{camera}.mp4", present, scene=scene)
        (tmp_path / "minutes").mkdir(exist_ok=True)
        pattern = tmp_path / "minutes" / f"%d-{camera}.mp4"
        ffmpeg("-i", whole, "-c copy -f segment -segment_time 60 -reset_timestamps 1", pattern)
    db.ingest("t", tmp_path / "minutes")

    def seen(frame: np.ndarray, video: str, number: int) -> bool:
        return bool(present[int(video[-7]) * 60 * RATE + number])

    db.register_function("seen", seen, cost=0.1)
    db.sql("ALTER TABLE t ADD seen AS seen(frame, video, frame_number)")
    assert explained(db) >= 80


@pytest.mark.slow
def test_where_the_camera_pans_thumbnails_and_embeddings_are_fitted(db, tmp_path, package):  # noqa: F811
    present = visits(400, [(a, a + 12) for a in range(11, 380, 50)])
    watch(db, film(tmp_path / "a.mp4", present, pans=True), present, cost=0.25)
    db.create_model("colours", package)
    assert explained(db, "thumbnails") >= 50
    estimate = "SELECT avg(seen::INT) FROM t WITH ERROR 0.03, SEED 1"
    assert "embeddings" not in plan_of(db, f"EXPLAIN {estimate}")  # Their cost is not known yet.
    db.sql("SELECT colours(frame) FROM t WHERE frame_number < 64")
    db.sql("DROP CACHE FOR seen")
    assert explained(db, "embeddings of some frames", estimate) >= 30
    [embedded] = [row[3] for row in db.sql("SHOW CACHE") if row[0] == "colours"]
    assert 64 < embedded <= 64 + 200


def test_a_misleading_proxy_costs_no_guarantee(db, yard):
    unseen = visits(SECONDS, [(40, 70), (200, 230), (500, 540)])
    watch(db, yard, unseen)
    found = numbers_in(db.sql(RECALL))
    assert thumbnails(db) == LOOKS
    assert unseen[found].all() and len(found) >= 0.9 * unseen.sum()


@pytest.mark.parametrize(
    ("query", "cost"),
    [
        (RECALL, 0.001),
        (RECALL, None),
        ("SELECT time FROM t WHERE time < 40 AND seen WITH RECALL 0.9", 2),
        ("SELECT time FROM t WHERE NOT seen LIMIT 3", 5),
        ("SELECT time FROM t WHERE seen WITH BUDGET 0 CALLS", 5),
        ("SELECT time FROM t WHERE seen WITH BUDGET 0.5 SECONDS", 5),
        ("SELECT time FROM t WHERE time < 200 AND seen", 0.5),
    ],
)
def test_no_thumbnail_is_made_where_it_would_not_pay(db, yard, query, cost):
    watch(db, yard, cost=cost)
    db.sql(query)
    assert thumbnails(db) == 0


def test_a_limit_looks_once_it_has_searched_in_vain(db, yard):
    watch(db, yard)
    result = db.sql("SELECT time_window FROM t WHERE seen LIMIT 3")
    assert len(result) == 3 and thumbnails(db) == LOOKS
    assert result.stats.calls["seen"] < BRIEF.sum() + 50


def test_a_function_that_was_never_measured_is_tried_first(db, yard):
    db.ingest("t", yard)
    calls = []

    @db.function
    def seen(frame: np.ndarray, number: int) -> bool:
        calls.append(number)
        time.sleep(0.25 if len(calls) <= 3 else 0)
        return bool(BRIEF[number])

    result = db.sql("SELECT time FROM t WHERE seen(frame, frame_number) WITH BUDGET 200 CALLS")
    assert calls[:3] == [0, 1, 2] and len(set(calls)) == len(calls) == 200
    assert thumbnails(db) == LOOKS and len(result) >= 0.8 * BRIEF.sum()


def test_explain_prices_it_and_computes_nothing(db, yard):
    watch(db, yard, cost=0.5)
    query = "EXPLAIN SELECT time FROM t WHERE seen WITH BUDGET 50 CALLS, SEED 1"
    rows = db.sql(query).rows()
    assert any("proxy activity" in row[0] for row in rows) and thumbnails(db) == 0
    [decoded] = [row[1] for row in rows if "- decode" in row[0]]
    assert LOOKS + 50 <= decoded <= LOOKS + 50 * 2 * RATE


def test_thumbnails_go_with_their_frames(db, yard):
    watch(db, yard)
    db.sql(SHARE)
    with pytest.warns(viva.VivaWarning, match="still lists"):
        db.sql("PURGE FROM t WHERE time < 100")
    assert thumbnails(db) == LOOKS - 50
    db.sql("DROP CACHE FOR thumbnail")
    assert thumbnails(db) == 0


def test_the_answer_is_the_same_read_only_and_from_a_server(tmp_path, yard):
    def ask(db):
        db.register_function(
            "seen", lambda frame, n: bool(BRIEF[n]), returns=bool, cost=0.5, version=1
        )
        query = "SELECT frame_number FROM t WHERE seen(frame, frame_number)"
        found = numbers_in(db.sql(f"{query} WITH BUDGET 200 CALLS, SEED 1"))
        assert len(found) >= 0.9 * BRIEF.sum()
        return found

    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", yard)
    with viva.connect(tmp_path / "a.viva", read_only=True) as db:
        read_only = ask(db)
    with gateway(yard.parent) as server, viva.connect(video_cache=tmp_path / "blocks") as db:
        db.ingest("t", f"{server.url}/{yard.name}")
        assert ask(db) == read_only


def test_a_recording_keeps_its_thumbnails_as_it_grows(tmp_path, yard):
    ffmpeg("-i", yard, f"-t 400 -c:v libx264 -preset ultrafast -g {GOP}", tmp_path / "a.ts")
    with viva.connect(tmp_path / "a.viva") as db:
        feed = Feed(db, "t", tmp_path / "a.ts")
        feed.send(80)
        script(db, "seen", BRIEF.tolist(), 0.5)
        query = "SELECT frame_number FROM t WHERE seen WITH BUDGET 150 CALLS, SEED 1"
        assert len(db.sql(query)) == 12 * RATE and thumbnails(db) == 80
        feed.finish()
        assert len(db.sql(query)) == 21 * RATE and thumbnails(db) == 400 * RATE // GOP + 1


@pytest.mark.slow
def test_workers_make_the_thumbnails(yard):
    with dask_cluster(1) as client, viva.connect(cluster=client) as db:
        watch(db, yard)
        result = db.sql("SELECT frame_number FROM t WHERE seen WITH BUDGET 200 CALLS, SEED 1")
        assert len(result) >= 0.9 * BRIEF.sum() and thumbnails(db) == LOOKS
