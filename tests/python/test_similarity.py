"""Searching, grouping and labelling vectors that functions make, against NumPy's brute force."""

import shutil

import numpy as np
import pytest
from footage import draw, ffmpeg, make_clip, number_in
from PIL import Image
from scripted import numbers_in

import viva
from viva import call, col

VECTORS = np.random.default_rng(0).normal(size=(400, 24)).astype(np.float32)
# Neighbouring frames look alike, as in video.
DRIFTING = np.cumsum(VECTORS, axis=0) + 3 * VECTORS[0]
NEAREST = "SELECT frame_number FROM t WHERE {} ORDER BY similarity(v, ?) DESC LIMIT {}"


def cosines(vectors, query):
    vectors, query = np.asarray(vectors, float), np.asarray(query, float)
    return vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def embed_by(db, vectors):
    def look(frame: np.ndarray) -> np.ndarray:
        return vectors[number_in(frame)]

    db.register_function("look", look, version=hash(vectors.tobytes()))
    db.sql("ALTER TABLE t ADD IF NOT EXISTS v AS look(frame)")


def moments_of(scores, count, rows_apart):
    kept = []
    for row in np.argsort(-scores, kind="stable"):
        if len(kept) < count and all(abs(row - other) >= rows_apart for other in kept):
            kept.append(row)
    return kept


@pytest.mark.parametrize("indexed", [False, True])
def test_search_equals_brute_force(counted, indexed):
    embed_by(counted, VECTORS)
    if indexed:
        assert counted.create_index("t", "i", "v").rows() == [(120,)]
    for seed, k in enumerate([1, 10, 119, 500]):
        query = np.random.default_rng(seed).normal(size=24)
        ranked = np.argsort(-cosines(VECTORS[:120], query)).tolist()
        for condition, passes in {
            "TRUE": lambda n: True,
            "time >= 2": lambda n: n >= 50,
            "number(frame) % 3 = 0 AND frame_number > 9": lambda n: n % 3 == 0 and n > 9,
            "frame_number IN (SELECT 5 UNION ALL SELECT 77)": lambda n: n in (5, 77),
        }.items():
            result = counted.sql(NEAREST.format(condition, k), [query])
            assert numbers_in(result) == list(filter(passes, ranked))[:k]
            assert result.guarantee.kind == ("approximate" if indexed else "exact")
    scores = counted.sql("SELECT similarity(v, ?) FROM t", [query])
    assert numbers_in(scores) == pytest.approx(cosines(VECTORS[:120], query), abs=1e-6)
    assert scores.stats.calls == {}


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("columns", ["time_window", "time_window, similarity(v, $1)"])
def test_windows_are_distinct_moments(counted, indexed, columns):
    embed_by(counted, DRIFTING)
    if indexed:
        counted.sql("CREATE INDEX i ON t (v)")
    columns = columns.replace("time_window", "time_window(gap => 1)")
    result = counted.sql(
        f"SELECT {columns} FROM t ORDER BY similarity(v, $1) DESC LIMIT 3", [DRIFTING[60]]
    )
    expected = moments_of(cosines(DRIFTING[:120], DRIFTING[60]), 3, 25)
    assert [round(window.start * 25) for window, *_ in result] == expected


def test_the_builder_says_the_same(counted):
    embed_by(counted, VECTORS)
    search = counted.table("t").nearest(VECTORS[3], 4, of="v")
    search = search.where(col("time") > 1).select("frame_number")
    expected = counted.sql(NEAREST.format("time > 1", 4), [VECTORS[3]]).rows()
    assert search.run().rows() == counted.sql(search.to_sql()).rows() == expected
    assert search.select(call("count")).run().rows() == [(4,)]


def test_an_example_goes_through_the_same_function_once(counted, clip, tmp_path):
    embed_by(counted, VECTORS)
    counted.sql("MATERIALIZE v ON t")
    picture = Image.fromarray(draw(33, 384, 192))
    picture.save(tmp_path / "it's.PNG")
    examples = {
        "window": (viva.Window(str(clip), 33 / 25, 34 / 25), 0),
        "instant": (viva.Window(str(clip), 33.5 / 25, 33.5 / 25), 0),
        "array": (np.asarray(picture), 1),
        "pillow": (picture, 0),
        "view": (draw(33, 384, 192)[::2, ::2], 1),
        "path": (tmp_path / "it's.PNG", 0),
        "text": (str(tmp_path / "it's.PNG"), 0),
    }
    for name, (example, calls) in examples.items():
        result = counted.sql(NEAREST.format("TRUE", 1), [example])
        assert (name, result.rows(), result.stats.calls["look"]) == (name, [(33,)], calls)
    by_subquery = NEAREST.format("TRUE", 1).replace(
        "?", "(SELECT frame FROM t WHERE frame_number = 33)"
    )
    assert counted.sql(by_subquery).rows() == [(33,)]
    assert counted.sql("EXPLAIN " + NEAREST.format("TRUE", 1), [draw(9, 96, 48)]).stats.calls == {}


