"""Files of sound alone, the choice of track and channels, and a camera's G.711."""

import shutil

import av
import numpy as np
import pyarrow as pa
import pytest
from footage import ffmpeg, number_in
from PIL import Image
from senders import sending, to_rtsp, wait_until
from servers import gateway
from soundtracks import RATE, samples_of, srt

import viva

PICTURE = "-f lavfi -i color=s=32x32:r=25:d={}"
H264 = "-c:v libx264 -preset ultrafast"


def hiss(seconds, seed=0):
    """Nowhere like itself, and of a changing loudness, so that a VBR encoder varies its rate."""
    noise = np.random.default_rng(seed).normal(0, 0.03, round(seconds * RATE))
    loudness = 0.55 + 0.45 * np.sin(np.arange(len(noise)) / RATE)
    return np.convolve(noise, np.hanning(16), "same") * loudness


def beep(seconds=4, at=2):
    time = np.arange(seconds * RATE) / RATE
    return 0.5 * np.sin(2 * np.pi * 440 * time) * ((at <= time) & (time < at + 0.5))


def floor(seconds=4, seed=0):
    return np.random.default_rng(seed).normal(0, 0.002, seconds * RATE)


def write(path, *tracks, options="", picture=False):
    """Each track is its samples, or a list of its channels' samples."""
    inputs = []
    for number, track in enumerate(tracks):
        samples = np.atleast_2d(track).T
        (raw := path.with_name(f".{number}.raw")).write_bytes(samples.astype("<f4").tobytes())
        inputs += [f"-f f32le -ar {RATE} -ac {samples.shape[1]} -i", raw]
    maps = [f"-map {number}" for number in range(len(tracks))]
    if picture:
        inputs.append(PICTURE.format(len(samples) / RATE))
        maps.insert(0, f"-map {len(tracks)} {H264}")
    ffmpeg(*inputs, *maps, options, path)
    return path


def heard(db, start, end):
    query = "SELECT audio(frame, ?) FROM t WHERE abs(time - ?) < 0.001"
    [(samples,)] = db.sql(query, [end - start, (start + end) / 2])
    return samples


def rms(samples):
    return float(np.sqrt(np.mean(np.square(samples))))


def streams_of(path):
    with av.open(path) as file:
        return [stream.type for stream in file.streams], file.duration / 1e6


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return write(tmp_path_factory.mktemp("talk") / "talk.mp3", beep()[: round(3.95 * RATE)])


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("a.wav", "-ar 44100", 1e-4),
        ("adpcm.wav", "-c:a adpcm_ima_wav", 1e-4),
        ("vbr.mp3", "-ar 44100 -q:a 7 -compression_level 9 -write_id3v1 1 -metadata title=a", 1e-4),
        ("bare.mp3", "-write_xing 0 -compression_level 9", 1e-4),
        ("a.m4b", "-aac_pns 0 -aac_coder fast", 1e-4),
        ("a.mp4", "-c:a alac", 1e-4),
        ("a.aac", "-aac_pns 0 -aac_coder fast", 1e-4),
        ("a.flac", "-ar 22050", 1e-4),
        ("a.ogg", "-c:a libvorbis", 1e-4),
        ("cbr.opus", "-vbr off -b:a 64k -compression_level 0", 1e-2),
        ("a.aiff", "", 1e-4),
        ("a.caf", "", 1e-4),
        ("a.wma", "-b:a 48k", 1e-2),
        ("a.mka", "-c:a ac3 -ar 48000", 1e-2),
        ("a.ts", "-c:a mp2 -ar 32000 -b:a 64k", 1e-3),
    ],
)
def test_any_stretch_has_the_samples_of_the_whole_file(db, tmp_path, name, options, error):
    """Some decoders add noise or dither, which depends on where they started."""
    file = write(tmp_path / name, hiss(36), options=options)
    whole = samples_of(file)
    db.ingest("t", file)
    for start in (32, 29, 0):
        wanted = whole[start * RATE :][: 2 * RATE]
        assert rms((heard(db, start, start + 2) - wanted)[50:]) < error * rms(wanted)
    [(duration,)] = db.sql("SELECT duration FROM videos(t)")
    assert duration == pytest.approx(len(whole) / RATE, abs=0.07)


