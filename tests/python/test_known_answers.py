"""The checks of the defaults: sound packages pass them, and packages with real faults do not."""

import re
from pathlib import Path

import package_faults as faults
import pytest
from conftest import DETR, DINO, OWL, RESNET, SIGLIP, TEST_MODELS

import viva
from viva._models.checks.answers import CHECKS
from viva._models.checks.trial import CheckFailed
from viva._models.faces import FACE_MODELS
from viva._models.ocr import OCR_MODELS, TEXT_FINDER, TEXT_READER
from viva._models.shipped import SHIPPED

pytestmark = pytest.mark.usefixtures("face_models")

DFINE = "ustc-community/dfine-nano-coco"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
WHISPER = "openai/whisper-base"
YUNET, SFACE, EMOTION = FACE_MODELS


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def package_of(hub_id):
    """DETR stands in for D-FINE, which the tests cannot get."""
    if hub_id in FACE_MODELS | OCR_MODELS:
        return TEST_MODELS / hub_id.replace("/", "--")
    with viva.connect() as db:
        db.create_model("m", f"hf://{DETR if hub_id == DFINE else hub_id}")
        return Path(db.show_models().rows()[0][4])


def test_every_default_is_pinned_and_has_a_check(db):
    pinned = {row[1].removeprefix("hf://"): row[2] for row in db.show_default_models()}
    assert set(pinned) == set(CHECKS)
    assert all(re.fullmatch("[0-9a-f]{40}", revision or "") for revision in pinned.values())
    # At any other revision, a shipped graph is not used, and the model needs PyTorch.
    for hub_id in pinned.keys() - {DFINE, *FACE_MODELS, *OCR_MODELS}:
        shipped = faults.read_manifest(SHIPPED / hub_id.replace("/", "--"))
        assert shipped["revision"] == pinned[hub_id]


@pytest.mark.parametrize(
    "hub_id",
    [RESNET, *FACE_MODELS, *OCR_MODELS, slow(DFINE)],
)
def test_a_sound_package_passes(hub_id):
    """The others pass as they are fetched, in test_default_models.py."""
    CHECKS[hub_id].run(hub_id, package_of(hub_id))


@pytest.mark.parametrize(
    ("hub_id", "fault"),
    [
        (RESNET, faults.swapped_channels),
        (RESNET, faults.wrong_normalisation),
        (RESNET, faults.shifted_labels),
        slow(RESNET, faults.damaged_weights),
        (RESNET, faults.wrong_kernel),
        slow(DETR, faults.swapped_channels),
        slow(DETR, faults.wrong_normalisation),
        slow(DFINE, faults.shifted_labels),
        slow(DINO, faults.swapped_channels),
        slow(DINO, faults.damaged_weights),
        slow(SIGLIP, faults.wrong_normalisation),
        slow(OWL, faults.swapped_channels),
        slow(SMOLVLM, faults.swapped_channels),
        slow(WHISPER, faults.shifted_words),
        (YUNET, faults.wrong_scale),
        (YUNET, faults.random_weights),
        (SFACE, faults.wrong_normalisation),
        slow(SFACE, faults.random_weights),
        (EMOTION, faults.shifted_labels),
        slow(EMOTION, faults.random_weights),
        slow(TEXT_FINDER, faults.wrong_scale),
        slow(TEXT_FINDER, faults.random_weights),
        (TEXT_READER, faults.shifted_labels),
        slow(TEXT_READER, faults.random_weights),
    ],
)
def test_a_fault_is_caught_by_the_answer(hub_id, fault, tmp_path):
    fault(package := faults.copy_of(package_of(hub_id), tmp_path / "package"))
    with pytest.raises(CheckFailed, match="expected (?!an answer).*, but got "):
        CHECKS[hub_id].run(hub_id, package)


@pytest.mark.parametrize(("hub_id", "partner"), [(YUNET, SFACE), (TEXT_FINDER, TEXT_READER)])
def test_a_model_is_not_blamed_for_its_partner(hub_id, partner, tmp_path, monkeypatch):
    broken = faults.copy_of(package_of(partner), tmp_path / partner.replace("/", "--"))
    faults.no_graph(broken)
    with pytest.raises(CheckFailed, match="expected an answer.*cannot load the graph"):
        CHECKS[partner].run(partner, broken)
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path))
    CHECKS[hub_id].run(hub_id, package_of(hub_id))