def test_a_clip_matches_clips_in_order(db, tmp_path):
    forwards = make_clip(tmp_path / "forwards.mp4", 120).path
    ffmpeg("-i", forwards, "-vf reverse -crf 10", backwards := tmp_path / "backwards.mp4")
    ffmpeg(
        "-i",
        forwards,
        "-vf trim=start_frame=40:end_frame=50,setpts=PTS-STARTPTS",
        tmp_path / "cut.mp4",
    )
    db.ingest("t", [backwards, forwards])
    embed_by(db, DRIFTING)

    scores = db.sql("SELECT video, similarity(v, ?) FROM t", [tmp_path / "cut.mp4"])
    assert scores.stats.calls["look"] == 240 + 10
    for video, numbers in [(forwards, np.arange(120)), (backwards, np.arange(120)[::-1])]:
        each = np.array([cosines(DRIFTING[numbers], DRIFTING[40 + i]) for i in range(10)])
        expected = [np.trace(each[:, start : start + 10]) / 10 for start in range(111)]
        actual = [score for name, score in scores if name == str(video)]
        assert actual[:111] == pytest.approx(expected, abs=1e-6)
        assert actual[111:] == [None] * 9
    close = db.sql("SELECT count(*) FROM t WHERE similarity(v, ?) > 0.9", [tmp_path / "cut.mp4"])
    assert close.rows() == [(sum((score or 0) > 0.9 for _, score in scores),)] != [(0,)]

    clip = viva.Window(str(forwards), 1.6, 2.0)
    [(best,), (second,)] = db.table("t").nearest(clip, 2, of="v").select("time_window").run().rows()
    assert best == pytest.approx(clip)
    assert second.video != best.video or abs(second.start - best.start) >= 2
    # The rows that follow count, whether or not they pass.
    at_start = db.sql(
        "SELECT similarity(v, ?) FROM t WHERE frame_number = 40 AND video = ?", [clip, forwards]
    )
    assert at_start.rows() == [(pytest.approx(1),)]


def test_an_index_follows_its_table_and_is_rebuilt_if_lost(tmp_path):
    clips = [make_clip(tmp_path / f"{n}.mp4", 40, first=40 * n).path for n in range(3)]

    def nearest(db, number):
        search = db.table("t").nearest(VECTORS[number], 1, of="v").select("video", "frame_number")
        result = search.run()
        assert (result.guarantee.kind, result.stats.calls) == ("approximate", {})
        assert "the index i" in str(result.guarantee)
        [(video, frame)] = result.rows()
        return 40 * int(video[-5]) + frame

    with viva.connect(tmp_path / "db.viva") as db:
        db.ingest("t", clips[0])
        embed_by(db, VECTORS)
        db.sql("CREATE INDEX i ON t (v)")
        assert db.ingest("t", clips[1:]).stats.calls == {"look": 80}
        assert [nearest(db, n) for n in (5, 45, 119)] == [5, 45, 119]
        assert "by the index i" in repr(db.table("t").nearest(VECTORS[0], 1, of="v").explain())
        assert (
            db.table("t").nearest(VECTORS[0], 1, of="v", exact=True).run().guarantee.kind == "exact"
        )
        db.sql("DELETE FROM t WHERE video = ?", [clips[2]])
        assert nearest(db, 119) < 80

    [file] = (tmp_path / "db.viva-files").iterdir()
    for harm in [lambda: None, file.unlink, lambda: file.write_bytes(file.read_bytes()[:-9])]:
        harm()
        with viva.connect(tmp_path / "db.viva") as db:
            assert nearest(db, 45) == 45
            assert db.show_indexes().rows() == [("i", "t", "v", file.stat().st_size)]

    with viva.connect(tmp_path / "db.viva") as db:
        with pytest.raises(viva.QueryError, match="index i reads it"):
            db.drop_column("t", "v")
        embed_by(db, -VECTORS)  # Another model: the old vectors must not choose its rows.
        result = db.sql(NEAREST.format("TRUE", 1), [-VECTORS[5]])
        assert (result.rows(), result.guarantee.kind) == ([(5,)], "exact")
        assert db.sql(NEAREST.format("TRUE", 1), [-VECTORS[6]]).guarantee.kind == "approximate"
        db.drop_index("i")
        assert not file.exists()


