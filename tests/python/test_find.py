"""`find` with its real model. The tests share one database, so each picture is encoded once."""

import json

import numpy as np
import pytest
from conftest import DATA, OWL, iou, needs_data, start_python
from footage import ffmpeg
from PIL import Image
from servers import dask_cluster

import viva
from viva import col
from viva._models.checks import pictures
from viva._models.download import download

THINGS = list(pictures.THINGS)


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    """A stop sign, a clock and an orange."""
    path = tmp_path_factory.mktemp("find") / "things.png"
    Image.fromarray(pictures.things()).save(path)
    return path


@pytest.fixture(scope="module")
def db(drawing):
    with viva.connect(drawing.with_name("find.viva")) as database:
        database.ingest("t", drawing)
        database.sql("SELECT find(frame, 'a clock') FROM t")
        yield database


def found(db, arguments, *parameters):
    return db.sql(f"SELECT find(frame, {arguments}) FROM t", parameters).rows()[0][0]


def labels(detections):
    return sorted(detection.label for detection in detections)


def test_each_thing_gets_one_box_with_its_phrase_best_first(db):
    things = found(db, "?", [*THINGS, "giraffe"])
    assert labels(things) == sorted(THINGS)
    assert all(iou(thing.box, pictures.THINGS[thing.label]) > 0.85 for thing in things)
    assert [x.score for x in things] == sorted((x.score for x in things), reverse=True)


def test_a_new_phrase_decodes_nothing_and_a_list_reuses_its_phrases(db):
    first = db.sql("SELECT find(frame, 'a fruit') FROM t").stats
    assert (first.calls, first.frames_decoded, first.pictures_encoded) == ({"find": 1}, 0, 0)
    second = db.sql("SELECT find(frame, ['a wall', 'a fruit'], 0.05) FROM t").stats
    assert second.calls == second.cached == {"find": 1}


def test_a_bare_noun_finds_what_it_does_with_an_article(db):
    for bare, full in (("Clock", "a clock"), ("orange", "an orange")):
        [ours], [theirs] = found(db, "?", bare), found(db, "?", full)
        assert (ours.label, ours.score, ours.box) == (bare, theirs.score, theirs.box)


def test_two_phrases_for_one_thing_give_one_box_in_any_order(db):
    phrases = ["a wall clock", "a clock", "clock"]
    alone = [found(db, "?", phrase)[0] for phrase in phrases]
    best = min(alone, key=lambda x: (-x.score, x.label))
    assert found(db, "?", phrases) == found(db, "?", phrases[::-1]) == [best]


def test_a_list_answers_alike_when_it_is_short_long_or_a_column(db):
    phrases = [*THINGS, "a sign", "a ball", "a pole"]
    short = found(db, "?, 0.02", phrases)
    column = "string_split(? || CASE WHEN time = 0 THEN ',' END, ','), 0.02"
    assert found(db, column, ",".join(phrases)) == short
    many = [f"a {colour} clock" for colour in ("red", "white", "round", "big", "small", "old")]
    many += [f"{phrase}{' ' * n}" for phrase in phrases for n in (0, 1)]
    assert found(db, "?, 0.02", many) == found(db, column, ",".join(many))
    assert labels(found(db, "?", many)).count("stop sign") == 1


def test_a_phrase_may_vary_by_row(db):
    rows = db.sql(
        "SELECT p, find(frame, p) FROM t, unnest(['clock', 'orange', '', ' ', NULL]) AS p"
    )
    assert dict(rows.rows()) == {
        "clock": found(db, "'clock'"),
        "orange": found(db, "'orange'"),
        "": [],
        " ": [],
        None: None,
    }
    varied = "find(frame, ['clock', CASE WHEN time = 0 THEN 'orange' END]) = 'orange'"
    assert db.sql(f"SELECT {varied} FROM t").rows() == [(True,)]


def test_nulls_repeats_and_long_phrases(db):
    assert found(db, "NULL") is None
    assert found(db, "[]") == found(db, "[NULL]") == []
    assert found(db, "['clock', NULL, 'clock']") == found(db, "'clock'")
    long = "a clock " * 20_000
    ours, cut = found(db, "?, 0.02", long), found(db, "?, 0.02", "a clock " * 7)
    assert ours and [x.score for x in ours] == [x.score for x in cut] and ours[0].label == long


