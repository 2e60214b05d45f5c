"""Embedding models against `transformers`: DINOv2 with its real weights, and CLIP with random ones."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import DATA, DINO, ROOT, SIGLIP, TEST_MODELS, needs_data
from footage import ffmpeg
from PIL import Image

import viva
from viva import call, col

SENTENCES = [
    "a photo of a dog",
    "  A Red BUS,\tat night!!\n",
    "she's sure they'll've won 12.5% of 1,000",
    "naïve cafe\u0301 ÉCOLE straße",
    "東京の夜景 🚌🚌 — Привет\u00a0мир",
    "antidisestablishmentarianism aaaaaaaaaa",
    "'; DROP TABLE t; -- <b>",
    "",
    "word " * 200,
]


def unit(tensor):
    return (tensor / tensor.norm(dim=-1, keepdim=True)).detach().numpy()


@pytest.fixture
def dino(db):
    db.create_model("dino", f"hf://{DINO}")
    db.set_model("embedding", "dino")
    return db


@pytest.fixture(scope="module")
def clip_model(tmp_path_factory):
    """CLIP's real vocabulary and architecture, but narrow and with random weights."""
    import torch
    import transformers

    from viva.export import EmbeddingRecipe, write_package

    lines = gzip.decompress((TEST_MODELS / "clip-merges.txt.gz").read_bytes()).decode().split("\n")
    merges = [tuple(line.split()) for line in lines[1:48895]]
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [*map(chr, visible), *map(chr, range(256, 512 - len(visible)))]
    tokens = [*letters, *(letter + "</w>" for letter in letters), *map("".join, merges)]
    vocabulary = {token: i for i, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=merges)
    assert tokenizer("a photo of a dog").input_ids == [49406, 320, 1125, 539, 320, 1929, 49407]

    torch.manual_seed(0)
    narrow = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=narrow, vision_config=narrow, projection_dim=32)
    ).eval()
    processor = transformers.CLIPImageProcessor()
    folder = tmp_path_factory.mktemp("clip") / "package"
    write_package(EmbeddingRecipe(model, processor, tokenizer), folder)
    return folder, model, processor, tokenizer


def test_dino_agrees_with_transformers(dino, bikes):
    import transformers

    dino.ingest("t", bikes, fps=0.5)
    frames, vectors = zip(*dino.sql("SELECT frame, embedding(frame) FROM t"), strict=True)
    inputs = transformers.AutoImageProcessor.from_pretrained(DINO)(
        list(frames), return_tensors="pt"
    )
    expected = unit(transformers.AutoModel.from_pretrained(DINO)(**inputs).pooler_output)
    assert (expected * vectors).sum(axis=1).min() > 0.99
    [(of_pixels,)] = dino.sql("SELECT embedding(?)", [frames[0]]).rows()
    assert expected[0] @ of_pixels > 0.999


def test_a_model_for_images_alone_names_one_for_sentences(dino, clip):
    dino.ingest("t", clip)
    with pytest.raises(viva.QueryError, match=f"no sentences.*{SIGLIP}"):
        dino.table("t").nearest("a red bus").run()


def test_clips_tokenizer_and_text_encoder_agree_with_transformers(db, clip_model):
    folder, model, _, tokenizer = clip_model
    db.create_model("dual", folder)
    db.import_table("texts", {"text": SENTENCES * 2})
    result = db.sql("SELECT dual(text) FROM texts")
    assert result.stats.calls == {"dual": len(SENTENCES)}
    for sentence, (vector,) in zip(SENTENCES, result, strict=False):
        tokens = tokenizer(sentence, truncation=True, max_length=77, return_tensors="pt")
        expected = unit(model.get_text_features(**tokens).pooler_output)[0]
        assert vector == pytest.approx(expected, abs=1e-5), sentence
    assert db.sql("SELECT dual(?)", [SENTENCES[0]]).stats.calls == {}


def test_sentences_search_frames_as_in_transformers(db, clip_model, bikes):
    folder, model, processor, tokenizer = clip_model
    db.create_model("dual", folder)
    db.set_model("embedding", "dual")
    db.ingest("t", bikes, fps=1)
    result = db.sql("SELECT frame, embedding(frame), similarity(frame, 'a bicycle') FROM t")
    assert result.stats.calls == {"embedding": 10 + 1}
    frames, vectors, scores = zip(*result, strict=True)
    images = unit(
        model.get_image_features(**processor(list(frames), return_tensors="pt")).pooler_output
    )
    text = unit(
        model.get_text_features(**tokenizer("a bicycle", return_tensors="pt")).pooler_output
    )
    assert (images * vectors).sum(axis=1).min() > 0.999
    assert scores == pytest.approx(images @ text[0], abs=0.01)

    best = db.table("t").nearest("a bicycle", 3).select("time").run()
    assert (best.rows(), best.stats.calls) == (
        [(float(n),) for n in np.argsort(scores)[:-4:-1]],
        {},
    )
    prompts = "SELECT max(similarity(frame, p)) FROM t, (VALUES ('a bicycle')) AS prompts(p)"
    assert db.sql(prompts).rows() == [(pytest.approx(max(scores)),)]


