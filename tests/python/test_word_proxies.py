"""Searches that a query's words steer, counted with a toy model that embeds colours."""

import json
import shutil

import numpy as np
import onnx
import pytest
from footage import ffmpeg

import viva

ROWS = 600
RED = [77, 263, 431]  # These frames are red, and the others of the first 590 are blue.
GREEN = range(590, ROWS)
COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}
FIRST_RED = "SELECT frame_number FROM t WHERE things(frame) = 'red' LIMIT 3"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = np.full((ROWS, 16, 16, 3), (40, 40, 200), np.uint8)
    frames[RED], frames[GREEN] = (200, 40, 40), (40, 200, 40)
    path = tmp_path_factory.mktemp("colours") / "colours.avi"  # All its packets have one size.
    ffmpeg(
        "-f rawvideo -pix_fmt rgb24 -s 16x16 -i - -c:v rawvideo -pix_fmt yuv420p",
        path,
        stdin=frames.tobytes(),
    )
    return path


@pytest.fixture
def package(tmp_path):
    """A frame's vector is its mean colour, and a text's is that of the colour of its first letter."""
    folder = tmp_path / "package"
    folder.mkdir()
    table = np.full((258, 3), 0.1, np.float32)
    for name, colour in COLOURS.items():
        table[ord(name[0])] = colour
    graphs = {
        "main": "g (float[n, 3, 8, 8] x) => (float[n, 3] y) { p = GlobalAveragePool(x) y = Flatten(p) }",
        "text": """g (float[1, 8] x) => (float[1, 3] y) <int64 one = {1}> {
            first = Gather<axis = 1>(x, one) id = Cast<to = 7>(first) y = Gather(table, id) }""",
    }
    for name, text in graphs.items():
        model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + text)
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
        onnx.save(model, folder / f"{name}.onnx")
    ids = list(range(256))
    tokenizer = {
        "bytes": ids,
        "last_bytes": ids,
        "merges": [],
        "start": 256,
        "end": 257,
        "length": 8,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    manifest = {
        "format": 1,
        "task": "embedding",
        "precision": "fp32",
        "graphs": {name: {"file": f"{name}.onnx", "format": "onnx"} for name in graphs},
        "files": {"tokenizer": "tokenizer.json"},
        "preprocessing": {
            "resize": {"width": 8, "height": 8},
            "filter": "bilinear",
            "mean": [0, 0, 0],
            "std": [1, 1, 1],
        },
        "dimensions": 3,
        "batch_size": 8,
        "thresholds": {"floor": 0},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def things(frame):
    return [viva.Detection(list(COLOURS)[frame[0, 0].argmax()], 0.9, viva.Box(0, 0, 1, 1))]


def register_things(db, cost=0.5):
    db.register_function("things", things, returns=list[viva.Detection], version=1, cost=cost)


@pytest.fixture
def cold(video, package, tmp_path):
    """The embedding model has been measured on one frame."""
    with viva.connect(tmp_path / "a.viva", threads=1) as db:
        db.ingest("t", video)
        db.create_model("embedding", package)
        db.sql("SELECT embedding(frame) FROM t WHERE frame_number = 0")
        register_things(db)
        yield db


@pytest.fixture
def warm(cold):
    cold.sql("MATERIALIZE embedding(frame) ON t")
    return cold


def proxies(db, query):
    """The words that EXPLAIN shows, after a + or a - for their direction."""
    lines = [line.strip() for line, *_ in db.sql("EXPLAIN " + query)]
    starts = {"- proxy similarity to '": "+", "- proxy distance from '": "-"}
    return sorted(
        sign + line.removeprefix(start).rpartition("': ")[0]
        for line in lines
        for start, sign in starts.items()
        if line.startswith(start)
    )


def test_a_limit_takes_one_call_for_the_words_and_few_tests(warm, monkeypatch):
    result = warm.sql(FIRST_RED)
    assert sorted(n for (n,) in result) == RED and result.guarantee.kind == "exact"
    assert result.stats.calls["embedding"] == 1 and result.stats.calls["things"] <= 8
    assert warm.sql(FIRST_RED).stats.calls == {}
    warm.sql("DROP CACHE FOR things")
    monkeypatch.setenv("VIVA_DISABLED_RULES", "word_proxies")
    assert warm.sql(FIRST_RED).stats.calls["things"] > 200


def test_a_negated_label_is_sought_far_from_its_words(warm):
    result = warm.sql(
        "SELECT frame_number FROM t WHERE things(frame) != 'blue' AND frame_number < 590 LIMIT 3"
    )
    assert sorted(n for (n,) in result) == RED and result.stats.calls["things"] <= 8


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("things(frame) IN ('red', 'green')", ["+green", "+red"]),
        ("NOT (things(frame) = 'red' OR things(frame) != 'green')", ["+green", "-red"]),
        ("len(list_filter(things(frame), lambda x: x.label = 'red')) >= 3", ["+red"]),
        ("len(list_filter(things(frame), lambda x: x.label = 'red')) = 0", ["-red"]),
        ("(things(frame) = 'red') IS NOT TRUE", ["-red"]),
        ("len(things(frame)) > 0", []),
        ("things(frame) = 'it''s a.jpg'", ["+it's a.jpg"]),
        ("object_detection(frame) = 'bus'", ["+bus"]),
        ("ask(frame, 'Is the gate open?')", ["+Is the gate open?"]),
        ("ask(frame, 'Is the gate open?') = FALSE", ["-Is the gate open?"]),
        ("ask(frame, 'What?', choices => ['a cap', 'a helmet']) = 'a cap'", ["+a cap"]),
        ("ask(frame, 'Is it ' || frame_number || '?')", []),
        ("len(find(frame, 'a forklift')) > 1", ["+a forklift"]),
        ("len(find(frame, ['forklift', 'pallet'])) = 0", ["-forklift", "-pallet"]),
        ("find(frame, ['forklift', 'pallet']) = 'pallet'", ["+pallet"]),
    ],
)
def test_explain_shows_the_words_and_their_direction(warm, condition, expected):
    assert proxies(warm, f"SELECT time FROM t WHERE {condition} LIMIT 1") == expected


