"""AUDIO, and users' functions of it."""

import shutil

import numpy as np
import pytest
from footage import ffmpeg, number_in
from soundtracks import RATE, make_film, samples_of

import viva

H264 = "-c:v libx264 -preset veryfast"


def hiss(seconds, seed=0):
    """Low enough in pitch for any codec to keep its shape, and nowhere like itself."""
    noise = np.random.default_rng(seed).normal(0, 0.03, seconds * RATE)
    return np.convolve(noise, np.hanning(16), "same").astype(np.float32)


def around(db, time, seconds=0.5):
    query = "SELECT audio(frame, ?) FROM t WHERE abs(time - ?) < 0.01"
    [(samples,)] = db.sql(query, [seconds, time])
    return samples


def lag(heard, original, time):
    """By how many samples the middle of `heard` is from that time of the original."""
    reach = RATE // 5
    start = round(time * RATE) - len(heard) // 2
    near = original[start - reach : start + len(heard) + reach]
    best = int(np.correlate(near, heard).argmax())
    assert np.corrcoef(near[best : best + len(heard)], heard)[0, 1] > 0.9
    return best - reach


def loudness(samples: np.ndarray) -> float:
    return float(np.abs(samples).max())


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    return make_film(path, hiss(64), options=f"{H264} -c:a aac -ar 44100 -ac 2 -aac_pns 0")


@pytest.mark.parametrize(
    ("name", "options", "slack"),
    [
        ("aac.mp4", f"{H264} -c:a aac -ar 48000", 0),
        ("pcm.mov", f"{H264} -c:a pcm_s16le -ar 8000", 0),
        ("pcm.avi", "-c:v mpeg4 -c:a pcm_s16le -ar 22050", 0),
        ("ac3.ts", f"{H264} -c:a ac3 -ar 48000 -ac 6", 1),
        ("mp2.mpg", "-vf noise=alls=50:allf=t -c:v mpeg2video -c:a mp2 -ar 32000", 1),
        # These containers keep time in milliseconds.
        ("opus.mkv", f"{H264} -c:a libopus -ar 48000", 16),
        ("aac.flv", f"{H264} -c:a aac -ar 22050", 16),
        ("vorbis.webm", "-c:v libvpx -c:a libvorbis -ar 44100", 16),
    ],
)
def test_sound_is_on_the_clock_of_the_picture(db, tmp_path, name, options, slack):
    original = hiss(36)
    db.ingest("t", make_film(tmp_path / name, original, options=options))
    for time in (0.5, 17, 30, 35):
        assert abs(lag(around(db, time), original, time)) <= slack


@pytest.mark.parametrize(
    ("name", "picture", "sound", "shift"),
    [
        ("edit_list.mp4", "-ss 3.3", "-ss 3.3", 3.3),
        ("late_sound.mp4", "", "-itsoffset 1.5", -1.5),
        ("late_picture.ts", "-itsoffset 2.5", "", 2.5),
    ],
)
def test_tracks_that_start_apart(db, film, tmp_path, name, picture, sound, shift):
    ffmpeg(picture, "-i", film, sound, "-i", film, "-map 0:v -map 1:a -c copy", tmp_path / name)
    db.ingest("t", tmp_path / name)
    for time in (2, 40):
        assert (
            abs(lag(around(db, time), hiss(64), time + shift)) <= 16
        )  # An edit is in milliseconds.
    assert around(db, 0.5).any() == (shift > 0)


