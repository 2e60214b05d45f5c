"""What a person says outranks the model."""

import shutil

import pytest

import viva
from viva import Detection, Window, col

LEFT, RIGHT = (0.1, 0.1, 0.4, 0.9), (0.6, 0.1, 0.9, 0.9)


def set_up(db, version=1):
    shift = 0.02 * (version - 1)
    boxes = [Detection("dog", 0.8, (0.1 + shift, 0.1, 0.4, 0.9)), Detection("cat", 0.7, RIGHT)]
    db.register_function("spot", lambda frame: boxes, returns=list[Detection], version=version)
    db.register_function("guess", lambda frame: "deer", returns=str, version=version)


@pytest.fixture
def trap(db, clip):
    db.ingest("t", clip)
    set_up(db)
    db.sql("ALTER TABLE t ADD species AS guess(frame); ALTER TABLE t ADD animals AS spot(frame)")
    return db


def frames_where(db, condition):
    return [number for (number,) in db.sql(f"SELECT frame_number FROM t WHERE {condition}")]


def test_a_frame_a_window_or_a_video_and_the_latest_wins(trap, clip):
    trap.correct("t", "species", "boar", video=clip)
    trap.correct("t", "species", "fox", window=Window(str(clip), 1, 2))
    [(last, *_)] = trap.correct("t", "species", None, video=clip, time=1.21).rows()
    assert frames_where(trap, "species = 'fox'") == [*range(25, 30), *range(31, 50)]
    assert frames_where(trap, "species IS NULL") == [30]
    everything = trap.sql("SELECT species FROM t")
    assert not everything.stats.calls and everything.stats.frames_decoded == 0

    listed = trap.show_corrections().rows()
    assert [row[4] for row in listed] == ["boar", "fox", None]
    assert listed[2][3][1:] == pytest.approx((1.2, 1.24))
    trap.drop_correction(last)
    trap.sql(f"DROP CORRECTION {listed[0][0]}")
    assert frames_where(trap, "species = 'fox'") == [*range(25, 50)]
    assert len(frames_where(trap, "species = 'deer'")) == 95


def test_labels_change_for_all_for_one_label_or_at_one_box(trap):
    trap.sql("CORRECT t SET animals = 'wolf' FOR 'dog' WHERE frame_number = 0")
    trap.sql("CORRECT t SET animals = NULL FOR ? WHERE frame_number = 1", [Detection("", 1, RIGHT)])
    trap.table("t").where(col("frame_number") == 2).correct("animals", "hare")
    trap.table("t").where(col("frame_number") == 3).correct("animals", [Detection("owl")])
    trap.sql("CORRECT t SET animals = [] WHERE frame_number = 4")
    rows = trap.sql("SELECT animals FROM t WHERE frame_number < 6").rows()
    labels = [[x.label for x in found] for (found,) in rows]
    assert labels == [["wolf", "cat"], ["dog"], ["hare", "hare"], ["owl"], [], ["dog", "cat"]]
    assert rows[0][0][0] == Detection("wolf", 1, LEFT)


def test_corrections_survive_the_cache_a_new_model_a_move_and_reopening(clip, tmp_path):
    shutil.copy(clip, video := tmp_path / "a.mp4")
    with viva.connect(tmp_path / "v.viva") as db:
        db.ingest("t", video)
        set_up(db)
        db.sql("ALTER TABLE t ADD animals AS spot(frame); MATERIALIZE animals ON t")
        db.correct("t", "animals", "fox", video=video, time=2, of=LEFT)
        assert frames_where(db, "animals = 'fox'") == [50]
        db.drop_cache()
        db.ingest("t", video.rename(tmp_path / "b.mp4"), metadata={"site": 4})
    with viva.connect(tmp_path / "v.viva") as db:
        set_up(db, version=2)
        assert frames_where(db, "animals = 'fox' AND animals = 'cat' AND animals <> 'dog'") == [50]


def test_corrections_win_in_every_query(trap):
    trap.sql("ALTER TABLE t ADD is_fox AS species = 'fox'; MATERIALIZE species, animals ON t")
    trap.sql("CREATE EXPLICIT HINT never FOR t AS time < 0 SUPERSET is_fox")
    trap.sql("CORRECT t SET species = 'fox' WHERE frame_number IN (7, 90)")
    trap.sql("CORRECT t SET animals = 'fox' FOR 'dog' WHERE frame_number IN (7, 90)")
    for condition in [
        "is_fox",
        "GUESS(t.frame) = 'fox'",
        "is_fox USING HINT never",
        "track(animals) = 'fox'",
        "is_fox LIMIT 5",
    ]:
        assert sorted(frames_where(trap, condition)) == [7, 90], condition
    assert trap.sql("SELECT count(*) FROM t WHERE is_fox WITH ERROR 1").rows()[0][0] == 2
    joined = (
        "SELECT count(*) FROM (VALUES ('fox')) AS v(s) JOIN (SELECT * FROM t) AS x ON species = s"
    )
    assert trap.sql(joined).rows() == [(2,)]


def test_only_the_corrected_rows_of_a_later_function_are_computed_again(trap):
    trap.register_function("describe_it", lambda frame, name: name.upper(), returns=str)
    trap.sql("SELECT describe_it(frame, species) FROM t")
    trap.sql("CORRECT t SET species = 'fox' WHERE frame_number < 3")
    again = trap.sql("SELECT count(*) FROM t WHERE describe_it(frame, species) = 'FOX'")
    assert again.rows() == [(3,)] and again.stats.calls == {"describe_it": 3}


