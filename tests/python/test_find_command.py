"""How `viva find` reads what was typed, and what it then does with real models."""

import pytest
from conftest import DATA, DINO, needs_data
from footage import ffmpeg
from test_command_line import run
from tiny_finder import make_finder

import viva
from viva._cli.find import _labels, _Search
from viva._cli.intent import Intent, Kind, intent_of
from viva._paths import cache_folder


@pytest.mark.parametrize(
    ("typed", "kind", "text"),
    [
        ("bus", Kind.LABEL, "bus"),
        ("  The  BUSES ", Kind.LABEL, "bus"),
        ("people", Kind.LABEL, "person"),
        ("knives", Kind.LABEL, "knife"),
        ("some wine glasses", Kind.LABEL, "wine glass"),
        ("a ski", Kind.LABEL, "skis"),
        ("a parking meter", Kind.LABEL, "parking meter"),
        ("Where is the dog?", Kind.LABEL, "dog"),
        ("a forklift", Kind.THING, None),
        ("a door", Kind.THING, None),
        ("can of soda", Kind.THING, None),
        ("a tall building", Kind.THING, None),
        ("is the gate open", Kind.QUESTION, None),
        ("Ist das Tor offen?", Kind.QUESTION, None),
        ("who wears no helmet?", Kind.QUESTION, "Is there someone who wears no helmet?"),
        ("a red bus at night", Kind.SCENE, None),
        ("people dancing", Kind.SCENE, None),
        ("dog on sofa", Kind.SCENE, None),
        ("红色的巴士", Kind.SCENE, None),
    ],
)
def test_the_form_of_the_words_chooses_the_function(db, typed, kind, text):
    assert intent_of(typed, lambda: _labels(db)) == Intent(kind, text or typed)
    assert db.show_models().rows() == []


@pytest.mark.parametrize(
    ("typed", "message"), [(" ", "say what to find"), ("What colour is the car?", "yes or no")]
)
def test_words_that_cannot_be_found_are_refused(typed, message):
    with pytest.raises(viva.QueryError, match=message):
        intent_of(typed, list)


@pytest.fixture
def clips(tmp_path, monkeypatch):
    """clips/ has a moment each of bottles, of an empty road and of a highway."""
    (tmp_path / "cache/viva").mkdir(parents=True)
    for name in ("models", "hashes"):  # Only find.viva is new.
        (cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "cache/viva" / name).symlink_to(cache_folder() / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clips").mkdir()
    for name in ("bottle-detection", "car-detection", "highway-dashcam"):
        ffmpeg("-t 0.4 -i", DATA / f"videos/{name}.mp4", "-an", tmp_path / f"clips/{name}.mp4")
    return tmp_path / "clips"


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize(
    ("typed", "function", "video"),
    [
        ("a plastic bottle", "find", "bottle-detection"),
        ("Are there bottles?", "ask", "bottle-detection"),
        ("cars driving on a highway", "similarity", "highway-dashcam"),
    ],
)
def test_find_says_which_function_it_uses(clips, typed, function, video):
    out, errors = run("find", typed, "clips", "--out", "out", "--boxes")
    assert out == f"out/001_{video}_0.00s.mp4\n" and f"{typed!r} with {function}" in errors


@pytest.mark.slow
@needs_data
def test_what_is_not_there_gives_no_clip(clips):
    with viva.connect(cache_folder() / "find.viva") as db:  # As an earlier release left it.
        db.create_model("embedding", f"hf://{DINO}")
    out, errors = run("find", "a forklift", "clips", code=1)
    assert out == "" and "with find" in errors and "nothing matches 'a forklift'" in errors
    out, errors = run("find", "a giraffe in the snow", "clips", code=1)
    assert out == "" and "Calls: 1 of embedding" in errors and "the nearest frame" in errors
    assert [path.name for path in clips.parent.iterdir() if "found" in path.name] == []


def test_a_second_phrase_encodes_no_picture(clip, tmp_path, monkeypatch):
    make_finder(tmp_path / "google--owlvit-base-patch32")
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    assert "pictures encoded" in run("find", "forklift", clip)[1]
    assert "encoded" not in run("find", "pallet", clip)[1]


def test_long_footage_is_thinned(db, blanks, capsys):
    db.ingest("t", blanks(600), fps=2)
    seen = []
    db.register_function(
        "ask", lambda frame, text: seen.append(text) or False, returns=bool, version=1
    )
    question = Intent(Kind.QUESTION, "Is it?")
    _Search(db, "t", limit=None, may_thin=True).run(question)
    assert seen == ["Is it?"] * 150 and "a frame every 4 s" in capsys.readouterr().err