def test_amr(db, tmp_path):
    """FFmpeg cannot encode it, but any bits are a frame: 20 ms, at 12.2 kbit/s."""
    bits = np.random.default_rng(0)
    frames = b"".join(b"\x3c" + bits.bytes(31) for _ in range(100))
    (file := tmp_path / "memo.amr").write_bytes(b"#!AMR\n" + frames)
    db.ingest("t", file)
    assert db.sql("SELECT duration, codec FROM videos(t)").rows() == [(2, "amr_nb")]
    np.testing.assert_allclose(heard(db, 0, 2)[50:-50], samples_of(file)[50:-50], atol=1e-4)


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "flac"])
def test_cover_art_is_no_picture(db, talk, tmp_path, suffix):
    pixels = np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
    Image.fromarray(pixels).save(cover := tmp_path / "cover.png", compress_level=0)
    file = tmp_path / f"talk.{suffix}"
    ffmpeg("-i", talk, "-i", cover, "-map 0 -map 1 -c:v copy -disposition:v attached_pic", file)
    db.ingest("t", file)
    assert db.sql("SELECT count(*), count(frame) FROM t").rows() == [(40, 0)]
    assert rms(heard(db, 2, 2.4)) > 0.3


def test_rows_come_at_each_tables_rate_and_share_results(tmp_path, talk):
    with viva.connect(tmp_path / "a.viva") as db:
        for number, fps in enumerate([None, 30, 29.97, 7, 0.1]):
            db.ingest(f"t{number}", talk, fps=fps)
    with viva.connect(tmp_path / "a.viva") as db:
        for number, (fps, count) in enumerate(
            [(10, 40), (30, 119), (29.97, 119), (7, 28), (0.1, 1)]
        ):
            rows = db.sql(f"SELECT frame_number, time, duration FROM t{number}").rows()
            numbers, times, durations = zip(*rows, strict=True)
            assert numbers == tuple(range(count))
            assert times == pytest.approx([n / fps for n in range(count)], abs=1e-12)
            assert sum(durations) == pytest.approx(3.95, abs=1e-5)
        db.register_function("rms", rms, returns=float)
        query = "SELECT time_window FROM {} WHERE rms(audio(frame, 0.02)) > 0.1"
        [(window,)] = db.sql(query.format("t0"))
        assert (window.start, window.end) == pytest.approx((2, 2.6))
        stats = db.sql(query.format("t1")).stats
        assert (stats.calls, stats.cached) == ({"rms": 79}, {"rms": 40})
        db.register_function("negated", lambda time: -time, returns=float)
        for table in "t0", "t1", "t0":
            assert db.sql(f"SELECT max(abs(negated(time) + time)) FROM {table}").rows() == [(0,)]
        assert db.ingest("t1", talk).unchanged == [str(talk)]


def test_the_frame_is_null_and_no_function_sees_it(db, talk, clip):
    db.ingest("t", [talk, clip], fps=5)
    db.register_function("number", number_in, returns=int)
    result = db.sql("SELECT count(*), count(frame), count(number(frame)) FROM t")
    assert (result.rows(), result.guarantee.kind) == ([(44, 24, 24)], "exact")
    assert result.stats.calls["number"] == 24
    alone = "FROM t WHERE video LIKE '%.mp3' AND time = 1"
    result = db.sql(f"SELECT frame, crop(frame, 0, 0, 0.5, 0.5), motion(frame) {alone}")
    assert (result.rows(), result.stats.calls) == ([(None, None, None)], {})
    assert pa.table(result).to_pylist()[0]["frame"] is None
    assert db.sql(f"SELECT clip(time_window) IS NULL {alone}").rows() == [(True,)]
    query = "SELECT width, height, fps, frames, duration, codec FROM videos(t) WHERE width IS NULL"
    assert db.sql(query).rows() == [(None, None, None, None, pytest.approx(3.95, abs=1e-5), "mp3")]


def test_subtitles_beside_sound(db, talk, tmp_path):
    file = shutil.copy(talk, tmp_path)
    (tmp_path / "talk.srt").write_text(srt([(1, 2, "Hello there.")]))
    db.ingest("t", file)
    result = db.sql("SELECT time_window FROM t WHERE get_sentence_segment(frame) LIKE 'Hello%'")
    assert result.rows() == [(viva.Window(file, 1, 2),)]
    assert "00:01.000 --> " in result.to_webvtt(tmp_path / "out.vtt")[0].read_text()


