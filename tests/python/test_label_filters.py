"""`only` and `count_of` do the same work, and give the same answers, as list_filter."""

# ruff: noqa: F811 - the tests name the imported fixtures as parameters.
import numpy as np
import pytest
from PIL import Image
from scenes import FIRST_OF
from test_detections import made, street  # noqa: F401

import viva
from viva import col

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_labels_take_either_spelling(street):
    [(couches,)] = street.sql("SELECT count(*) FROM t WHERE objects = 'couch'")
    counts = street.table("t").select(
        viva.count_of(col("objects"), "sofa"), viva.only(col("objects"), ["sofa"])
    )
    assert couches > 0
    assert [(n, len(kept)) for n, kept in counts.run() if n] == [(1, 1)] * couches


def test_a_hint_about_the_long_form_serves_the_short(street):
    """Hints match expressions, so this holds only if the two forms are one."""
    street.sql("""
        CREATE EXPLICIT HINT early FOR t AS frame_number < 3
        SUPERSET len(list_filter(objects, lambda x: x.label IN ('car', 'person'))) > 0""")
    result = street.sql(
        "SELECT count(*) FROM t WHERE count_of(objects, ['car', 'person']) > 0 USING HINT early"
    )
    assert result.stats.calls == {"object_detection": 3}


def test_redaction_sees_weak_boxes_through_only(street, tmp_path):
    rows = street.sql(
        "SELECT frame, count_of(objects, 'person') FROM t WHERE frame_number = ?",
        [FIRST_OF["weak person"]],
    )
    assert rows.rows()[0][1] == 0
    for label, is_blurred in [("person", True), ("car", False)]:
        [file] = rows.to_images(tmp_path, format="png", redact=f"only(objects, '{label}')")
        assert (np.array(Image.open(file))[20:28, 20:36].std() < 1) == is_blurred


@pytest.mark.parametrize(
    "name", ["only", "count_of", "color", "plates", "same_plate", "plate_vote"]
)
def test_a_users_function_takes_the_name(street, name):
    street.register_function(name, lambda n: n + 1, returns=int)
    assert street.sql(f"SELECT {name}(1), system.count_of(['a'], 'a')").rows() == [(2, 1)]


@pytest.mark.parametrize("name", ["plates", "color"])
def test_a_users_model_takes_the_name(street, made, name):
    street.create_model(name, made / "exported")
    assert street.sql(f"SELECT count(*) > 0 FROM t WHERE {name}(frame) = 'car'").rows() == [(True,)]
