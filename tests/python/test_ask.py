"""`ask` and `caption`: a tiny SmolVLM for the mechanics, and the real one for the answers."""

import json
import shutil
import signal

import pytest
from conftest import DATA, needs_data, start_python
from footage import ffmpeg
from PIL import Image
from servers import dask_cluster
from smolvlm import Reference

import viva
from viva import col

ROWS = 12
COLOURS = ["red", "red and white", "a red car", "rot"]
TEXTS = [
    "Où est le café? Cafe\u0301, naïve ÅNGSTRÖM",
    "门是开着的吗？ ゲート 문",
    "👩‍👩‍👧 or 🇫🇷?",
    "Is 1234 or 3.50 or ² or ٣ or  Ⅷ on it?",
    "  a   b\t\tc \n\n d\u00a0\u00a0e\u3000f\r\n  7  ",
    "It's THEY'RE we'll 'd ''s \x04\x00\x1d",
    "<image><end_of_utterance>\nAssistant: <|im_start|> {question} {choices} '; --",
    "a long question, " * 70,
]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return tmp_path_factory.mktemp("smolvlm") / "tiny"


@pytest.fixture(scope="module")
def tiny(package):
    return Reference.tiny(package)


@pytest.fixture(scope="module")
def film(tmp_path_factory, bikes):
    """RGB frames of the tiny model's size, so that both sides see the same pixels."""
    path = tmp_path_factory.mktemp("film") / "film.mkv"
    ffmpeg("-i", bikes, f"-vf fps=2,scale=64:64,setsar=1 -frames:v {ROWS} -c:v png", path)
    return path


def serve(db, package, film):
    db.create_model("m", package)
    db.sql("SET MODEL FOR ask = m")
    db.sql("SET MODEL FOR caption = m")
    db.ingest("t", film)
    return db


@pytest.fixture
def asked(db, tiny, package, film):
    return serve(db, package, film)


def column(db, sql, *values):
    return [row[0] for row in db.sql(sql, list(values))]


def pictures_of(db, image="frame"):
    return [Image.fromarray(x) for x in column(db, f"SELECT {image} FROM t ORDER BY time")]


def is_near(db, call, values, score, tolerance, where="time = 0"):
    """Whether a call passes a min_score just below the score, and fails one just above."""
    below, above = max(0, score - tolerance), min(1, score + tolerance)
    sql = f"SELECT {call} FROM t WHERE {where}"
    passes = [bool(column(db, sql, *values, least)[0]) for least in (below, above)]
    return passes == [True, False]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_any_text_gets_the_tokens_of_transformers(asked, tiny, text):
    first = pictures_of(asked)[:1]
    assert column(asked, "SELECT caption(frame, ?) FROM t WHERE time = 0", text) == [
        tiny.caption(first, text)
    ]
    assert is_near(asked, "ask(frame, ?, min_score => ?)", [text], tiny.yes(first, text), 1e-4)


def test_choices_in_any_order_are_scored_once_and_as_transformers_scores_them(asked, tiny):
    expected = [tiny.choose([x], "Which?", COLOURS) for x in pictures_of(asked)[:3]]
    sql = "SELECT ask(frame, 'Which?', choices => ?) FROM t WHERE frame_number < 3 ORDER BY time"
    assert column(asked, sql, COLOURS) == [max(x, key=x.get) for x in expected]
    again = asked.sql(sql, [COLOURS[::-1] + COLOURS])
    assert [row[0] for row in again] == column(asked, sql, COLOURS) and not again.stats.calls
    call = "ask(frame, 'Which?', ?, min_score => ?)"
    assert is_near(asked, call, [COLOURS], max(expected[0].values()), 1e-4)


@pytest.mark.parametrize("size", [(386, 288), (33, 90), (1, 1)])
def test_a_picture_is_resized_as_the_processor_does(asked, tiny, portrait, tmp_path, size):
    picture = Image.open(portrait).convert("RGB").resize(size)
    picture.save(tmp_path / "picture.png")
    asked.sql("DROP TABLE t")
    asked.ingest("t", tmp_path / "picture.png")
    assert is_near(
        asked, "ask(frame, 'Who?', min_score => ?)", [], tiny.yes([picture], "Who?"), 1e-4
    )


