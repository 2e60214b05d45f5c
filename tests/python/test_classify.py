"""A label for each box, from its crop."""

import pytest
from conftest import RESNET

import viva
from viva import Detection

BOXES = [(0.05, 0.5, 0.25, 0.9), (0.5, 0.5, 0.9, 0.9), (0.6, 0.1, 0.7, 0.2)]


@pytest.fixture
def boxed(counted):
    def things(number) -> list[Detection]:
        return [Detection("thing", 0.9 - 0.3 * i, box) for i, box in enumerate(BOXES[: number % 4])]

    def colour(crop) -> str:
        return "red" if crop[..., 0].mean() > 2 * crop[..., 2].mean() else f"grey {crop.shape[1]}"

    counted.register_function("things", things)
    counted.register_function("colour", colour)
    counted.sql("ALTER TABLE t ADD found AS things(number(frame))")
    return counted


def test_each_box_gets_its_crops_label_in_one_decode(boxed):
    result = boxed.sql("SELECT found, classify(frame, found, colour) FROM t")
    labels = ["red", "grey 77", "grey 19"]
    for found, named in result:
        assert named == [x._replace(label=label) for x, label in zip(found, labels, strict=False)]
    assert (result.stats.calls["colour"], result.stats.frames_decoded) == (180, 120)


def test_a_crop_is_classified_once_whatever_asks(boxed):
    sure = "list_filter(found, lambda d: d.score > 0.5)"
    assert (
        boxed.sql(f"SELECT classify(frame, {sure}, 'colour') FROM t").stats.calls["colour"] == 150
    )
    rest = boxed.sql("SELECT count(*) FROM t WHERE classify(frame, found, colour) = 'grey 19'")
    assert rest.rows() == [(30,)] and rest.stats.calls == {"colour": 30}
    unnested = boxed.sql("SELECT colour(crop(frame, d)) FROM t, unnest(found) AS u(d)")
    assert not unnested.stats.calls and unnested.stats.frames_decoded == 0


def test_classify_waits_for_other_conditions_and_keeps_to_a_budget(boxed):
    named = "classify(frame, found, colour)"
    assert boxed.sql(f"SELECT {named} FROM t WHERE number(frame) = 3").stats.calls["colour"] == 3
    cut = boxed.sql(f"SELECT time FROM t WHERE {named} = 'red' WITH BUDGET 60 CALLS")
    assert cut.stats.calls.total() <= 60 and cut.guarantee.kind == "best-effort"
    assert len(boxed.sql(f"EXPLAIN SELECT {named} FROM t")) > 0


def test_classify_keeps_tracks_and_boxes_without_pixels(boxed):
    flat = [Detection("line", 0.5, (0.2, 0.2, 0.2, 0.6))]
    query = "SELECT track(found), classify(frame, track(found), colour), classify(frame, ?, colour) FROM t"
    for tracked, named, unnamed in boxed.sql(query, [flat]):
        assert [x.track_id for x in named] == [x.track_id for x in tracked] and unnamed == flat


def test_a_real_classifier_gives_what_it_gives_on_the_crop(db, bikes, packages):
    db.ingest("t", bikes, fps=0.5)
    db.create_model("m", packages[RESNET])
    boxes = [Detection("thing", 0.5, box) for box in BOXES]
    named = db.sql("SELECT classify(frame, ?, m) FROM t", [boxes])
    db.drop_cache()
    crops = ", ".join(f"m(crop(frame, {list(box)}))[1]" for box in BOXES)
    for (found,), expected in zip(named, db.sql(f"SELECT {crops} FROM t"), strict=True):
        assert found == [
            (x.label, pytest.approx(x.score, abs=2e-4), box)
            for x, box in zip(expected, BOXES, strict=True)
        ]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("'nothing'", "no model or function"),
        ("number", "TEXT or DETECTIONS"),
        ("video", "constant"),
    ],
)
def test_mistakes_are_named(boxed, model, words):
    with pytest.raises(viva.QueryError, match=words):
        boxed.sql(f"SELECT classify(frame, found, {model}) FROM t")
