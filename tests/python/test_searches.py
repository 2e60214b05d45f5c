"""Exact answers for fewer calls: LIMIT, min_duration and the first hit of each video."""

import random

import numpy as np
import pytest
from footage import ffmpeg, make_clip
from scripted import events, numbers_in, runs_in, script, windows_of

import viva

FRAMES = 15000
RARE = events(FRAMES, *[(start, start + 150) for start in (3123, 7300, 11010, 14850)])


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(500))
    script(db, "b", RARE, 0.001, pixels=False)
    return db


def test_a_limit_spreads_out_and_is_not_paid_for_twice(t):
    query = "SELECT time_window FROM t WHERE b LIMIT 3"
    result = t.sql(query)
    assert len(set(windows_of(result)) & set(runs_in(RARE))) == 3
    assert (result.stats.calls["b"] < 3 * 150 + 250, result.guarantee.kind) == (True, "exact")
    again = t.sql(query)
    assert (sorted(windows_of(again)), again.stats.calls) == (sorted(windows_of(result)), {})


def test_a_limit_on_rows_stays_near_its_first_hit(t):
    result = t.sql("SELECT frame_number FROM t WHERE b LIMIT 20")
    assert [RARE[number] for number in set(numbers_in(result))] == [True] * 20
    assert result.stats.calls["b"] < 200


def test_a_limit_tries_keyframes_first(db, blanks):
    db.ingest("t", blanks(500))
    script(db, "b", RARE, 0.001)
    stats = db.sql("SELECT time FROM t WHERE b LIMIT 1").stats
    assert stats.frames_decoded < 2 * stats.calls["b"] + 30


def test_a_limit_that_is_never_met_decodes_little_twice(db, blanks):
    db.ingest("t", blanks(100))
    script(db, "b", [False] * 3000, 0.001)
    stats = db.sql("SELECT time FROM t WHERE b LIMIT 1").stats
    assert (stats.calls, stats.frames_decoded < 3 * 3000) == ({"b": 3000}, True)


def test_pages_keep_the_order_of_the_table(t):
    assert (
        windows_of(t.sql("SELECT time_window FROM t WHERE b LIMIT 2 OFFSET 1"))
        == runs_in(RARE)[1:3]
    )


def test_a_row_that_fails_fails_only_a_search_that_needs_it(t):
    values = [ValueError("no good") if n % 1000 == 990 else RARE[n] for n in range(FRAMES)]
    values[7310] = ValueError("within an event")
    script(t, "c", values, 0.001, pixels=False)
    assert len(t.sql("SELECT time FROM t WHERE c AND time < 200 LIMIT 150")) == 150
    with pytest.raises(viva.FunctionError, match="no good"):
        t.sql("SELECT time FROM t WHERE c AND time < 200 LIMIT 151")
    with pytest.raises(viva.FunctionError, match="within an event"):
        t.sql("SELECT time_window FROM t WHERE c AND time BETWEEN 243 AND 250 LIMIT 1")


def test_min_duration_probes_at_that_spacing(t):
    result = t.sql("SELECT time_window(min_duration => 2) FROM t WHERE b")
    assert windows_of(result) == runs_in(RARE)
    assert result.stats.calls["b"] < FRAMES / 60 + 1.1 * sum(RARE)


def test_rows_known_to_fail_take_the_place_of_probes(t):
    t.sql("MATERIALIZE b ON t WHERE frame_number % 31 = 0")
    result = t.sql("SELECT time_window(min_duration => 2) FROM t WHERE b")
    assert windows_of(result) == runs_in(RARE)
    assert result.stats.calls["b"] < 1.1 * sum(RARE)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.slow) for n in range(8, 60))]
)
def test_searches_give_what_a_full_scan_gives(blanks, seed):
    rng = random.Random(seed)
    values = []
    while len(values) < 600:
        values += [rng.choice([True, False, False, None])] * rng.choice(
            [1, 2, 3, 6, 15, 16, 30, 31, 60]
        )
    with viva.connect(threads=rng.choice([1, 3])) as db:
        db.ingest("t", [blanks(20), blanks(19), blanks(1)], fps=rng.choice([None, 7, 10]))
        for attempt in range(4):
            script(db, f"b{attempt}", values, 0.001, pixels=rng.random() < 0.5)
            db.sql(
                f"SELECT count(*) FROM t WHERE frame_number % 211 < {rng.choice([0, 9, 80])} AND b{attempt}"
            )
            where = rng.choice(["{}", "{} AND frame_number % 97 > 1", "{} OR time < 0.7"]).format(
                f"b{attempt}"
            )
            gap, least = rng.choice([0, 0.1, 0.2, 0.5]), rng.choice([0, 0.1, 0.5, 1, 2])
            extra = rng.choice(["", ", count(*)", ", time < 9"])
            query = f"SELECT time_window(gap => {gap}, min_duration => {least}) AS w{extra} FROM t WHERE {where}"
            limit = rng.choice([None, 2, 1000])
            found = db.sql(query + (f" LIMIT {limit}" if limit else "")).rows()
            # Over a subquery, the search cannot probe.
            plain = query.replace(f"min_duration => {least}", "min_duration => 0")
            expected = db.sql(
                f'SELECT * FROM ({plain}) WHERE w."end" - w.start >= {least} - 1e-9'
            ).rows()
            assert len(set(found)) == min(limit or 1000, len(expected)), query
            assert set(found) <= set(expected), query
            assert limit or found == expected, query


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT video FROM t WHERE b",
        "SELECT video FROM t WHERE b GROUP BY video",
        "SELECT video FROM t GROUP BY video HAVING bool_or(b)",
    ],
)
def test_a_video_is_left_at_its_first_hit(db, blanks, query):
    db.ingest("t", [blanks(100), blanks(1), blanks(20)])
    script(db, "b", events(3000, (400, 550)), 0.001)
    result = db.sql(query)
    assert numbers_in(result) == [str(blanks(100)), str(blanks(20))]
    assert result.stats.calls["b"] < 30 + 40 + 10


