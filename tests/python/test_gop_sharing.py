"""A sample costs little more than a full scan, however much of that is decoding."""

import functools

import numpy as np
import pytest
from footage import ffmpeg
from scripted import events, script

import viva

FRAMES = 1200
HITS = {
    "none": [False] * FRAMES,
    "all": [True] * FRAMES,
    "runs": events(FRAMES, (200, 290), (700, 820)),
    "long": events(FRAMES, (150, 450)),
    "scattered": (np.random.default_rng(1).random(FRAMES) < 0.3).tolist(),
}
SELECTION = "SELECT frame_number FROM t WHERE seen WITH SEED 1, "
ESTIMATE = "SELECT frame_number // 600, avg(seen::INT) FROM t GROUP BY 1 WITH SEED 1, "


@pytest.fixture(scope="module")
def videos(tmp_path_factory, bikes):
    """Gives a street, in GOPs of so many frames."""

    @functools.cache
    def make(gop):
        path = tmp_path_factory.mktemp("gops") / "a.mp4"
        ffmpeg(
            "-stream_loop -1 -i",
            bikes,
            f"-frames:v {FRAMES} -s 320x180 -threads 1 -c:v libx264 -preset ultrafast -g {gop}",
            "-sc_threshold 0",
            path,
        )
        return path

    return make


def run(video, hits, query, cost=0.001):
    with viva.connect(threads=2) as db:
        db.ingest("t", video)
        script(db, "seen", HITS[hits], cost)
        return db.sql(query)


@pytest.mark.parametrize(
    ("gop", "hits", "query"),
    [
        (200, "none", SELECTION + "RECALL 0.9"),
        (200, "all", SELECTION + "RECALL 0.9"),
        (200, "runs", SELECTION + "RECALL 0.9"),
        (200, "scattered", SELECTION + "PRECISION 0.9"),
        (200, "runs", SELECTION + "RECALL 0.9, PRECISION 0.9"),
        (200, "scattered", ESTIMATE + "ERROR 0.05"),
        (FRAMES, "runs", SELECTION + "RECALL 0.9"),
        (FRAMES, "none", ESTIMATE + "ERROR 5%"),
    ],
)
def test_a_light_function_has_no_frame_decoded_over_and_over(videos, gop, hits, query):
    # A draw by itself decodes half a GOP, so fifty would come to this.
    stats = run(videos(gop), hits, query).stats
    assert stats.calls["seen"] <= FRAMES and stats.frames_decoded <= 4 * FRAMES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hits", "query"), [("long", SELECTION + "RECALL 0.5"), ("scattered", ESTIMATE + "ERROR 0.2")]
)
def test_rows_that_are_tested_early_do_not_change_the_answer(videos, hits, query):
    light, heavy = (run(videos(200), hits, query, cost) for cost in (0.001, 0.4))
    assert light.stats.calls["seen"] > heavy.stats.calls["seen"]
    assert light.rows() == heavy.rows() and str(light.guarantee) == str(heavy.guarantee)


def test_a_budget_is_spent_on_the_sample_alone(videos):
    query = "SELECT avg(seen::INT) FROM t WITH BUDGET 40 CALLS, SEED 1"
    light, heavy = (run(videos(200), "scattered", query, cost) for cost in (0.001, 0.4))
    assert light.stats.calls["seen"] == 40 and light.rows() == heavy.rows()


def test_a_row_that_is_never_drawn_cannot_fail_an_estimate(db, videos):
    query = "SELECT avg(seen::INT) FROM t WITH ERROR 0.25, SEED 1"
    db.ingest("t", videos(200))
    drawn = set()

    def seen(frame: np.ndarray, number: int) -> bool:
        drawn.add(number)
        return HITS["scattered"][number]

    db.register_function("seen", seen, cost=0.4)
    db.sql("ALTER TABLE t ADD seen AS seen(frame, frame_number)")
    expected = db.sql(query).rows()
    assert len(drawn) < FRAMES / 4
    values = [hit if n in drawn else ValueError("no") for n, hit in enumerate(HITS["scattered"])]
    db.sql("DROP CACHE")  # The first results would serve as a proxy.
    script(db, "seen", values, 0.001)
    assert db.sql(query).rows() == expected