def test_exports_of_sound(db, talk, clip, tmp_path):
    db.ingest("t", [talk, clip])
    query = "SELECT time_window FROM t WHERE time >= 1 AND time < 3"
    alone = db.sql(f"{query} AND video LIKE '%.mp3'")
    [file] = alone.to_clips(tmp_path / "clips")
    assert streams_of(file) == (["audio"], pytest.approx(2, abs=0.03))
    assert rms(samples_of(file)[RATE : RATE * 3 // 2]) > 0.2
    assert rms(samples_of(file)[:15000]) < 0.01
    assert "<audio" in alone._repr_html_()
    assert "no picture" in db.sql("SELECT frame FROM t WHERE time = 0")._repr_html_()
    for export in (alone.to_images, lambda folder: alone.to_clips(folder, sound=False)):
        with pytest.raises(viva.QueryError, match="is sound alone"):
            export(tmp_path / "none")

    both = db.sql(query)
    reel = both.to_reel(tmp_path / "reel.mp4")
    assert streams_of(reel) == (["video", "audio"], pytest.approx(4, abs=0.03))
    with pytest.warns(viva.VivaWarning, match="1 rows of sound alone"):
        assert len(both.to_images(tmp_path / "images")) == 1


def test_sound_is_no_photo(db, talk, face_models):
    with pytest.raises(viva.MediaError, match="sound alone, and has no picture"):
        db.enroll_face("Ann", talk)


def test_cut_off_and_false_sound(db, tmp_path):
    whole = write(tmp_path / "whole.flac", hiss(8)).read_bytes()
    (tmp_path / "cut.flac").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "header.wav").write_bytes(write(tmp_path / "a.wav", hiss(1)).read_bytes()[:78])
    (tmp_path / "chance.bin").write_bytes(b"\xff\xf1\x50\x80\x20\x1f\xfc" + bytes(900))
    with pytest.warns(viva.VivaWarning) as caught:
        report = db.ingest("t", [tmp_path / x for x in ("cut.flac", "header.wav", "chance.bin")])
    assert "cut off after" in str(caught[0].message)
    [(_, header), (_, chance)] = report.failed
    assert "no sound" in header and "in any known format" in chance


def test_a_damaged_time_is_no_pause(db, tmp_path):
    file = write(tmp_path / "a.flv", hiss(4), options="-c:a aac")
    with av.open(file) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(file.read_bytes())
    content[offsets[20] + 4] = 0x7F  # The tag's time, whose high byte counts 65 seconds.
    file.write_bytes(content)
    db.ingest("t", file)
    assert db.sql("SELECT duration FROM videos(t)")[0][0] == pytest.approx(4, abs=0.15)
    pause = r"-c:a aac -bsf:a setts=ts=TS+gte(N\,20)*60/TB"
    db.ingest("u", write(tmp_path / "paused.flv", hiss(4), options=pause))
    assert db.sql("SELECT duration FROM videos(u)")[0][0] == pytest.approx(64, abs=0.15)


def tone(pitch, seconds=2):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(seconds * RATE) / RATE)


def pitches_of_joined(db, path, parts):
    """The pitch in the middle of each part, if they last two seconds."""
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    db.ingest("t", path)
    sounds = (heard(db, 2 * i + 0.5, 2 * i + 1.5) for i in range(len(parts)))
    return [np.abs(np.fft.rfft(sound)).argmax() for sound in sounds]


@pytest.mark.parametrize("suffix", ["m4a", "wav", "mp3", "opus", "mka", "wma"])
def test_joined_files_of_sound_are_read_whole(db, tmp_path, suffix):
    parts = [write(tmp_path / f"{pitch}.{suffix}", tone(pitch)) for pitch in (400, 900, 600)]
    assert pitches_of_joined(db, tmp_path / "all", parts) == [400, 900, 600]


@pytest.mark.filterwarnings("ignore:.*of its packets are incomplete")
@pytest.mark.parametrize(("suffix", "codec"), [("ts", "mp2"), ("mp4", "aac"), ("mkv", "flac")])
def test_joined_files_whose_sound_is_on_a_second_track(db, tmp_path, suffix, codec):
    """The parts are short, and have the same clock."""
    parts = [tmp_path / f"{pitch}.{suffix}" for pitch in (400, 900, 600)]
    for part in parts:
        write(part, tone(0), tone(int(part.stem)), options=f"-c:a {codec} -r 10", picture=True)
    assert pitches_of_joined(db, tmp_path / "all", parts) == [400, 900, 600]