def test_a_function_that_only_has_the_name_of_ask_declares_no_words(warm):
    warm.register_function("ask", lambda frame, text: True, returns=bool, version=1, cost=0.5)
    assert proxies(warm, "SELECT time FROM t WHERE ask(frame, 'red') LIMIT 1") == []


def test_misleading_words_change_no_answer(warm):
    def mislabelled(frame):
        return [viva.Detection("blue", 0.9, viva.Box(0, 0, 1, 1))] * int(frame[0, 0].argmax() == 0)

    warm.register_function("wrong", mislabelled, returns=list[viva.Detection], version=1, cost=0.5)
    query = "SELECT frame_number FROM t WHERE wrong(frame) = 'blue' "
    for ending in ("LIMIT 3", "WITH RECALL 0.9, SEED 1"):
        assert proxies(warm, query + ending) == ["+blue"]
        assert sorted(n for (n,) in warm.sql(query + ending)) == RED
        warm.sql("DROP CACHE FOR wrong")


def test_a_budget_goes_to_the_likeliest_rows(warm):
    query = "SELECT frame_number FROM t WHERE things(frame) = 'red' WITH SEED 1, BUDGET {} CALLS"
    assert warm.sql(query.format(0)).stats.calls == {}
    result = warm.sql(query.format(40))
    assert [n for (n,) in result] == RED and result.stats.calls.total() <= 40


def test_an_estimate_is_offered_the_words(warm):
    query = "SELECT count(*) FILTER (things(frame) = 'green') AS n FROM t WITH ERROR 20, SEED 1"
    assert proxies(warm, query) == ["+green"]
    [(_, low, high)] = warm.sql(query)
    assert low <= len(GREEN) <= high


def test_words_are_not_embedded_where_that_cannot_pay(warm):
    assert proxies(warm, "SELECT time FROM t WHERE things(frame) = 'red'") == []
    register_things(warm, cost=1e-9)
    assert proxies(warm, FIRST_RED) == []
    assert "embedding" not in warm.sql(FIRST_RED).stats.calls
    register_things(warm)
    warm.sql("MATERIALIZE things(frame) ON t")
    assert (
        warm.sql("SELECT time FROM t WHERE things(frame) = 'green' WITH RECALL 0.9").stats.calls
        == {}
    )


def test_frames_are_embedded_only_once_a_limit_has_failed_for_as_long(cold):
    common = cold.sql("SELECT time FROM t WHERE things(frame) = 'blue' LIMIT 5")
    assert common.stats.calls["embedding"] <= 1
    rare = cold.sql(FIRST_RED)
    assert sorted(n for (n,) in rare) == RED
    assert rare.stats.calls["embedding"] == ROWS and rare.stats.calls["things"] < 100


def test_frames_are_embedded_for_a_recall_only_if_they_are_much_cheaper(cold):
    query = "SELECT time FROM t WHERE things(frame) = 'green' WITH RECALL 0.5, SEED 1"
    assert cold.sql(query + ", BUDGET 50 CALLS").stats.calls["embedding"] <= 1
    cold.sql("DROP CACHE FOR things")
    register_things(cold, cost=1e-6)
    assert cold.sql(query).stats.calls["embedding"] == 0
    cold.sql("DROP CACHE FOR things")
    register_things(cold)
    assert cold.sql(query).stats.calls["embedding"] >= ROWS - 1


def test_no_model_is_chosen_for_the_words(db, video):
    db.ingest("t", video)
    register_things(db)
    assert list(db.sql(FIRST_RED).stats.calls) == ["things"] and db.show_models().rows() == []


def test_a_package_that_is_gone_is_not_fetched(video, package, tmp_path, monkeypatch):
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    folder = package.rename(tmp_path / "toy--colours")
    with viva.connect(tmp_path / "a.viva") as db:
        db.create_model("embedding", "hf://toy/colours")
        db.ingest("t", video, materialize=["embedding(frame)"])
        register_things(db)
        assert proxies(db, FIRST_RED) == ["+red"]
    shutil.rmtree(folder)
    fetched = []
    monkeypatch.setattr("viva._fetch.subprocess.run", lambda *command, **_: fetched.append(command))
    with viva.connect(tmp_path / "a.viva") as db:
        register_things(db)
        assert proxies(db, FIRST_RED) == []
        assert list(db.sql(FIRST_RED).stats.calls) == ["things"] and not fetched


def test_the_words_serve_a_read_only_database_a_past_version_and_a_receipt(warm, tmp_path):
    with viva.connect(tmp_path / "a.viva", read_only=True, threads=1) as reader:
        register_things(reader)
        assert reader.sql(FIRST_RED).stats.calls["things"] <= 8
    past = FIRST_RED.replace("FROM t", "FROM t AT (TIMESTAMP => now())")
    assert proxies(warm, past) == ["+red"]
    assert warm.verify(warm.sql(FIRST_RED).receipt)