def test_min_score_goes_by_place_or_by_name_and_runs_nothing(db):
    [clock] = found(db, "'a clock'")
    for form in ("?", "min_score => ?"):
        assert found(db, f"'a clock', {form}", clock.score) == [clock]
        assert found(db, f"'a clock', {form}", clock.score + 1e-3) == []
    assert not db.sql("SELECT find(frame, 'a clock', 0.02) FROM t").stats.calls


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("find(frame)", "takes an image and what to look for"),
        ("find('a clock', frame)", "argument image of find"),
        ("find(frame, '')", "empty phrase"),
        ("find(frame, ['clock', ' '])", "empty phrase"),
        ("find(frame, 3)", "not for BIGINT"),
        ("find(frame, [['clock']])", "looks for a phrase, a picture or a list"),
        ("find(frame, 'clock', 0.001)", "between 0.02 and 1"),
        ("find(frame, 'clock', time)", "min_score must be a constant"),
        ("find(frame, 'clock', 0.3, min_score => 0.3)", "given twice"),
        ("find(frame, 'clock', score => 0.3)", "min_score"),
        ("find(frame, 'missing.png')", "cannot use missing.png as an example"),
        ("find(frame, 'a clock') = 'clock'", "find has no label 'clock'; did you mean 'a clock'"),
        ("find(frame, ['clock', 'orange'])[1].label = 'pear'", "its labels are clock, orange"),
    ],
)
def test_mistakes(db, expression, message):
    with pytest.raises(viva.Error, match=message):
        db.sql(f"SELECT {expression} FROM t")


def test_a_huge_list_is_refused(db):
    with pytest.raises(viva.QueryError, match="at most 10000 phrases"):
        found(db, "?", [f"thing {n}" for n in range(10_001)])


def test_it_works_where_detections_do(db, tmp_path):
    db.register_function("side", lambda image: f"{len(image) // 10}0 high", returns=str)
    db.add_column("t", "things", viva.find(col("frame"), ["clock", "orange"]))
    assert db.sql("SELECT count(*) FROM t WHERE things = 'orange'").rows() == [(1,)]
    crops = db.sql("SELECT side(crop(frame, o)) FROM t, unnest(things) AS o")
    [(classified,)] = db.sql("SELECT classify(frame, things, side) FROM t")
    assert [x.label for x in classified] == [side for (side,) in crops] and len(crops) == 2
    built = db.table("t").select(viva.find(col("frame"), "clock", min_score=0.02))
    assert built.run().rows() == [(found(db, "'clock', 0.02"),)]
    assert "find(frame, 'a bell')" in str(db.sql("EXPLAIN SELECT find(frame, 'a bell') FROM t"))


def test_hints_samples_and_exports(db, drawing, tmp_path):
    db.sql("CREATE EXPLICIT HINT none FOR t AS time > 5 SUPERSET find(frame, 'a round clock')")
    query = "SELECT count(*) FROM t WHERE find(frame, 'a round clock') = 'a round clock'"
    hinted = db.sql(f"{query} USING HINT none")
    assert hinted.rows() == [(0,)] and not hinted.stats.calls
    assert db.sql(f"{query} WITH ERROR 0.1").rows() == [(1, 1, 1)]
    result = db.sql("SELECT frame, find(frame, 'an orange') FROM t")
    [file] = result.to_images(tmp_path, format="png", boxes=True)
    drawn = np.any(np.array(Image.open(file)) != np.array(Image.open(drawing)), axis=-1)
    assert drawn[256:, 256:].any() and not drawn[:200].any()


@pytest.mark.slow
def test_workers_and_receipts(db, drawing):
    query = "SELECT find(frame, ['clock', 'stop sign']), find(frame, crop(frame, ?)) FROM t"
    result = db.sql(query, [list(pictures.THINGS["orange"])])
    with dask_cluster(1) as client, viva.connect(cluster=client) as remote:
        remote.ingest("t", drawing)
        assert remote.sql(query, [list(pictures.THINGS["orange"])]).rows() == result.rows()
    assert [len(things) for things in result.rows()[0]] == [2, 1]
    receipt = drawing.with_name("receipt.json")
    receipt.write_text(db.sql("SELECT len(find(frame, 'clock')) FROM t").receipt)
    assert db.verify(receipt)


@pytest.mark.slow
def test_a_picture_stands_for_a_phrase(db, drawing):
    file = drawing.with_name("clock.png")
    Image.fromarray(pictures.clock()[28:228, 28:228]).rotate(90).save(file)
    [named] = found(db, "?", str(file))
    assert named.label == str(file) and iou(named.box, pictures.THINGS["clock"]) > 0.85
    assert found(db, "?", np.array(Image.open(file))) == [("example", named.score, named.box)]
    assert labels(found(db, "?", ["orange", str(file)])) == [str(file), "orange"]
    corner = pictures.things()[:256, 256:]
    assert found(db, "crop(?, [0.5, 0, 1, 0.5])", pictures.things()) == found(db, "?", corner) != []
    cut = "crop(frame, find(frame, 'an orange')[1])"
    [orange] = found(db, cut)
    assert orange.label == "example" and iou(orange.box, pictures.THINGS["orange"]) > 0.85
    assert found(db, "?", db.sql(f"SELECT {cut} FROM t").rows()[0][0]) == [orange]