def test_a_purge_reaches_the_results_of_another_rate(db, talk):
    db.register_function("negated", lambda time: -time, returns=float)
    for table, fps in ("slow", 1), ("fast", 20):
        db.ingest(table, talk, fps=fps)
    query = "SELECT negated(time) FROM fast WHERE time = 3"
    assert db.sql(query).stats.calls == {"negated": 1}
    with pytest.warns(viva.VivaWarning, match="still lists"):
        db.sql("PURGE FROM slow WHERE time = 3")
    assert db.sql(query).stats.calls == {"negated": 1}


@pytest.mark.parametrize("name", ["long.mp3", "long.aac", "long.opus"])
def test_a_late_stretch_is_read_without_what_comes_before(db, tmp_path, name):
    part = write(tmp_path / f"part-{name}", hiss(6))
    ffmpeg("-stream_loop 149 -i", part, "-c copy", file := tmp_path / name)
    db.ingest("t", file, fps=1)
    db.register_function("rms", rms, returns=float)
    result = db.sql("SELECT rms(audio(frame, 6)) FROM t WHERE time = 825")
    assert result[0][0] == pytest.approx(rms(hiss(6)), rel=0.15)
    assert result.stats.bytes_fetched < file.stat().st_size / 4


SILENT = np.zeros(4 * RATE)


@pytest.mark.parametrize(
    ("name", "tracks", "options"),
    [
        ("silent.mkv", [SILENT, beep()], "-c:a libvorbis"),
        ("floor.mp4", [floor(), SILENT, beep()], ""),
        ("floor.ts", [[floor(), floor(seed=1)], [beep(), beep()]], "-c:a ac3 -ar 48000"),
        ("offset.mov", [SILENT + 0.05, beep()], "-c:a pcm_s16be"),
        ("alone.mka", [SILENT, beep()], "-c:a flac"),
        ("opposed.mp4", [[beep(), -beep()]], ""),
        ("opposed.wav", [[floor() + beep(), floor(seed=1) - beep()]], ""),
        ("both.mkv", [[SILENT, SILENT], [-beep(), beep()]], "-c:a flac"),
        ("dead.mp4", [[floor(), beep()]], ""),
        ("lfe.mkv", [[SILENT] * 3 + [beep()] + [SILENT] * 2], "-c:a flac"),
        ("no_layout.mkv", [[SILENT] * 8 + [beep()]], "-c:a pcm_s16le"),
    ],
)
def test_the_sound_is_found_at_its_full_level(db, tmp_path, name, tracks, options):
    picture = not name.endswith(("mka", "wav"))
    db.ingest("t", write(tmp_path / name, *tracks, options=options, picture=picture))
    assert rms(heard(db, 2.1, 2.3)) == pytest.approx(0.5**1.5, rel=0.1)
    assert rms(heard(db, 0.8, 1.6)) < 0.01
    rows = db.sql("SELECT time_window FROM t WHERE time >= 2 AND time < 2.4")
    # A clip keeps stereo's silent side, which halves the level of its mix.
    least = 0.15 if name == "dead.mp4" else 0.2
    assert rms(samples_of(rows.to_clips(tmp_path / "clips")[0])) > least


def test_a_word_late_on_one_of_a_cameras_tracks(db, tmp_path):
    tracks = [floor(90), floor(90, 1), beep(90, at=77) + floor(90, 2)]
    options = "-c:v mpeg2video -c:a pcm_s24le -ar 48000"
    db.ingest("t", write(tmp_path / "camera.mxf", *tracks, options=options, picture=True))
    assert rms(heard(db, 77.1, 77.3)) > 0.3


@pytest.mark.parametrize(
    "channels",
    [
        [hiss(4), hiss(4, 1)],
        [hiss(4), hiss(4) / 8],
        [beep(), beep(at=1)],
        [SILENT, SILENT, hiss(4), SILENT, SILENT, SILENT],
        [SILENT, SILENT, beep(at=1) / 40, beep(), SILENT, SILENT],
    ],
)
def test_ordinary_channels_are_mixed_as_ffmpeg_does(db, tmp_path, channels):
    file = write(tmp_path / "film.mkv", channels, options="-c:a flac", picture=True)
    db.ingest("t", file)
    np.testing.assert_allclose(heard(db, 0, 4), samples_of(file), atol=1e-5)