def test_counting_videos_takes_one_hit_of_each(db, blanks):
    db.ingest("t", [blanks(100), blanks(1), blanks(20)])
    script(db, "b", events(3000, (400, 550)), 0.001)
    result = db.sql("SELECT count(DISTINCT video) FROM t WHERE b")
    assert (result.rows(), result.stats.calls["b"] < 30 + 40 + 10) == ([(2,)], True)
    assert db.sql("SELECT count(DISTINCT frame_number) FROM t WHERE b").rows() == [(150,)]


def test_a_small_budget_goes_on_whole_events(db, blanks):
    db.ingest("t", blanks(500))
    script(db, "b", events(15000, *[(n, n + 150) for n in range(200, 15000, 600)]), 0.001)
    result = db.sql("SELECT time_window(min_duration => 4) FROM t WHERE b WITH BUDGET 600 CALLS")
    assert len(result) >= 2


def test_bool_or_tells_false_from_null(db, blanks):
    db.ingest("t", [blanks(1), blanks(10), blanks(20)])
    script(db, "b", [None] * 30 + [False] * 400 + [True] * 170, 0.001)
    assert numbers_in(db.sql("SELECT bool_or(b) FROM t GROUP BY video")) == [None, False, True]


@pytest.fixture
def cut(db, tmp_path):
    """A still, then a square that moves, then a cut to another colour."""
    pictures = np.full((60, 72, 128, 3), (40, 90, 140), np.uint8)
    pictures[45:] = (200, 180, 40)
    for number in range(45):
        left = 4 * max(0, number - 20)
        pictures[number, 20:52, left : left + 16] = 250
    path = tmp_path / "cut.mp4"
    ffmpeg(
        "-f rawvideo -pix_fmt rgb24 -s 128x72 -r 10 -i - -g 8 -crf 5",
        path,
        stdin=pictures.tobytes(),
    )
    db.ingest("t", path)
    db.ingest("half", path, fps=5)
    return db


def test_motion_and_scene_change_compare_with_the_row_before(cut):
    result = cut.sql("SELECT motion(frame), scene_change(frame) FROM t")
    motion, change = map(np.array, zip(*result.rows(), strict=True))
    assert result.stats.calls == {"motion": 60, "scene_change": 60}
    assert np.flatnonzero(motion).tolist() == list(range(21, 46))
    assert motion[21:45] == pytest.approx(2 * 4 * 32 / (128 * 72), rel=0.3)
    assert (motion[45] > 0.95, change[45] > 0.9, np.delete(change, 45).max() < 0.05) == (True,) * 3

    slower = numbers_in(cut.sql("SELECT motion(frame) FROM half"))
    assert slower[11:23] == pytest.approx([2 * 8 * 32 / (128 * 72)] * 12, rel=0.3)


@pytest.mark.parametrize("threads", [1, 3])
def test_motion_does_not_depend_on_the_query_that_asks(tmp_path, threads):
    clip = make_clip(tmp_path / "clip.mp4", 120).path

    def motion(condition):
        with viva.connect(threads=threads) as db:
            db.ingest("t", clip, fps=10)
            return dict(
                db.sql(f"SELECT frame_number, motion(frame) FROM t WHERE {condition}").rows()
            )

    everything = motion("TRUE")
    assert len(set(everything.values())) > 2
    assert motion("frame_number % 3 = 0") == {
        n: value for n, value in everything.items() if n % 3 == 0
    }