def test_sound_follows_the_picture_across_a_jump_of_the_clock(db, tmp_path):
    parts = [
        make_film(tmp_path / f"{seed}.ts", hiss(4, seed), options=f"{H264} -c:a ac3 {sound}")
        for seed, sound in enumerate(["-ar 48000 -ac 2", "-ar 32000 -ac 6"])
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    db.ingest("t", tmp_path / "joined.ts")
    assert db.sql("SELECT damage FROM videos(t)").rows() == [(None,)]
    rows = db.sql("SELECT audio(frame, 0.5) FROM t").rows()
    first = len(rows) - 40
    for row, seed, time in [(10, 0, 1), (34, 0, 3.4), (first + 5, 1, 0.5), (first + 30, 1, 3)]:
        assert abs(lag(rows[row][0], hiss(4, seed), time)) <= 1


def test_samples_are_those_of_decoding_the_whole_file(db, film):
    db.ingest("t", film)
    whole = around(db, 32, seconds=64)
    assert whole.dtype == np.float32
    assert viva.AUDIO_RATE == RATE
    np.testing.assert_allclose(whole[99:-99], samples_of(film)[99 : 64 * RATE - 99], atol=1e-5)
    assert np.array_equal(around(db, 30, seconds=2), whole[29 * RATE : 31 * RATE])
    assert np.array_equal(around(db, 0, seconds=2), np.r_[np.zeros(RATE), whole[:RATE]])


def test_a_function_is_cached_by_content_and_position(db, film, tmp_path):
    db.ingest("t", film, fps=1)
    db.register_function("loudness", loudness)
    query = "SELECT loudness(audio(frame, {})) FROM {} WHERE time BETWEEN 1 AND 10"
    cold = db.sql(query.format(2, "t"))
    assert (cold.stats.calls, cold.stats.frames_decoded) == ({"loudness": 10}, 0)
    whole = samples_of(film)
    assert [peak for (peak,) in cold] == pytest.approx(
        [loudness(whole[n * RATE : (n + 2) * RATE]) for n in range(10)], abs=1e-5
    )
    assert db.sql(query.format(1, "t")).stats.calls == {"loudness": 10}

    db.ingest("copy", shutil.copy(film, tmp_path / "copy.mp4"), fps=2)
    stats = db.sql(query.format(2, "copy")).stats
    assert (stats.calls, stats.cached) == ({"loudness": 9}, {"loudness": 10})
    db.ingest("other", make_film(tmp_path / "other.mkv", hiss(12, seed=1)), fps=1)
    assert db.sql(query.format(2, "other")).stats.calls == {"loudness": 10}

    (tmp_path / "copy.mp4").unlink()
    assert db.sql(query.format(2, "copy")).stats.cached == {"loudness": 19}
    with pytest.raises(viva.MediaError, match=r"cannot read .*copy.mp4"):
        db.sql(query.format(3, "copy"))


def test_only_the_sound_that_is_wanted_is_read(db, tmp_path):
    film = make_film(tmp_path / "long.mkv", np.tile(hiss(10), 30), rate=5)
    db.ingest("t", film)
    db.register_function("loudness", loudness)
    assert db.sql("SELECT count(audio(frame, 1)) FROM t").stats.bytes_fetched == 0
    stats = db.sql("SELECT loudness(audio(frame, 1)) FROM t WHERE time BETWEEN 245 AND 265").stats
    assert 0 < stats.bytes_fetched < film.stat().st_size / 5


def test_batches_several_sounds_and_a_picture_too(db, clip, tmp_path):
    ffmpeg("-i", clip, "-f lavfi -i sine -t 4.8 -c:v copy", tmp_path / "both.mp4")
    db.ingest("t", tmp_path / "both.mp4")

    def describe(shorts, frames, longs) -> list[str]:
        rows = zip(shorts, frames, longs, strict=True)
        return [f"{len(a)} {number_in(frame)} {len(b)}" for a, frame, b in rows]

    db.register_function("sizes", describe, batch=True)
    result = db.sql(
        "SELECT sizes(audio(frame, 0.5), frame, audio(frame, 1 + frame_number % 3)) FROM t"
    )
    assert result.rows() == [(f"8000 {n} {RATE * (1 + n % 3)}",) for n in range(120)]


def test_no_sound_is_null(counted):
    counted.register_function("loudness", loudness)
    result = counted.sql("SELECT DISTINCT audio(frame, 1), loudness(audio(frame, 1)) FROM t")
    assert (result.rows(), result.stats.calls) == ([(None, None)], {})


def test_audio_in_results(db, film):
    db.ingest("t", film)
    result = db.sql(
        "SELECT time_window, audio(frame, 2) AS sound FROM t WHERE time BETWEEN 3 AND 5"
    )
    assert result.types == ["WINDOW", "AUDIO"]
    assert "<audio 2 to 4 s>" in repr(result)
    assert result.to_arrow()["sound"].to_pylist() == [{"video": str(film), "start": 2, "end": 4}]
    expected = around(db, 3, seconds=2)
    db.close()
    assert np.array_equal(result.to_pandas()["sound"][0], expected)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT audio(frame) FROM t", "needs the seconds"),
        ("SELECT audio(frame, 0) FROM t", "up to 120 seconds, not 0"),
        ("SELECT audio(frame, time * 100 + 1) FROM t", "up to 120 seconds, not 121"),
        ("SELECT audio(frame, 'nan'::DOUBLE) FROM t", "not nan"),
        ("SELECT audio(video, 1) FROM t", "expected IMAGE"),
        ("SELECT audio(frame, 1) = audio(frame, 2) FROM t", "audio cannot be compared"),
        ("SELECT audio(frame, 1).start FROM t", "AUDIO has no fields"),
        ("SELECT loudness([audio(frame, 1)]) FROM t", "inside a list"),
        ("CREATE TABLE kept AS SELECT audio(frame, 1) AS a FROM t", "cannot hold images or audio"),
    ],
)
def test_mistakes(db, film, sql, message):
    db.ingest("t", film)
    db.register_function("loudness", loudness)
    with pytest.raises(viva.QueryError, match=message):
        db.sql(sql)


def test_damaged_sound_warns_and_keeps_its_place(db, film, tmp_path):
    noise = "noise=amount=if(between(n\\,200\\,220)\\,1\\,0)"
    ffmpeg("-i", film, f"-c copy -bsf:a {noise}", tmp_path / "damaged.mp4")
    db.ingest("t", tmp_path / "damaged.mp4")
    db.register_function("loudness", loudness)
    with pytest.warns(viva.VivaWarning, match="some of its sound is replaced by silence"):
        db.sql("SELECT loudness(audio(frame, 1)) FROM t WHERE time = 5")
    assert lag(around(db, 8), hiss(64), 8) == 0