def test_a_channel_that_seemed_dead_is_still_heard(db, tmp_path):
    """The first channel is the louder, so the sample misses the one word on the second."""
    file = write(tmp_path / "call.wav", [hiss(200), beep(200, at=113) / 20])
    db.ingest("t", file)
    rest = heard(db, 113, 113.4) - hiss(200)[113 * RATE :][:6400]
    assert rms(rest) == pytest.approx(0.5**1.5 / 20, rel=0.05)


def test_a_second_source_of_sound_is_warned_of(db, tmp_path):
    with pytest.warns(viva.VivaWarning, match="audio track 1 alone, though track 2 has sound"):
        db.ingest("t", write(tmp_path / "screen.mkv", hiss(4) / 2, beep(), picture=True))
    assert rms(heard(db, 2.1, 2.3)) < 0.1
    languages = "-metadata:s:a:0 language=eng -metadata:s:a:1 language=fra"
    db.ingest("t", write(tmp_path / "dubbed.mkv", hiss(4), beep(), options=languages, picture=True))
    db.ingest("t", write(tmp_path / "copies.mkv", hiss(4), hiss(4), picture=True))


@pytest.mark.parametrize("picture", [True, False])
def test_a_remote_file_is_judged_by_a_little_of_it(tmp_path, picture):
    (served := tmp_path / "served").mkdir()
    late = hiss(150) * (np.arange(150 * RATE) > 100 * RATE)
    options = "-c:a pcm_s32le -ar 48000"
    file = write(served / "a.mov", floor(150), late, options=options, picture=picture)
    with gateway(served) as web, viva.connect(video_cache=tmp_path / "cache") as db:
        db.ingest("t", f"{web.url}/a.mov")
        assert web.bytes_sent < file.stat().st_size / 8
        db.sql("PREFETCH t WHERE time BETWEEN 121 AND 123")
        assert rms(heard(db, 121, 123) - late[121 * RATE : 123 * RATE]) < 0.001


def blinking(path, seconds, codec):
    """The picture is white, and a tone sounds, in the second half of each second."""
    picture = f"color=s=32x32:r=20:d={seconds},geq=lum=16+219*gte(mod(N\\,20)\\,10):cb=128:cr=128"
    sound = f"aevalsrc=0.5*sin(2*PI*440*t)*gte(mod(t\\,1)\\,0.5):s=16000:d={seconds}:n=320"
    ffmpeg(f"-f lavfi -i {picture} -f lavfi -i {sound} {H264} -g 10 -c:a {codec}", path)
    return path


@pytest.mark.parametrize(
    "codec", ["pcm_mulaw -ar 8000", "pcm_alaw -ar 8000", "g726le -ar 8000", "pcm_s16be -ac 2"]
)
def test_a_cameras_telephone_sound_is_recorded(rtsp, tmp_path, codec):
    film = blinking(tmp_path / "camera.nut", 9, "pcm_s16le")
    url = f"{rtsp}/{tmp_path.name}"
    with viva.connect(tmp_path / "a.viva") as db:
        stream = db.create_stream("t", url)
        with sending(film, f"-c:a {codec} {to_rtsp(url)}"):
            wait_until(lambda: stream.frames >= 40)
            stream.stop()
        levels = [rms(sound) for (sound,) in db.sql("SELECT audio(frame, 0.02) FROM t")]
    assert np.quantile(levels, 0.2) < 0.02 and np.quantile(levels, 0.85) > 0.2


def test_recorded_telephone_sound_stays_with_its_picture(tmp_path, capfd):
    """It comes through a pipe, since FFmpeg sends RTSP with the two a little apart."""
    film = blinking(tmp_path / "camera.flv", 3, "pcm_mulaw -ar 8000")
    with film.open("rb") as file, viva.connect(tmp_path / "a.viva") as db:
        db.create_stream("t", f"pipe:{file.fileno()}").wait()
        rows = db.sql("SELECT frame, audio(frame, 0.02) FROM t WHERE frame_number % 10 > 0").rows()
    assert len(rows) == 54
    assert [rms(sound) > 0.2 for _, sound in rows] == [frame.mean() > 128 for frame, _ in rows]
    assert capfd.readouterr().err == ""