def test_a_damaged_tokenizer_is_an_error(db, clip_model, tmp_path):
    import shutil

    folder = shutil.copytree(clip_model[0], tmp_path / "package")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"bytes": [1, 2]}))
    db.create_model("dual", folder)
    with pytest.raises(viva.FunctionError, match="cannot read the tokenizer"):
        db.sql("SELECT dual('a dog')")


def degrade(frame):
    """A still as someone might come by it: cropped off centre, and shrunk."""
    height, width, _ = frame.shape
    picture = Image.fromarray(
        frame[height // 10 : height * 19 // 20, width // 20 : width * 17 // 20]
    )
    return picture.resize(
        (max(96, picture.width // 4), max(96, picture.width // 4) * picture.height // picture.width)
    )


def test_frames_and_crops_are_labelled_and_grouped_by_example(dino, bikes, carphone, tmp_path):
    bunny = bikes.with_name("bigbuckbunny.mp4")
    ffmpeg("-i", carphone, "-vf scale=128:104 -crf 35", copy := tmp_path / "copy.mp4")
    dino.ingest("t", [bunny, carphone, copy], fps=1)
    names = {str(bunny): "bunny", str(carphone): "man", str(copy): "man"}
    dino.sql("CREATE TABLE tags (label TEXT, v VECTOR)")
    for video in [bunny, carphone]:
        dino.sql(
            "INSERT INTO tags VALUES (?, embedding(?))",
            [names[str(video)], viva.Window(str(video), 0, 0)],
        )
    for image in ["frame", "crop(frame, 0.1, 0.1, 0.8, 0.9)"]:
        labelled = dino.sql(f"SELECT DISTINCT video, nearest_label({image}, 'tags') FROM t")
        assert dict(labelled.rows()) == names
    groups = dict(dino.table("t").select("video", call("cluster", col("frame"), 0.5)).run().rows())
    assert groups[str(carphone)] == groups[str(copy)] != groups[str(bunny)]


@pytest.mark.slow
def test_the_example_finds_a_still_and_then_its_clip(small_models, monkeypatch, bikes, tmp_path):
    monkeypatch.setenv("VIVA_MODELS", str(small_models))
    ffmpeg("-ss 7 -i", bikes, "-frames:v 1 -vf scale=320:-1", still := tmp_path / "still.jpg")
    command = [sys.executable, ROOT / "examples/more_like_this.py", bikes, still]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert "from 7.0 to 7.5 s" in lines[0]
    assert "from 7.0 to 8.0 s" in lines[3]


@pytest.mark.slow
@needs_data
@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
def test_a_shrunken_cropped_still_finds_its_own_clip_among_all(dino):
    dino.ingest("t", [DATA / "videos", DATA / "faces", DATA / "formats"], fps=0.5)
    dino.create_index("t", "frames")
    # These three show one scene.
    twins = {"sample_av1.mp4", "sample_with_srt.mkv", "sample_h262_mpeg_audio.ts"}
    videos = dino.sql("SELECT video, duration FROM videos(t) WHERE frames > 1").rows()
    assert len(videos) >= 25
    for video, duration in videos:
        dino.sql("DROP TABLE IF EXISTS every_frame")
        dino.ingest("every_frame", video)
        [(frame,)] = dino.sql(
            "SELECT frame FROM every_frame WHERE time >= ? LIMIT 1", [0.35 * duration]
        ).rows()
        [(found,)] = dino.table("t").nearest(degrade(frame), 1).select("video").run().rows()
        assert found == video or {found.rpartition("/")[2], video.rpartition("/")[2]} <= twins


@needs_data
def test_unknown_faces_are_grouped_by_person(db, face_models):
    db.ingest(
        "t",
        [
            DATA / "faces/*.mp4",
            DATA / "faces/biden*.jpg",
            DATA / "videos/face-neutral-to-smile.mp4",
        ],
        fps=1,
    )
    people = db.sql("""
        SELECT list_distinct(list(regexp_extract(parse_filename(video), '[a-z]+'))) FROM (
            SELECT video, cluster(face_embedding(frame, face), 0.4) AS person
            FROM t, unnest(face_detection(frame)) AS face WHERE face.label = 'unknown'
        ) GROUP BY person
    """)
    assert sorted(people.rows()) == [(["biden"],), (["face"],), (["obama"],)]
    alike = db.sql(
        "SELECT video FROM t WHERE similarity(face_embedding(frame), ?) > 0.4",
        [DATA / "faces/obama.jpg"],
    )
    assert {video.rpartition("/")[2][:5] for (video,) in alike} == {"obama"}
    assert alike.stats.calls == {"face_detection": 1, "face_recognition": 1}