def test_an_index_runs_a_costly_condition_only_on_the_best_rows(counted, clip, tmp_path):
    embed_by(counted, VECTORS)
    counted.ingest("t", shutil.copy(clip, tmp_path), metadata={"copy": True})
    counted.create_index("t", "i", "v")
    result = counted.sql(NEAREST.format("copy AND number(frame) % 2 = 0", 3), [VECTORS[8]])
    ranked = np.argsort(-cosines(VECTORS[:120], VECTORS[8])).tolist()
    assert numbers_in(result) == [n for n in ranked if n % 2 == 0][:3]
    assert result.stats.calls["number"] == ranked.index(numbers_in(result)[-1]) + 1


def test_a_large_index_reads_little_and_finds_nearly_all(db, blanks):
    random = np.random.default_rng(1)
    topics = random.normal(size=(100, 16))
    vectors = topics[random.integers(100, size=24_050)] + 0.5 * random.normal(size=(24_050, 16))
    db.ingest("t", blanks(800))
    db.register_function(
        "look", lambda n: list(vectors[n]), returns=np.ndarray, batch=4096, version=1
    )
    db.sql("ALTER TABLE t ADD v AS look(frame_number); CREATE INDEX i ON t (v)")
    for condition, allowed in [
        ("TRUE", slice(None)),
        ("frame_number % 100 = 0", slice(0, None, 100)),
    ]:
        found = 0
        for query in vectors[24_000:]:
            result = db.sql(NEAREST.format(condition, 10), [query])
            best = np.arange(24_000)[allowed][
                np.argsort(-cosines(vectors[:24_000][allowed], query))
            ]
            found += len(set(numbers_in(result)) & set(best[:10]))
            assert result.stats.cached["look"] == 10
        assert found >= 0.95 * 500


def components(vectors, least):
    near = np.array([cosines(vectors, vector) >= least for vector in vectors])
    groups = np.zeros(len(vectors), int)
    for first in range(len(vectors)):
        reached = near[first] & (groups == 0)
        while not np.array_equal(reached, further := near[reached].any(axis=0)):
            reached = further
        groups[reached] = groups.max() + 1
    return groups.tolist()


def test_cluster_gives_the_connected_groups(db):
    vectors = np.random.default_rng(2).normal(size=(2500, 6)).astype(np.float32)
    db.import_table("points", {"n": list(range(2500)), "v": list(map(list, vectors.astype(float)))})
    expected = components(vectors, 0.95)
    assert 100 < max(expected) < 2400
    assert numbers_in(db.sql("SELECT cluster(v, 0.95) FROM points")) == expected
    halves = "SELECT cluster(v, 0.9) OVER (PARTITION BY n >= 100) FROM points WHERE n < 300"
    assert numbers_in(db.sql(halves)) == components(vectors[:100], 0.9) + components(
        vectors[100:300], 0.9
    )
    odd = (
        "SELECT cluster(v, 1) FROM (VALUES ([1, 2]), (NULL), ([0, 0]), ([3, 6]), ([2, 1])) AS t(v)"
    )
    assert numbers_in(db.sql(odd)) == [1, None, None, 1, 2]


def test_nearest_label_is_the_vote_of_the_nearest_tags(counted):
    embed_by(counted, VECTORS)
    counted.sql(
        "CREATE TABLE tags AS SELECT ['a', 'b', 'c'][frame_number % 3 + 1] AS label, v "
        "FROM t WHERE time < 1"
    )
    for k, least in [(1, -1), (5, -1), (5, 0.3), (999, 0.1)]:
        expected = []
        for vector in VECTORS[:120]:
            scores = cosines(VECTORS[:25], vector)
            votes = ["abc"[n % 3] for n in np.argsort(-scores)[:k] if scores[n] >= least]
            expected.append(max(votes, key=votes.count, default=None))
        query = "SELECT nearest_label(v, 'tags', k => ?, min_similarity => ?) FROM t"
        assert numbers_in(counted.sql(query, [k, least])) == expected
    counted.sql("DELETE FROM tags")
    result = counted.sql("SELECT DISTINCT nearest_label(v, 'tags') FROM t")
    assert (result.rows(), result.stats.calls) == ([(None,)], {})


@pytest.mark.parametrize(
    "making",
    [
        "CREATE TABLE tags AS SELECT 'a' AS label, v FROM t LIMIT 1",
        "CREATE TABLE tags (label TEXT, v VECTOR); INSERT INTO tags SELECT 'a', v FROM t LIMIT 1",
        "CREATE TABLE x AS SELECT 'a' AS label, v FROM t LIMIT 1; CREATE TABLE tags AS SELECT * FROM x",
    ],
)
def test_tags_are_compared_only_with_vectors_of_their_own_model(counted, making):
    def use(version):
        counted.register_function(
            "own", lambda frame: VECTORS[version], returns=np.ndarray, version=version
        )

    use(1)
    counted.sql(f"ALTER TABLE t ADD v AS own(frame); {making}")
    query = "SELECT DISTINCT nearest_label(v, 'tags') FROM t"
    use(2)
    with pytest.raises(viva.QueryError, match="another model"):
        counted.sql(query)
    use(1)
    assert counted.sql(query).rows() == [("a",)]


