"""How a detector's cached results are read: thresholds, merging and spellings."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from conftest import DATA, DETR, ROOT, iou, needs_data
from PIL import Image
from scenes import FIRST_OF, FRAMES_A_SCENE, SAMPLE, SCENES, seen, write_detector, write_scenes
from senders import Feed, wait_until

import viva
from viva import call, col

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

RAW = {name: [label for label, _, _ in found] for name, found in SCENES.items()}
MERGED = RAW | {"car or truck": ["car"], "two people": ["person", "person"]}
USUAL = MERGED | {"weak person": [], "weak dog": ["truck"]}


def respelt(scenes):
    return {name: [{"sofa": "couch"}.get(x, x) for x in found] for name, found in scenes.items()}


def scenes_where(db, condition="TRUE", table="t"):
    numbers = {n for (n,) in db.sql(f"SELECT frame_number FROM {table} WHERE {condition}")}
    return {name for name, first in FIRST_OF.items() if first in numbers}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_detector(folder / "exported", source="hf://tests/scenes")
    write_scenes(folder / "scenes.mp4")
    write_scenes(folder / "scenes.ts")
    return folder


@pytest.fixture
def street(db, made):
    db.create_model("object_detection", made / "exported")
    db.ingest("t", made / "scenes.mp4")
    db.sql("ALTER TABLE t ADD objects AS object_detection(frame)")
    return db


def test_one_thing_gets_one_box_and_no_option_reruns_the_model(street):
    assert seen(street, "objects") == respelt(USUAL)
    assert seen(street, "object_detection(frame, min_score => 0.5)") == respelt(MERGED)
    raw = call("object_detection", col("frame"), min_score=0.1, merge=False)
    result = street.table("t").select(raw).run()
    assert [[d.label for d in found] for (found,) in result][::FRAMES_A_SCENE] == [
        *respelt(RAW).values()
    ]
    assert result.stats.calls == {}


def test_a_test_of_labels_agrees_with_the_boxes_that_are_shown(street):
    """A zone map holds the best truck, and the car that is merged with another truck."""
    for _ in ("cold", "warm"):
        for label in ("person", "bicycle", "car", "truck", "dog", "couch"):
            expected = {name for name, found in respelt(USUAL).items() if label in found}
            assert scenes_where(street, f"objects = '{label}'") == expected
    both = "SELECT max(len(objects)) FROM t WHERE objects = 'person'"
    assert street.sql(both).rows() == [(2,)]


def test_warm_queries_read_boxes_only_where_merging_matters(street):
    def loaded(condition):
        return street.sql(f"SELECT count(*) FROM t WHERE {condition}").stats.bytes_loaded

    loaded("objects = 'person'")
    unmerged = "object_detection(frame, merge => false)"
    assert loaded("objects = 'person'") == loaded(f"{unmerged} = 'person'")
    assert loaded("objects = 'tv'") < loaded("objects = 'person'") < loaded("objects = 'truck'")
    assert loaded("objects = 'dog'") == loaded("objects = 'tv'")


@pytest.mark.parametrize(
    "edit", [{"source": "my own"}, {"thresholds": {"floor": 0.1, "default": 0.51}}]
)
def test_a_users_own_manifest_has_the_last_word(street, made, tmp_path, edit):
    manifest = shutil.copytree(made / "exported", tmp_path / "mine") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | edit))
    street.create_model("mine", manifest.parent)
    assert seen(street, "mine(frame)") == respelt(MERGED)


def test_a_models_own_spellings_still_find_the_label(street):
    for condition in (
        "objects = 'sofa'",
        "objects IN ('sofa', 'motorbike')",
        "list_contains(objects, 'sofa')",
        "len(list_filter(objects, lambda d: list_contains(['sofa'], d.label))) > 0",
    ):
        assert scenes_where(street, condition) == {"sofa", "cat on a sofa"}, condition
    with pytest.raises(viva.QueryError, match="did you mean 'couch'"):
        scenes_where(street, "objects LIKE 'sofa%'")
    street.sql("CORRECT t SET objects = NULL FOR 'sofa'")
    assert seen(street, "objects")["cat on a sofa"] == ["cat"]


def test_a_model_with_labels_of_its_own_keeps_them(street, made, tmp_path):
    manifest = shutil.copytree(made / "exported", tmp_path / "mine") / "manifest.json"
    manifest.write_text(manifest.read_text().replace("motorbike", "lamp"))
    street.create_model("furniture", manifest.parent)
    assert seen(street, "furniture(frame)")["sofa"] == ["sofa"]


@pytest.mark.parametrize("option", ["tiles => 3", "merge => NULL", "tiles => time > 1"])
def test_a_switch_is_a_constant_truth(street, option):
    with pytest.raises(viva.QueryError, match=option.split()[0]):
        street.sql(f"SELECT object_detection(frame, {option}) FROM t")


def test_retention_and_purge_count_weak_boxes(street, made):
    Feed(street, "door", made / "scenes.ts").finish()
    street.sql("UPDATE door SET recorded_at = now() - INTERVAL 8 DAY")
    street.sql("ALTER TABLE door ADD objects AS object_detection(frame)")
    street.sql("ALTER TABLE door SET RETENTION 7 DAYS EXCEPT WHERE objects IN ('person', 'truck')")
    kept = {"weak person", "car or truck", "rider", "two people", "weak dog"}
    assert scenes_where(street, table="door") == kept
    street.sql("PURGE FROM door WHERE objects = 'person'")
    assert scenes_where(street, table="door") == {"car or truck", "weak dog"}


def test_redaction_blurs_weak_boxes(street, tmp_path):
    rows = street.sql("SELECT frame FROM t WHERE frame_number = ?", [FIRST_OF["weak person"]])

    def is_blurred(redact):
        [file] = rows.to_images(tmp_path, format="png", redact=redact)
        return np.array(Image.open(file))[20:28, 20:36].std() < 1

    assert is_blurred("objects")
    assert is_blurred("list_filter(objects, lambda d: d.label = 'person')")
    assert not is_blurred("object_detection(frame, min_score => 0.9)")


def test_a_vehicle_with_two_labels_crosses_once(db, clip):
    def vehicles(n: int) -> list[viva.Detection]:
        scores = (0.8, 0.3) if n < 50 else (0.6, 0.7)
        return [
            viva.Detection(label, score, (0.4 + dx, n / 150, 0.6 + dx, n / 150 + 0.15))
            for label, score, dx in zip(("car", "truck"), scores, (0, 0.01), strict=True)
        ]

    db.ingest("t", clip)
    db.register_function("vehicles", vehicles)
    line = "[[0, 0.7], [1, 0.7]]"
    assert len(db.sql(f"SELECT * FROM crossings(t, vehicles(frame_number), {line})")) == 1


def test_merging_agrees_with_comparing_every_pair(db, clip):
    def crowd(n: int) -> list[viva.Detection]:
        rng = np.random.default_rng(n)
        corners = rng.uniform(0, 0.1, (60, 4)) + [0.1, 0.1, 0.3, 0.3]
        labels = rng.choice(["car", "truck", "kite", "person"], 60)
        return [
            viva.Detection(str(x), rng.random(), box)
            for x, box in zip(labels, corners, strict=True)
        ]

    def is_duplicate(a, b):
        return {a.label, b.label} == {"car", "truck"} and iou(a.box, b.box) > 0.7

    db.ingest("t", clip, fps=2)
    db.register_function("crowd", crowd)
    for found, tracked in db.sql("SELECT crowd(frame_number), track(crowd(frame_number)) FROM t"):
        kept = []
        for one in sorted(found, key=lambda d: -d.score):
            if not any(is_duplicate(one, better) for better in kept):
                kept.append(one)
        assert len(kept) < len(found)
        assert [d.box for d in tracked] == [d.box for d in found if d in kept]


@pytest.fixture
def old_file(tmp_path):
    """What release 0.1 made of the scenes. Neither the models nor the video are on this machine."""
    with tarfile.open(SAMPLE) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path / "sample.viva"


@pytest.mark.parametrize("read_only", [False, True])
def test_an_old_database_gets_the_defaults_and_keeps_its_past(old_file, read_only):
    answers = json.loads(old_file.with_name("answers.json").read_bytes())
    then = f"t AT (VERSION => {answers['version']})"
    with viva.connect(old_file, read_only=read_only) as db:
        assert seen(db, "objects") == USUAL
        assert seen(db, "things") == respelt(MERGED)
        assert scenes_where(db, "things = 'sofa'") == {"sofa", "cat on a sofa"}
        assert seen(db, "objects", then) == seen(db, "things", then) == answers["objects"] == RAW
        receipt = db.sql("SELECT object_detection(frame) FROM door").receipt
    with viva.connect(old_file) as db:
        assert len(db.sql("SHOW VERSIONS")) == answers["version"] + 1
        for issued in (old_file.with_name("receipt.json"), receipt):
            checked = db.verify(issued, sample=0).checked
            assert any("running the query again" in line for line in checked)


def test_old_corrections_apply_to_the_boxes_that_they_were_made_on(old_file):
    with viva.connect(old_file) as db:
        assert seen(db, "objects", "fixed") == USUAL | {"weak dog": ["truck", "cat"]}
        assert seen(db, "things", "fixed") == respelt(MERGED) | {"sofa": ["motorcycle"]}


def test_an_old_retention_keeps_what_it_kept(old_file, made):
    with viva.connect(old_file) as db:
        db.sql("UPDATE door SET recorded_at = TIMESTAMP '1900-01-01'")
        Feed(db, "other", made / "scenes.ts").finish()  # Retention runs beside streams.
        wait_until(lambda: "empty" not in scenes_where(db, table="door"))
        assert scenes_where(db, table="door") == {"sofa", "cat on a sofa", "two people", "weak dog"}


@needs_data
@pytest.mark.slow
def test_detr_is_right_seven_times_in_ten_and_counts_people(packages, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from detection_quality import people_a_frame, score_detector

    quality = score_detector(f"hf://{DETR}", DATA / "coco")
    assert quality.precision >= 0.7 and quality.recall >= 0.5
    found, truth = people_a_frame(f"hf://{DETR}", DATA, every=40)
    assert found == pytest.approx(truth, rel=0.1)


def test_the_command_finds_a_label_by_its_common_spelling(made, tmp_path):
    shutil.copytree(made / "exported", tmp_path / DETR.replace("/", "--"))
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "viva",
            "find",
            "couches",
            made / "scenes.mp4",
            "--out",
            tmp_path / "out",
        ],
        env=os.environ | {"VIVA_MODELS": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "of object_detection" in done.stderr and list(tmp_path.glob("out/*.mp4")), done.stderr