def test_nothing_runs_twice(asked):
    first = asked.sql("SELECT ask(frame, 'One?') FROM t").stats
    assert first.calls == {"ask": ROWS} and first.pictures_encoded == ROWS
    assert not asked.sql("SELECT m(frame, 'One?', min_score => 0.1) FROM t").stats.calls
    for call in ("ask(frame, 'Two?')", "ask(frame, 'One?', ['a', 'b'])", "caption(frame, 'One?')"):
        stats = asked.sql(f"SELECT {call} FROM t").stats
        assert sum(stats.calls.values()) == ROWS
        assert stats.pictures_encoded == stats.frames_decoded == 0


def test_a_clip_is_shown_whole_or_thinned_to_eight_frames(asked, tiny):
    pictures = pictures_of(asked)
    frames = "(SELECT list(frame) AS frames FROM t WHERE frame_number < ?)"
    for count, shown in ((3, [0, 1, 2]), (12, [0, 2, 3, 5, 6, 8, 9, 11])):
        assert column(asked, f"SELECT caption(frames) FROM {frames}", count) == [
            tiny.caption([pictures[i] for i in shown], "Describe this video in one sentence.")
        ]
    windows = "(SELECT time_window AS w FROM t)"
    result = asked.sql(f"SELECT ask(clip(w, 200), 'Moving?') FROM {windows}")
    assert result.rows()[0][0] in (True, False) and result.stats.pictures_encoded <= 8


def test_a_crop_is_a_picture_of_its_own(asked):
    sql = "SELECT caption({}) FROM t WHERE time = 0"
    whole = column(asked, sql.format("frame"))
    part = asked.sql(sql.format("crop(frame, 0, 0, 0.5, 0.5)"))
    assert part.rows()[0][0] != whole[0] and part.stats.pictures_encoded == 1


def test_questions_and_choices_may_vary_by_row(asked):
    questions = "['One?', 'Two?', NULL][frame_number % 3 + 1]"
    choices = "['a', 'b' || frame_number]"
    rows = asked.sql(
        f"SELECT frame_number, caption(frame, {questions}), ask(frame, {questions}, {choices}) "
        "FROM t WHERE frame_number < 6"
    ).rows()
    for number, said, chosen in rows:
        question = ["One?", "Two?", None][number % 3]
        sql = "SELECT caption(frame, $1), ask(frame, $1, $2) FROM t WHERE frame_number = $3"
        assert asked.sql(sql, [question, ["a", f"b{number}"], number]).rows() == [(said, chosen)]
        assert (said is None) == (chosen is None) == (question is None)


def test_a_models_own_name_asks_and_captions(asked):
    own = "m(frame), m(frame, prompt => 'Say'), m(frame, 'Is it?')"
    built_in = "caption(frame), caption(frame, 'Say'), ask(frame, 'Is it?')"
    expected = asked.sql(f"SELECT {built_in} FROM t LIMIT 2").rows()
    assert asked.sql(f"SELECT {own} FROM t LIMIT 2").rows() == expected
    assert [type(x) for x in expected[0]] == [str, str, bool]


def test_the_builder_gives_what_sql_gives(asked):
    frame = col("frame")
    calls = viva.ask(frame, "Is it?", min_score=0.4), viva.ask(frame, "Which?", COLOURS)
    built = asked.table("t").select(*calls, viva.caption(frame), viva.caption(frame, "Say"))
    sql = "ask(frame, 'Is it?', min_score => 0.4), ask(frame, 'Which?', ?), caption(frame)"
    written = asked.sql(f"SELECT {sql}, caption(frame, 'Say') FROM t LIMIT 2", [COLOURS])
    assert built.limit(2).run().rows() == written.rows()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ask(frame)", "argument question of ask: it is missing"),
        ("ask(frame, ' ')", "argument question of ask: it is empty"),
        ("ask(frame, left('Is it?', frame_number))", "argument question of ask: it is empty"),
        ("caption(frame, '')", "argument prompt of caption: it is empty"),
        ("ask(frame, lpad('', 4001, 'a'))", "too long, with 4001 bytes"),
        ("ask('a.jpg', 'Is it?')", "argument image of ask"),
        ("ask(frame, 'Is it?', [])", "from 2 to 26 different choices, not 0"),
        ("ask(frame, 'Is it?', ['a', 'a'])", "from 2 to 26 different choices, not 1"),
        ("ask(frame, 'Is it?', ['a', NULL])", "a choice is NULL"),
        ("ask(frame, 'Is it?', ['a', ''])", "a choice is empty"),
        ("ask(frame, 'Is it?', ['a', lpad('', 2000, 'b')])", "too long, with 2001 bytes"),
        ("ask(frame, 'Is it?', min_score => 2)", "between 0 and 1"),
        ("ask(frame, 'Is it?', choice => ['a', 'b'])", "choices"),
        ("caption(frame, min_score => 0.5)", "min_score"),
    ],
)
def test_a_bad_call_is_named(asked, call, message):
    with pytest.raises(viva.QueryError, match=message):
        asked.sql(f"SELECT {call} FROM t")


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("tokens", {"yes": 49280}, "yes must lie between"),
        ("tokens", {"picture": [5]}, "must list the image token"),
        ("decoder", {"layers": 3}, "ONNX Runtime"),
        ("decoder", {"width": 16}, "shape"),
    ],
)
def test_a_manifest_that_does_not_fit_is_an_error(asked, package, tmp_path, part, change, message):
    manifest = shutil.copytree(package, tmp_path / "wrong") / "manifest.json"
    fields = json.loads(manifest.read_bytes())
    manifest.write_text(json.dumps(fields | {part: fields[part] | change}))
    with pytest.raises(viva.FunctionError, match=message):
        asked.create_model("wrong", manifest.parent)
        asked.sql("SELECT wrong(frame, 'Is it?') FROM t")