@pytest.mark.parametrize(
    ("sql", "params", "cause"),
    [
        ("SELECT similarity(v, [1, 2]) FROM t", [], "24 numbers cannot be compared with one of 2"),
        ("SELECT similarity(v, 7) FROM t", [], "expected an image"),
        ("SELECT similarity(v, ?) FROM t", [np.zeros((4, 4, 3))], "RGB, of bytes"),
        ("SELECT similarity(v, ?) FROM t", [np.zeros((0, 4, 3), np.uint8)], "no pixels"),
        ("SELECT similarity(v, 'absent.jpg') FROM t", [], "cannot use absent.jpg as an example"),
        ("SELECT similarity(v, ?) FROM t", ["late"], "must start between 0 and 4.8"),
        ("SELECT similarity(v, v, exact => time > 1) FROM t", [], "exact must be a constant"),
        ("SELECT number(?) FROM t", [np.zeros((4, 4, 3), np.uint8)], "cannot be a constant"),
        ("SELECT cluster(v, 90) FROM t", [], "from -1 to 1"),
        ("SELECT count(*) FROM t GROUP BY cluster(v, 0.9)", [], "in a subquery"),
        ("SELECT nearest_label(v, 't') FROM t", [], "needs a TEXT column called label"),
        ("SELECT nearest_label(v, 'tag') FROM t", [], "no table"),
        ("CREATE INDEX i ON t (time)", [], "expected an image"),
        ("CREATE INDEX i ON t ([time, 1])", [], "that a function makes"),
        ("CREATE INDEX i ON t (v); CREATE INDEX I ON t (v)", [], "already an index"),
        ("DROP INDEX i", [], "no index"),
    ],
)
def test_errors_name_their_cause(counted, clip, sql, params, cause):
    embed_by(counted, VECTORS)
    params = [viva.Window(str(clip), 9, 10) if isinstance(p, str) else p for p in params]
    with pytest.raises(viva.Error, match=cause):
        counted.sql(sql, params)


def test_a_function_called_embedding_serves_similarity_and_indexes(counted):
    counted.register_function(
        "embedding", lambda frame: VECTORS[number_in(frame)], returns=np.ndarray
    )
    counted.create_index("t", "frames")
    result = counted.table("t").nearest(draw(17, 96, 48), 1).select("frame_number").run()
    assert (result.rows(), result.stats.calls) == ([(17,)], {"embedding": 1})
    assert result.guarantee.kind == "approximate"
    with pytest.raises(viva.QueryError, match="cannot embed a sentence"):
        counted.table("t").nearest("a red bus").run()


def test_a_function_of_text_embeds_a_sentence(db):
    db.register_function(
        "letters", lambda text: np.array([text.count(c) for c in "abc"]), returns=np.ndarray
    )
    db.import_table("words", {"word": ["aab", "bbc", "cca"]})
    assert db.table("words").nearest("abbbc", 1, of=call("letters", col("word"))).run().rows() == [
        ("bbc",)
    ]


def test_a_column_of_likeness_works_in_conditions_and_hints(counted, clip):
    embed_by(counted, DRIFTING)
    counted.sql("ALTER TABLE t ADD alike AS similarity(v, ?) > 0.9", [viva.Window(str(clip), 2, 2)])
    expected = np.flatnonzero(cosines(DRIFTING[:120], DRIFTING[50]) > 0.9).tolist()
    assert numbers_in(counted.sql("SELECT frame_number FROM t WHERE alike")) == expected
    assert counted.sql("SELECT frame_number FROM t WHERE number(frame) = 50 LIMIT 1").rows() == [
        (50,)
    ]
    counted.sql("CREATE EXPLICIT HINT h FOR t AS alike SUPERSET number(frame) = 50")
    assert counted.sql("SELECT count(*) FROM t WHERE number(frame) = 50 USING HINT h").rows() == [
        (1,)
    ]
    assert counted.check_hint("h").to_pandas()["wrong"].tolist() == [0]


def test_a_filtered_search_finds_each_copy_of_a_video(counted, clip, tmp_path):
    counted.ingest("t", [shutil.copy(clip, tmp_path / name) for name in ("b.mp4", "c.mp4")])
    embed_by(counted, VECTORS)
    counted.create_index("t", "i", "v")
    ranked = [n for n in np.argsort(-cosines(VECTORS[:120], VECTORS[0])) if n >= 25]
    result = counted.sql(NEAREST.format("time >= 1", 9), [VECTORS[0]])
    assert numbers_in(result) == np.repeat(ranked[:3], 3).tolist()
