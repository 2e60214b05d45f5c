"""Speech recognition, with the real Whisper."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, needs_data, start_python
from footage import ffmpeg
from soundtracks import RATE, SPOKEN, make_film, samples_of, speech, srt, utterance

import viva

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"
NAME = "get_sentence_segment"
SENTENCE = f"{NAME}(frame)"
STARTS = {"weather": 6, "library": 22, "football": 70}


def use(db, model):
    db.sql(f"CREATE MODEL whisper FROM '{model}'; SET MODEL FOR {NAME} = whisper")
    return db


@pytest.fixture(scope="module")
def tiny():
    """The package of Whisper tiny, which is kept between runs."""
    with viva.connect() as db:
        db.create_model("whisper", f"hf://{TINY}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "viva/models" / TINY.replace("/", "--")


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    """Three blocks, of which the second is silent, in more rows than one batch has."""
    path = tmp_path_factory.mktemp("news") / "news.mkv"
    return make_film(path, speech(85, **STARTS), rate=100)


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    """Ten blocks, in four batches. Silence costs no inference."""
    path = tmp_path_factory.mktemp("quiet") / "quiet.mkv"
    return make_film(path, speech(300), rate=100)


def sentences(db, where="true", column=SENTENCE):
    result = db.sql(f"SELECT time_window, {column} FROM t WHERE {column} <> '' AND {where}")
    return [(window.start, window.end, text) for window, text in result], result.stats


def words_of_transformers(hub_id, samples):
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained(hub_id)
    processor = transformers.AutoProcessor.from_pretrained(hub_id)
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    [tokens] = model.generate(features, task="transcribe", return_timestamps=True)
    return processor.decode(tokens, skip_special_tokens=True).split()


def words_of_viva(db):
    found, _ = sentences(db, "time < 30")
    return " ".join(text for _, _, text in found).split()


def test_sentences_are_found_when_they_are_spoken_and_once(tmp_path, tiny, news):
    with viva.connect(tmp_path / "db.viva", threads=2) as db:
        use(db, tiny).ingest("t", news)
        found, stats = sentences(db, "time BETWEEN 21 AND 23")
        assert (len(found), stats.calls, stats.frames_decoded) == (1, {NAME: 1}, 0)
        found, stats = sentences(db)
        assert (stats.calls, stats.cached) == ({NAME: 2}, {NAME: 1})
    for (start, end, text), (name, spoken) in zip(found, STARTS.items(), strict=True):
        assert text.lower() == SPOKEN[name].lower()
        assert (start, end) == pytest.approx(
            (spoken, spoken + len(utterance(name)) / RATE), abs=0.4
        )

    # Another connection, rate and copy, whose file is gone.
    with viva.connect(tmp_path / "db.viva") as db:
        db.ingest("copy", shutil.copy(news, tmp_path / "copy.mkv"), fps=1)
        (tmp_path / "copy.mkv").unlink()
        result = db.sql(f"SELECT time FROM copy WHERE {SENTENCE} LIKE '%football match%'")
        assert result.rows() == [(70,), (71,), (72,), (73,)]
        assert (result.stats.calls, result.stats.cached) == ({}, {NAME: 3})


@pytest.mark.slow
def test_words_equal_those_of_transformers(db, tiny, tmp_path):
    # The last sentence runs past the block's end.
    samples = speech(33, senator=0.2, weather=3, library=9, football=27.5)
    film = make_film(tmp_path / "talk.mkv", samples)
    use(db, tiny).ingest("t", film)
    expected = words_of_transformers(TINY, samples_of(film)[: 30 * RATE])
    assert words_of_viva(db) == expected
    assert len(expected) > 27


def test_silence_and_noise_give_no_words(db, tiny, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, 30 * RATE)
    use(db, tiny).ingest("t", make_film(tmp_path / "noise.mkv", np.r_[noise, speech(5)]))
    assert db.sql(f"SELECT DISTINCT {SENTENCE} FROM t").rows() == [("",)]


def music(seconds, seed=0):
    """Plucked notes over a bass."""
    time = np.arange(seconds * RATE) / RATE
    notes = np.random.default_rng(seed).choice([0, 2, 4, 7, 9, 12], 3 * seconds)
    pitch = 220 * 2 ** (notes[(3 * time).astype(int)] / 12)
    tones = np.sin(2 * np.pi * pitch * time) + np.sin(2 * np.pi * 110 * time)
    return 0.1 * tones * np.exp(-3 * (time % (1 / 3)))


def test_music_gives_no_words_and_hides_none(db, tiny, tmp_path):
    time = np.arange(10 * RATE) / RATE
    blocks = [
        music(12),
        0.3 * np.sin(2 * np.pi * 800 * time + 500 * np.sin(np.pi * time)),
        np.random.default_rng(0).normal(0, 0.1, 10 * RATE),
        music(20, 1) + speech(20, weather=6),
    ]
    samples = np.concatenate([np.r_[x, np.zeros(30 * RATE - len(x))] for x in blocks])
    file = tmp_path / "podcast.flac"
    ffmpeg(f"-f f32le -ar {RATE} -i -", file, stdin=samples.astype(np.float32).tobytes())
    use(db, tiny).ingest("t", file)
    [(start, end, text)], stats = sentences(db)
    assert text == SPOKEN["weather"] and 90 <= start < 97 < end
    assert stats.calls == {NAME: 4}


def test_subtitles_come_first_and_need_no_model(db, news, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copy(news, tmp_path / "subtitled.mkv")
    (tmp_path / "subtitled.srt").write_text(srt([(1, 2, "As written.")]))
    db.ingest("t", [tmp_path / "subtitled.mkv", clip])
    db.ingest("elsewhere", news)
    found, stats = sentences(db)
    assert found == [(1, 2, "As written.")]
    assert (stats.calls, stats.cached, stats.frames_decoded, stats.bytes_fetched) == ({}, {}, 0, 0)
    assert db.sql(f"SELECT count(*) FROM t WHERE {SENTENCE} IS NULL").rows() == [(120,)]
    assert not (tmp_path / "cache").exists()


def test_only_videos_without_subtitles_reach_the_model(db, tiny, quiet, clip, tmp_path):
    subtitled = make_film(tmp_path / "subtitled.mkv", speech(5, library=1))
    subtitled.with_suffix(".srt").write_text(srt([(1, 2, "As written.")]))
    use(db, tiny).ingest("t", [subtitled, clip, quiet], fps=1)
    found, stats = sentences(db)
    assert (found, stats.calls) == ([(1, 2, "As written.")], {NAME: 10})
    # By its own name, a model listens whatever subtitles there are.
    [(_, _, heard)], stats = sentences(db, column="whisper(frame)")
    assert (heard, stats.calls) == (SPOKEN["library"], {"whisper": 1})


@pytest.mark.parametrize("read_only", [False, True])
def test_threads_and_batches_share_each_block(tmp_path, tiny, quiet, read_only):
    with viva.connect(tmp_path / "db.viva") as db:
        use(db, tiny).ingest("t", quiet)
    with viva.connect(tmp_path / "db.viva", threads=4, read_only=read_only) as db:
        result = db.sql(f"SELECT count({SENTENCE}) FROM t")
        assert (result.rows(), result.stats.calls) == ([(30_000,)], {NAME: 10})


def test_queries_at_the_same_time_share_each_block(tiny, quiet):
    with viva.connect(threads=4) as db, ThreadPoolExecutor(3) as pool:
        use(db, tiny).ingest("t", quiet, fps=5)
        results = pool.map(db.sql, [f"SELECT count({SENTENCE}) FROM t"] * 3)
        assert sum(result.stats.calls[NAME] for result in results) == 10


def test_rows_that_are_not_reached_cost_nothing(db, tiny, quiet):
    use(db, tiny).ingest("t", quiet, fps=1)
    assert db.sql(f"SELECT {SENTENCE} FROM t LIMIT 3").stats.calls == {NAME: 1}
    assert sentences(db, "time IN (100, 250, 251)")[1].calls == {NAME: 2}
    # No picture is decoded for the rows that the words rule out.
    db.register_function("is_dark", lambda frame: bool(frame.max() < 50), returns=bool)
    result = db.sql(
        f"SELECT count(*) FROM t WHERE is_dark(frame) AND ({SENTENCE} > '' OR time = 0)"
    )
    assert result.rows() == [(1,)]
    assert (result.stats.calls, result.stats.frames_decoded) == ({NAME: 7, "is_dark": 1}, 1)


def test_a_model_must_fit_its_use(db, tiny, news):
    use(db, tiny).ingest("t", news)
    with pytest.raises(viva.QueryError, match="this one is for speech"):
        db.sql("SET MODEL FOR object_detection = whisper")
    with pytest.raises(viva.QueryError, match="already a function audio"):
        db.create_model("audio", tiny)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["tokens"].update(start=10**6), "start must lie between"),
        (lambda m: m["tokens"].update(never=[-1]), "never must lie between"),
        (lambda m: m["tokens"].update(end=5), r"words.json: it has \d+ words, not 5"),
        (lambda m: m["graphs"].pop("decoder"), "decoder"),
        (lambda m: m.update(mel_bands=7), r"failed on the sound from 0 s of .*news.mkv"),
    ],
)
def test_a_wrong_package_is_an_error(db, tiny, news, tmp_path, change, message):
    manifest = json.loads((tiny / "manifest.json").read_bytes())
    change(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    for file in {*tiny.iterdir()} - {tiny / "manifest.json"}:
        shutil.copyfile(file, tmp_path / file.name)
    db.ingest("t", news)
    with pytest.raises(viva.FunctionError, match=message):
        sentences(use(db, tmp_path), "time = 1")


@pytest.mark.slow
def test_ctrl_c_keeps_the_blocks_that_are_done(tmp_path, tiny):
    film = make_film(tmp_path / "long.mkv", np.tile(speech(30, weather=1, library=9), 20), rate=1)
    with viva.connect(tmp_path / "db.viva") as db:
        use(db, tiny).ingest("t", film)
    code = f"""if True:
        import sys, viva
        db = viva.connect(sys.argv[1], threads=1)
        db.register_function("tell", lambda text: print(flush=True) is None, returns=bool)
        try:
            db.sql("SELECT tell({SENTENCE}) FROM t")
        except KeyboardInterrupt:
            db.close()
            sys.exit(7)
    """
    with start_python(code, tmp_path / "db.viva") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 7
    with viva.connect(tmp_path / "db.viva") as db:
        assert sentences(db, "time IN (2, 599)")[1].calls == {NAME: 1}


def kennedy(folder):
    """Eleven seconds of speech, from 34 s on."""
    words = samples_of(DATA / "videos/jfk.flac")
    return make_film(folder / "kennedy.mkv", np.r_[speech(34), words, speech(3)])


@needs_data
def test_real_speech_is_found_at_its_time(db, tiny, tmp_path):
    use(db, tiny).ingest("t", kennedy(tmp_path))
    for phrase, spoken in [("my fellow americans", 35), ("do for you%", 41)]:
        [(start, end, _)], _ = sentences(db, f"{SENTENCE} ILIKE '%{phrase}%'")
        assert 33.8 < start < spoken < end < 45.2


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("hub_id", [TINY, BASE])
@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("videos/jfk.flac", "your country"),
        ("videos/nasa_13013.mp4", "space telescope"),
        ("faces/obama-address-1.mp4", "big ideas and technical solutions"),
        ("faces/obama-address-3.mp4", "in the places where they work"),
    ],
)
def test_real_words_equal_those_of_transformers(db, tmp_path, hub_id, name, phrase):
    film = make_film(tmp_path / "film.mkv", samples_of(DATA / name), seconds=30)
    if hub_id == TINY:
        use(db, f"hf://{TINY}")
    db.ingest("t", film)
    words = words_of_viva(db)
    assert words == words_of_transformers(hub_id, samples_of(film))
    assert phrase in " ".join(words).lower()
    assert f"hf://{hub_id}" in repr(db.sql("SHOW MODELS").rows())
