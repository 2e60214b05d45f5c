"""SigLIP 2 with its real weights, against `transformers` and COCO's captions."""

import json
import os
import shutil

import numpy as np
import pytest
from conftest import DATA, SIGLIP, needs_data, start_python

import viva

SENTENCES = [
    "A man on a BICYCLE",
    "  two  spaces,\ta tab\n\nand lines ",
    "naïve cafe\u0301 ÉCOLE Straße İSTANBUL ΟΔΟΣ",
    "東京の夜景，一辆红色的公共汽车",
    "🚌🚌 👩🏽‍🚒 \U000e0100",
    "a<eos><pad> <start_of_turn>b<END_OF_TURN><unk><b>",
    "",
    "many words 很多 " * 3000,
]


def unit(output):
    return (output.pooler_output / output.pooler_output.norm(dim=-1, keepdim=True)).numpy()


def test_the_default_agrees_with_transformers(db, bikes):
    import torch
    import transformers

    db.ingest("t", bikes, fps=0.2)
    db.import_table("texts", {"text": SENTENCES})
    result = db.sql("SELECT embedding(text) FROM texts")
    assert result.stats.calls == {"embedding": len(SENTENCES)}
    assert db.show_models().rows()[0][2] == f"hf://{SIGLIP}"
    frames = [frame for (frame,) in db.sql("SELECT frame FROM t")]

    model = transformers.AutoModel.from_pretrained(SIGLIP)
    processor = transformers.AutoProcessor.from_pretrained(SIGLIP)
    tokens = processor.tokenizer(
        [sentence.lower() for sentence in SENTENCES],
        padding="max_length",
        max_length=64,
        truncation=True,
        split_special_tokens=True,
        return_tensors="pt",
    )
    with torch.inference_mode():
        texts = unit(model.get_text_features(input_ids=tokens.input_ids))
        images = unit(model.get_image_features(**processor(images=frames, return_tensors="pt")))
    for sentence, (vector,), expected in zip(SENTENCES, result, texts, strict=True):
        assert vector == pytest.approx(expected, abs=1e-5), sentence[:50]
    by_row = db.sql("SELECT similarity(frame, text) FROM t, texts")
    assert by_row.stats.calls == {"embedding": len(frames)}
    cosines = np.reshape(by_row.rows(), (len(frames), -1))
    assert cosines == pytest.approx(images @ texts.T, abs=0.001)


def test_a_sentence_takes_little_memory_and_no_pytorch():
    code = """if True:
        import re, sys, viva
        def anonymous_megabytes():
            return int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]) >> 10
        with viva.connect() as db:
            before = anonymous_megabytes()
            db.sql("SELECT embedding('a red bus')")
            print(anonymous_megabytes() - before, "torch" in sys.modules)"""
    out, errors = start_python(code).communicate()
    assert out, errors
    megabytes, has_torch = out.split()
    assert int(megabytes) < 150 and has_torch == "False"


@pytest.mark.slow
def test_only_a_sentence_loads_the_text_half(db, tmp_path):
    db.create_model("whole", f"hf://{SIGLIP}")
    package = db.show_models().rows()[0][4]
    folder = tmp_path / "package"
    shutil.copytree(package, folder, copy_function=os.symlink)
    (folder / "tokenizer.model").unlink()
    (folder / "tokenizer.model").write_text("no model")
    db.create_model("damaged", folder)
    assert len(db.sql("SELECT damaged(?)", [np.zeros((8, 8, 3), np.uint8)]).rows()[0][0]) == 768
    with pytest.raises(viva.FunctionError, match="cannot read the tokenizer.*no SentencePiece"):
        db.sql("SELECT damaged('a dog')")


@pytest.fixture(scope="module")
def coco():
    with viva.connect(threads=1) as db:
        db.ingest("t", DATA / "coco/*.jpg", materialize=["embedding(frame)"])
        yield db, json.loads((DATA / "coco/labels.json").read_text())


@pytest.mark.slow
@needs_data
def test_a_caption_finds_its_own_picture(coco):
    db, pictures = coco
    found = 0
    for name, picture in pictures.items():
        [(best,)] = db.table("t").nearest(picture["captions"][0], 1).select("video").run()
        found += best.endswith(name)
    assert len(pictures) == 50 and found >= 46


@pytest.mark.slow
@needs_data
def test_cached_embeddings_lead_a_search_to_a_rare_label(coco):
    db, pictures = coco
    # One picture has it, so an unguided search would test 25 on average.
    [truth] = (
        name for name, x in pictures.items() if "airplane" in [b["label"] for b in x["boxes"]]
    )
    result = db.sql(
        "SELECT parse_filename(video) FROM t WHERE object_detection(frame) = 'airplane' LIMIT 1"
    )
    assert result.rows() == [(truth,)]
    assert result.stats.calls["embedding"] == 1 and result.stats.calls["object_detection"] <= 3