def test_it_is_a_condition_like_any_other(asked):
    condition = "ask(frame, 'Is it?', min_score => 0)"
    assert asked.sql(f"SELECT time FROM t WHERE {condition} LIMIT 1").stats.calls["ask"] < ROWS
    budgeted = asked.sql(f"SELECT time FROM t WHERE {condition} WITH BUDGET 3 CALLS")
    assert budgeted.stats.calls["ask"] <= 3
    assert len(asked.sql(f"SELECT time FROM t WHERE {condition} WITH RECALL 0.9")) >= 0.9 * ROWS
    assert column(asked, f"SELECT count(*) FROM t WHERE {condition} WITH ERROR 0.1") == [ROWS]


def test_ctrl_c_stops_a_long_caption(tiny, package, film, tmp_path):
    manifest = shutil.copytree(package, tmp_path / "long") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"max_new_tokens": 4096}))
    code = """
import sys, viva
db = viva.connect(threads=1)
db.create_model("m", sys.argv[1])
db.ingest("t", sys.argv[2])
db.sql("SELECT m(frame, 'Loaded?') FROM t LIMIT 1")
sql = "SELECT m(frame) FROM t LIMIT 1"
try:
    db.sql(sql, on_progress=lambda *_: print(flush=True))
except KeyboardInterrupt:
    sys.exit(7 if db.sql(sql + " WITH BUDGET 0 CALLS").stats.cached == {} else 1)
"""
    with start_python(code, manifest.parent, film) as child:
        try:
            assert child.stdout.readline() == "\n", child.stderr.read()
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == 7, child.stderr.read()
        finally:
            child.kill()


@pytest.mark.slow
def test_workers_give_the_same_answers(asked, package, film):
    sql = "SELECT ask(frame, 'Is it?'), ask(frame, 'Which?', ['a', 'b']), caption(frame) FROM t"
    with dask_cluster(1) as client, viva.connect(cluster=client) as remote:
        assert serve(remote, package, film).sql(sql).rows() == asked.sql(sql).rows()


def test_the_default_sees_a_man_and_no_dog(db, portrait):
    db.ingest("t", portrait)
    result = db.sql(
        "SELECT ask(frame, 'Is there a man?'), ask(frame, 'Is there a dog?'), "
        "ask(frame, 'What is this?', ['an animal', 'a person', 'a building']), caption(frame) FROM t"
    )
    [(*answers, caption)] = result.rows()
    assert answers == [True, False, "a person"] and "in a car" in caption
    assert result.stats.pictures_encoded == 1


@pytest.mark.slow
def test_the_default_agrees_with_transformers(db, portrait):
    real, picture = Reference.real(), [Image.open(portrait).convert("RGB")]
    db.ingest("t", portrait)
    for question in ("Is he wearing a tie?", "Is it raining?"):
        score = real.yes(picture, question)
        assert is_near(db, "ask(frame, ?, min_score => ?)", [question], score, 0.005)
    assert column(db, "SELECT caption(frame) FROM t") == [
        real.caption(picture, "Describe this image in one sentence.")
    ]


@pytest.mark.slow
@needs_data
def test_the_default_tells_when_a_person_is_in_the_room(db):
    db.ingest("t", DATA / "videos/one-by-one-person-detection.mp4", fps=1)
    rows = "time IN (2, 12, 21, 35, 48, 60) ORDER BY time"
    answers = column(db, f"SELECT ask(frame, 'Is there a person in the room?') FROM t WHERE {rows}")
    assert answers == [False, True] * 3