@pytest.mark.slow
def test_cold_and_read_only_answers_are_those_of_a_warm_cache(db, drawing):
    query = "SELECT find(frame, ['a pole', 'a circle'], 0.02) FROM t"
    code = f"""
import json, sys, viva
cold, copy = viva.connect(), viva.connect(sys.argv[2], read_only=True)
cold.ingest("t", sys.argv[1])
results = [cold.sql({query!r}), copy.sql({query!r})]
assert not {{"torch", "transformers"}} & set(sys.modules)
print(json.dumps([(str(x.rows()), x.stats.pictures_encoded) for x in results]))
"""
    output, errors = start_python(code, drawing, drawing.with_name("find.viva")).communicate()
    warm = str(db.sql(query).rows())
    assert output and json.loads(output) == [[warm, 1], [warm, 0]], errors


@pytest.fixture(scope="module")
def reference(db):
    """Gives transformers' scores [patch, phrase] and corners [patch, 4] for a file and phrases."""
    import torch
    import transformers

    revision = next(row[2] for row in db.show_default_models() if row[0] == "find")
    snapshot = download(OWL, revision, ["*.json", "merges.txt", "model.safetensors"])
    model = transformers.OwlViTForObjectDetection.from_pretrained(snapshot)
    processor = transformers.AutoProcessor.from_pretrained(snapshot)

    def run(file, phrases):
        picture = Image.open(file).convert("RGB")
        with torch.inference_mode():
            inputs = processor(text=[phrases], images=picture, truncation=True, return_tensors="pt")
            outputs = model(**inputs)
        centres, sizes = outputs.pred_boxes[0].split(2, dim=-1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clip(0, 1)
        return outputs.logits[0].sigmoid().numpy(), corners.numpy()

    return run


def assert_agrees(db, table, reference, file, phrases):
    scores, corners = reference(file, phrases)
    for phrase, theirs in zip(phrases, scores.T, strict=True):
        [(ours,)] = db.sql(f"SELECT find(frame, ?, 0.02) FROM {table}", [phrase])
        assert ours and abs(ours[0].score - theirs.max()) <= 0.005, phrase
        for _, score, box in ours:
            near = np.flatnonzero(abs(theirs - score) <= 0.005)
            assert max(iou(box, corners[patch]) for patch in near) >= 0.99, phrase


def test_it_agrees_with_transformers(db, drawing, reference):
    phrases = [
        "a stop sign",
        "an orange",
        "A CAFÉ's clock",
        "a cafe\u0301 clock, 10:08",
        "a 时钟 clock",
        "a clock 🕰️ ⏰",
        "a round white clock with two black hands that hangs high on a brown wall by an orange",
    ]
    assert_agrees(db, "t", reference, drawing, phrases)


@pytest.mark.slow
def test_it_agrees_with_transformers_on_a_photograph(db, bikes, reference, tmp_path):
    ffmpeg("-ss 7.5 -i", bikes, "-frames:v 1", tmp_path / "street.png")
    db.ingest("street", tmp_path / "street.png")
    assert_agrees(db, "street", reference, tmp_path / "street.png", ["a bicycle", "a wheel"])


@pytest.mark.slow
def test_things_side_by_side_are_counted_and_a_weak_one_is_tracked(db, tmp_path):
    for step in range(3):
        canvas = np.full((512, 768, 3), (235, 232, 228), np.uint8)
        for place in range(3):
            left = 20 + 180 * place + 50 * step
            canvas[160:346, left : left + 180] = pictures.orange()[36:222, 38:218]
        Image.fromarray(canvas).save(tmp_path / f"{step}.png")
    ffmpeg("-r 5 -i", tmp_path / "%d.png", "-crf 12 -pix_fmt yuv420p", tmp_path / "rolling.mp4")
    db.ingest("rolling", tmp_path / "rolling.mp4")
    counts = db.sql("SELECT len(find(frame, 'fruit')) FROM rolling")
    assert counts.rows() == [(3,)] * 3
    tracked = "FROM rolling, unnest(track(find(frame, 'fruit', 0.1))) AS d"
    [(tracks, best)] = db.sql(f"SELECT count(DISTINCT d.track_id), max(d.score) {tracked}")
    assert tracks == 3 and best < 0.5
    line = "[[0.5, 0], [0.5, 1]]"
    assert len(db.sql(f"SELECT * FROM crossings(rolling, find(frame, 'fruit'), {line})")) == 1


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize(
    ("noun", "counts"),
    [
        ("car", {1: 0, 7: 1, 12: 0, 17: 2, 22: 0, 27: 1}),
        ("bottle", {1: 3, 9: 2, 20: 1, 25: 2, 30: 3, 34: 2}),
    ],
)
def test_it_counts_the_things_in_real_footage(db, noun, counts):
    db.ingest(noun, DATA / f"videos/{noun}-detection.mp4", fps=1)
    seconds = ", ".join(map(str, counts))
    query = f"SELECT floor(time), len(find(frame, ?)) FROM {noun} WHERE floor(time) IN ({seconds})"
    assert dict(db.sql(query, [noun]).rows()) == counts
