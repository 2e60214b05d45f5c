"""A user's model or function named find, ask or caption takes the built-in's place."""

import tarfile

import pytest
from conftest import RESNET
from make_format_sample import SAMPLES

import viva

NAMES = {"find": "DETECTIONS", "ask": "BOOLEAN", "caption": "TEXT"}  # With the built-ins' types.


@pytest.fixture
def classes(db, portrait, packages):
    """What the model that the tests give these names makes of table t."""
    db.ingest("t", portrait)
    db.create_model("resnet", f"hf://{RESNET}")
    return db.sql("SELECT resnet(frame) FROM t").rows()


def type_of_builtin(db, name):
    """This binds the call, and needs no model."""
    db.sql(f"ALTER TABLE t ADD asked AS system.{name}(frame, 'a tie')")
    return next(row[1] for row in db.sql("DESCRIBE t") if row[0] == "asked")


@pytest.mark.parametrize("name", NAMES)
def test_a_model_of_another_task(db, classes, name):
    db.create_model(name.upper(), f"hf://{RESNET}")
    assert db.sql(f"SELECT {name}(frame) FROM t").rows() == classes
    assert type_of_builtin(db, name) == NAMES[name]
    with pytest.raises(viva.QueryError, match="already a model"):
        db.create_model(name, f"hf://{RESNET}")
    with pytest.raises(viva.QueryError, match="stands in for"):
        db.sql(f"SET MODEL FOR {name} = resnet")
    db.sql(f"DROP MODEL {name}")
    with pytest.raises(viva.QueryError, match=f"{name} needs a model for"):
        db.sql(f"SET MODEL FOR {name} = resnet")


@pytest.mark.parametrize("name", NAMES)
def test_a_function(db, name):
    db.register_function(name, lambda text, part: text.find(part), returns=int)
    assert db.sql(f"SELECT {name}('haystack', 'st')").rows() == [(3,)]


def test_older_built_ins_keep_their_task(db, classes):
    with pytest.raises(viva.QueryError, match="needs a model for detection"):
        db.create_model("object_detection", f"hf://{RESNET}")


def test_models_of_format_1(classes, portrait, tmp_path):
    """The sample was made by `CREATE MODEL name FROM 'hf://…'` with RESNET, for each name."""
    with tarfile.open(SAMPLES / "1-names.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    with viva.connect(tmp_path / "sample.viva") as old:
        old.ingest("t", portrait)
        for name in NAMES:
            assert old.sql(f"SELECT {name}(frame) FROM t").rows() == classes


@pytest.mark.slow
@pytest.mark.parametrize("create", ["CREATE MODEL", "CREATE MODEL IF NOT EXISTS"])
def test_a_model_that_comes_after_the_built_in_was_used(db, classes, create):
    found = db.sql("SELECT find(frame, 'a man', 0.02) FROM t").rows()
    db.sql(f"{create} find FROM 'hf://{RESNET}'")
    assert db.sql("SELECT find(frame) FROM t").rows() == classes
    again = db.sql("SELECT system.find(frame, 'a man', 0.02) FROM t")
    assert found != [([],)] and again.rows() == found and not again.stats.calls
    assert [row[1] for row in db.show_models() if row[0] == "find"] == ["classification"]