def test_an_export_tells_corrections_from_model_results(trap, tmp_path):
    trap.sql("CORRECT t SET species = 'deer' WHERE frame_number = 1")
    rows = trap.sql("SELECT species, corrected(species) AS by_hand FROM t WHERE frame_number < 2")
    text = rows.to_csv(tmp_path / "out.csv").read_text(encoding="utf-8-sig")
    assert text.lower().replace('"', "").split() == ["species,by_hand", "deer,false", "deer,true"]


def test_a_click_in_the_review_grid_corrects_and_a_second_undoes(trap):
    rows = trap.sql("SELECT frame, d FROM t, unnest(animals) AS u(d) WHERE frame_number < 10")
    grid = trap.review(rows, "t", "animals", {"<b>fox": "fox", "nothing": None})
    cards, (_, forward, status) = grid.children[0], grid.children[1].children
    forward.click()
    assert status.value == "13 to 20 of 20"
    picture, _, buttons = cards.children[1].children
    fox, nothing = buttons.children
    assert bytes(picture.value[:2]) == b"\xff\xd8"
    fox.click()
    assert frames_where(trap, "animals = 'fox' AND animals = 'dog'") == [6] and fox.button_style
    nothing.click()
    assert frames_where(trap, "len(animals) = 1") == [6] and len(trap.show_corrections()) == 1
    nothing.click()
    assert len(trap.show_corrections()) == 0 and not nothing.button_style


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("CORRECT t SET specis = 'fox'", "species"),
        ("CORRECT t SET species = 3", "expected TEXT"),
        ("CORRECT t SET species = video", "constants"),
        ("CORRECT t SET species = 'fox' FOR 'dog'", "among DETECTIONS"),
        ("CORRECT t SET animals = 'fox' FOR [10, 10, 300, 200]", "fractions"),
        ("CORRECT t SET species = 'fox' WHERE time > 99", "no row"),
        ("DROP CORRECTION 1", "no correction 1"),
    ],
)
def test_mistakes_are_named(trap, sql, words):
    with pytest.raises(viva.QueryError, match=words):
        trap.sql(sql)
    assert len(trap.show_corrections()) == 0


SAME_ROWS = [
    "(SELECT frame, frame_number FROM t)",
    "(SELECT frame_number, f AS frame FROM (SELECT frame AS f, frame_number FROM t))",
    "(SELECT frame, frame_number FROM t) AS renamed(frame, frame_number)",
    "(WITH w AS (SELECT frame, frame_number FROM t) SELECT * FROM w)",
    "(SELECT frame, frame_number FROM t ORDER BY time DESC LIMIT 500)",
    "(SELECT DISTINCT frame, frame_number FROM t)",
    "(SELECT first(frame) AS frame, frame_number FROM t GROUP BY frame_number)",
    "(SELECT frame, frame_number, row_number() OVER () FROM t)",
    "(SELECT frame, frame_number, unnest([1]) FROM t)",
    "(SELECT frame, frame_number FROM t JOIN (SELECT 1 AS one) ON one = 1)",
    "(SELECT 1) LEFT JOIN (SELECT frame, frame_number FROM t) ON TRUE",
    (
        "(SELECT frame, frame_number FROM t WHERE time < 1"
        " UNION ALL SELECT frame, frame_number FROM t WHERE time >= 1)"
    ),
]


@pytest.mark.parametrize("source", SAME_ROWS)
def test_a_definition_is_corrected_through_any_subquery(trap, source):
    trap.sql("CORRECT t SET species = 'fox' WHERE frame_number IN (3, 40)")
    rows = trap.sql(
        f"SELECT frame_number, guess(frame), corrected(guess(frame)) FROM {source} ORDER BY 1"
    )
    assert rows.rows() == [(n, "fox" if n in (3, 40) else "deer", n in (3, 40)) for n in range(120)]
    foxes = trap.sql(f"SELECT count(*) FROM {source} WHERE guess(frame) = 'fox'")
    assert foxes.rows() == [(2,)]


def test_a_subquery_need_not_select_the_frame_nor_the_whole_definition(trap):
    trap.register_function("half", lambda n: n // 2, returns=int, version=1)
    trap.sql("ALTER TABLE t ADD h AS half(frame_number); ALTER TABLE t ADD n AS len(spot(frame))")
    trap.sql("CORRECT t SET h = -1 WHERE frame_number = 7; CORRECT t SET n = 9 WHERE time = 0")
    for query, rows in {
        "SELECT k FROM (SELECT frame_number AS k FROM t) WHERE half(k) < 0": [(7,)],
        "SELECT count(*) FROM (SELECT spot(frame) AS s FROM t) WHERE len(s) = 9": [(1,)],
        "SELECT h FROM (SELECT h FROM t) WHERE corrected(h)": [(-1,)],
        "SELECT * FROM (SELECT frame_number, h FROM t) WHERE h < 0": [(7, -1)],
        "SELECT half(k) FROM (SELECT frame_number + 2 AS k FROM t) WHERE k = 9": [(4,)],
        "SELECT frame_number FROM t WHERE EXISTS (SELECT 1 WHERE half(frame_number) < 0)": [(7,)],
    }.items():
        assert trap.sql(query).rows() == rows, query


def test_each_row_of_a_union_has_its_own_tables_corrections(trap, clip):
    for table in "uv":
        trap.ingest(table, clip)
        trap.sql(f"ALTER TABLE {table} ADD species AS guess(frame)")
    trap.sql("CORRECT t SET species = 'fox'; CORRECT u SET species = 'owl' WHERE time < 1")
    parts = " UNION ALL ".join(f"SELECT '{x}' AS name, frame FROM {x}" for x in "tuv")
    rows = trap.sql(f"SELECT name, guess(frame), count(*) FROM ({parts}) GROUP BY 1, 2")
    assert set(rows) == {("t", "fox", 120), ("u", "owl", 25), ("u", "deer", 95), ("v", "deer", 120)}
