"""A label that a model does not have is an error, and not an empty answer."""

import pytest
import torch

import viva
from viva import col

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LABELS = ["bicycle", "person", "traffic light"]


def create(db, name, folder, labels):
    """A classifier that always gives its first label."""
    layer = torch.nn.Linear(3 * 8 * 8, len(labels))
    torch.nn.init.zeros_(layer.weight)
    layer.bias.data = -9.0 * torch.arange(len(labels))
    module = torch.nn.Sequential(torch.nn.Flatten(), layer)
    torch.jit.trace(module, torch.zeros(1, 3, 8, 8)).save(file := folder / f"{name}.pt")
    db.create_model(
        name, file, task="classification", labels=labels, size=8, mean=[0] * 3, std=[1] * 3
    )
    return file


@pytest.fixture
def street(db, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    db.ingest("t", clip, fps=1)
    create(db, "m", tmp_path, LABELS)
    db.register_function(
        "own", lambda frame: [viva.Detection("cart")], returns=list[viva.Detection]
    )
    db.sql("ALTER TABLE t ADD objects AS m(frame)")
    return db


COMPARISONS = [
    *(
        f"SELECT 1 FROM t WHERE {condition}"
        for condition in [
            "objects = {}",
            "{} = m(frame, min_score => 0.5)",
            "NOT objects <> {}",
            "objects IN ('person', {})",
            "objects IN ['person', {}]",
            "objects IN (transcript, {})",
            "objects LIKE {}",
            "regexp_matches(objects, {})",
            "list_contains(objects, {})",
            "objects[1].label IS NOT DISTINCT FROM {}",
            "lower(objects[1].label) = {}",
            "coalesce(objects[1].label, 'none') = {}",
            "CASE objects[1].label WHEN {} THEN TRUE END",
            "len(list_filter(objects, lambda o: o.label = {})) > 0",
            "count_of(objects, {}) > 0",
            "len(only(objects, ['person', {}])) > 0",
            "only(objects, ['person', 'bicycle']) = {}",
            "classify(frame, objects, m) = {}",
            "(SELECT max(objects[1].label) FROM t) = {}",
        ]
    ),
    "SELECT 1 FROM t, unnest(objects) AS o WHERE o.label = {}",
    "SELECT 1 FROM (SELECT unnest(objects) AS o FROM t) WHERE o.label = {}",
    "SELECT 1 FROM (SELECT track(objects) AS x FROM t) WHERE x = {}",
    "SELECT 1 FROM (SELECT objects AS x FROM t UNION ALL SELECT objects FROM t) WHERE x = {}",
    "SELECT 1 FROM (SELECT 1) LEFT JOIN (SELECT objects AS x FROM t) ON TRUE WHERE x = {}",
    "SELECT 1 FROM t, unnest(objects) AS o GROUP BY o.label HAVING o.label = {}",
    "SELECT 1 FROM t HAVING mode(objects[1].label) = {}",
    "SELECT 1 FROM visits(t, objects, [[0, 0], [1, 0], [1, 1], [0, 1]]) WHERE label = {}",
    "CORRECT t SET objects = 'person' FOR {}",
]


@pytest.mark.parametrize("statement", COMPARISONS)
def test_wherever_a_label_is_compared(street, statement):
    with pytest.raises(viva.QueryError, match=r"m has no label.* 'bike'; did you mean 'bicycle'"):
        street.sql(statement.format("'bike'"))
    assert street.sql(statement.format("'bicycle'")).rows()


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("Person", "mean 'person'"),
        ("bicycles", "mean 'bicycle'"),
        ("people", "mean 'person'"),
        ("persno", "mean 'person'"),
        ("light", "mean 'traffic light'"),
        ("zebra", "its labels are bicycle, person, traffic light"),
    ],
)
def test_the_error_suggests_a_label(street, typed, advice):
    with pytest.raises(viva.QueryError, match=advice):
        street.table("t").where(col("objects") == typed).run()


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("objects = 'person'", 0),
        ("own(frame) = 'bike'", 0),
        ("upper(objects[1].label) = 'BICYCLE'", 5),
        ("objects[1].label || 's' = 'bicycles'", 5),
        ("if(time > 0, objects[1].label, 'start') = 'start'", 1),
        ("if(time > 0, objects, own(frame)) = 'cart'", 1),
        ("classify(frame, objects, own) = 'cart'", 5),
        ("objects ILIKE 'BI%'", 5),
        ("objects > 'bib'", 5),
    ],
)
def test_a_value_that_can_occur_is_no_error(street, condition, count):
    assert street.sql(f"SELECT count(*) FROM t WHERE {condition}").rows() == [(count,)]


def test_a_correction_adds_its_label(street):
    street.sql("CORRECT t SET objects = 'tandem' WHERE time = 0")
    assert street.sql("SELECT time FROM t WHERE objects = 'tandem'").rows() == [(0,)]
    with pytest.raises(viva.QueryError, match="did you mean 'tandem'"):
        street.sql("SELECT time FROM t WHERE objects = 'tandme'")


def test_the_database_knows_the_labels_without_the_model(clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip)
        create(db, "m", tmp_path, LABELS).unlink()
    with viva.connect(tmp_path / "a.viva") as db, pytest.raises(viva.QueryError, match="bicycle"):
        db.sql("SELECT 1 FROM t WHERE m(frame) = 'bike'")


def test_a_choice_by_accuracy_passes_over_a_model_that_lacks_the_label(street, tmp_path):
    create(street, "narrow", tmp_path, ["person", "dog"])
    street.set_accuracy("narrow", "image_classification", 0.6)
    street.set_accuracy("m", "image_classification", 0.7)
    query = (
        "SELECT count(*) FROM t WHERE image_classification(frame) = '{}' WITH MODEL ACCURACY 0.5"
    )
    assert street.sql(query.format("bicycle")).rows() == [(5,)]
    with pytest.raises(viva.QueryError, match="has no label 'bike'"):
        street.sql(query.format("bike"))


def test_no_model_takes_a_built_ins_name(street, tmp_path):
    models = {"m"} | {name for name, *_ in street.sql("SHOW DEFAULT MODELS")}
    file = create(street, "other", tmp_path, LABELS)
    # These give way, since a database from before them may have a model of that name.
    newer = {"plates", "same_plate", "plate_vote", "count_of", "only", "color"}
    names = {name for (name,) in street.sql("SHOW FUNCTIONS")} - models - newer - {"other"}
    assert {"clip", "classify", "corrected", "similarity", "len", "own"} <= names
    for name in names:
        with pytest.raises(viva.QueryError, match="there is already a function|cannot name"):
            street.create_model(name, file)
