"""The transcript column, and sentences from subtitles."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import DATA, needs_data
from footage import H264, HEVC, ffmpeg, make_clip
from soundtracks import (
    BOTTOM_ROW,
    ERASE,
    LOAD,
    RETURN,
    ROLL_UP,
    SHOW,
    add_captions,
    ass,
    make_film,
    srt,
    vtt,
)

import viva

CUES = [
    (0.2, 1.0, "Écoute, the café\nis open."),
    (1.0, 2.5, "It’s ten steps, or so."),
    (3, 3.8, "42"),
]
SHOWN = [(start, end, text.replace("\n", " ")) for start, end, text in CUES]
SENTENCE = "get_sentence_segment(frame)"


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return make_film(tmp_path_factory.mktemp("blank") / "blank.mp4", seconds=60)


@pytest.fixture
def film(blank, tmp_path):
    """A silent minute at ten frames a second, alone in its folder."""
    return shutil.copy(blank, tmp_path / "film.mp4")


def stretches(db, column="transcript", where="true"):
    rows = db.sql(f"SELECT time_window, {column} FROM t WHERE {column} <> '' AND {where}").rows()
    return [(round(window.start, 2), round(window.end, 2), text) for window, text in rows]


def read(db, film, text, extension=".srt", column="transcript"):
    film.with_suffix(extension).write_bytes(text if isinstance(text, bytes) else text.encode())
    db.ingest("t", film)
    return stretches(db, column)


def test_transcript_is_a_stored_column(db, film, clip):
    film.with_suffix(".srt").write_text(srt(CUES), encoding="utf-8")
    db.ingest("t", [film, clip])
    assert db.sql("SELECT * FROM t LIMIT 0").columns[-2:] == ["frame", "transcript"]
    result = db.sql(
        "SELECT count(*), count(transcript), count(*) FILTER (transcript = '') FROM t "
        "GROUP BY video ORDER BY 1"
    )
    assert result.rows() == [(120, 0, 0), (600, 600, 600 - 8 - 15 - 8)]
    assert result.stats.frames_decoded == result.stats.bytes_fetched == 0


@pytest.mark.parametrize(("write", "extension"), [(srt, ".srt"), (vtt, ".vtt"), (ass, ".ass")])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"\n\n{text.strip()}".encode(),
        lambda text: text.replace("café", "café\0").encode(),
    ],
    ids=["utf8", "bom", "utf16", "utf16be", "crlf", "cr", "loose", "nul"],
)
def test_a_file_reads_the_same_however_it_was_saved(db, film, write, extension, save):
    assert read(db, film, save(write(CUES)), extension) == SHOWN


def test_one_accent_is_enough_for_utf8(db, film):
    assert read(db, film, srt([(1, 2, "Señor")])) == [(1, 2, "Señor")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Él está aquí, y mañana también irá a la estación."),
        ("cp1251", "Сегодня очень хорошая погода, и мы идём гулять в парк."),
        ("shift_jis", "こんにちは、今日はとても良い天気ですね。"),
    ],
)
def test_an_old_encoding_is_detected_and_the_guess_is_told(db, film, encoding, text):
    with pytest.warns(viva.VivaWarning, match=r"film.srt was read as .*, which is a guess"):
        assert read(db, film, srt([(1, 2, text)]).encode(encoding)) == [(1, 2, text)]
    assert db.ingest("t", film).unchanged == [str(film)]


def test_the_encoding_can_be_named(db, film):
    film.with_suffix(".srt").write_bytes(srt(CUES).encode("cp1252"))
    with pytest.raises(viva.QueryError, match=r"iconv knows.*klingon"):
        db.ingest("t", film, subtitle_encoding="klingon")
    with pytest.warns(viva.VivaWarning, match="line 3 is not utf-8"):
        db.ingest("t", film, subtitle_encoding="utf-8")
    db.ingest("t", film, subtitle_encoding="windows-1252")
    assert stretches(db) == SHOWN


@pytest.mark.parametrize(
    ("write", "written", "plain"),
    [
        (srt, '{\\an8}<font color="red"><i>so</i></font> <b>be</b>  it', "so be it"),
        (srt, "R&amp;D&nbsp;&#8211; caf&eacute; &#x41; & AT&T; &#0;", "R&D – café A & AT&T; &#0;"),
        (srt, "{sighs} 1 < 2", "{sighs} 1 < 2"),
        (vtt, "<v Ann>one <c.loud>two</c><00:00:01.500> &lt;3 {a} b\\c", "one two <3 {a} b\\c"),
        (ass, r"{\i1}one,{a note}\htwo\Nthree {\p1}m 0 0 l 9 9{\p0}&amp;", "one, two three &amp;"),
    ],
)
def test_text_is_plain(db, film, write, written, plain):
    assert read(db, film, write([(1, 2, written)])) == [(1, 2, plain)]


def test_webvtt_with_notes_names_and_no_blank_lines(db, film):
    text = (
        "WEBVTT - a title\nKind: captions\n\nNOTE a --> b\n\nstray\nwords\n\n"
        "intro\n00:01.000 --> 00:02.000 align:start\none\n00:03.000 --> 00:04.000\ntwo\n"
    )
    assert read(db, film, text, ".vtt") == [(1, 2, "one"), (3, 4, "two")]


def test_a_script_with_its_own_fields(db, film):
    text = "[Events]\nFormat: Layer, Start, End, Text\nDialogue: 0,0:00:01.00,0:00:02.00,a, b, c\n"
    assert read(db, film, text, ".ssa") == [(1, 2, "a, b, c")]


def test_cues_that_overlap_or_come_out_of_order(db, film):
    cues = [(2, 4, "two"), (1, 3, "one"), (1, 3, "<i>one</i>"), (59, 99, "last"), (70, 80, "never")]
    assert read(db, film, srt(cues)) == [
        (1, 2, "one"),
        (2, 3, "one two"),
        (3, 4, "two"),
        (59, 60, "last"),
    ]


def test_the_best_named_sidecar_is_taken(db, film):
    shutil.copy(film, film.with_name("film.part2.mp4"))
    best_first = ["film.SRT", "film.en-US.Vtt", "film.de.srt", "film.en.forced.srt"]
    for name in [*best_first, "film.part2.en.srt", "film2.srt"]:
        film.with_name(name).write_text(srt([(1, 2, name)]))
    for name in best_first:
        assert db.ingest("t", film).added == [str(film)]
        assert stretches(db) == [(1, 2, name)]
        film.with_name(name).unlink()
    db.ingest("t", film)
    assert db.sql("SELECT count(transcript) FROM t").rows() == [(0,)]


def test_copies_have_their_own_sidecars_and_need_no_file(tmp_path, film):
    twin = shutil.copy(film, tmp_path / "twin.mp4")
    for video in (film, twin):
        video.with_suffix(".srt").write_text(srt([(1, 2, video.stem)]))
    with viva.connect(tmp_path / "db.viva") as db:
        assert db.ingest("t", tmp_path).duplicates == [str(twin)]
        film.with_suffix(".srt").write_text(srt([(3, 4, "edited")]))
        report = db.ingest("t", tmp_path)
        assert (report.added, report.unchanged) == ([str(film)], [str(twin)])
    for file in [*tmp_path.glob("*.mp4"), *tmp_path.glob("*.srt")]:
        file.unlink()
    with viva.connect(tmp_path / "db.viva", read_only=True) as db:
        for column in ("transcript", SENTENCE):
            assert sorted(stretches(db, column)) == [(1, 2, "twin"), (3, 4, "edited")]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"Dear diary,\nnothing happened.\n", "it holds no cue"),
        (bytes(range(256)) * 9, "its encoding cannot be told|is not|holds no cue"),
        (b"ffconcat version 1.0\nfile film.mp4\n", "it holds no cue"),
    ],
    ids=["empty", "prose", "binary", "playlist"],
)
def test_a_bad_sidecar_warns_and_loses_nothing(db, film, content, reason):
    warning = f"cannot read the subtitles .*film.srt: .*({reason})"
    with pytest.warns(viva.VivaWarning, match=warning):
        assert read(db, film, content) == []
    assert db.sql("SELECT count(*), count(transcript) FROM t").rows() == [(600, 0)]
    assert read(db, film, srt(CUES)) == SHOWN
    with pytest.warns(viva.VivaWarning, match=warning):
        assert read(db, film, content) == SHOWN


def test_a_damaged_transcript_is_an_error_until_ingested_again(tmp_path, film):
    with viva.connect(tmp_path / "db.viva") as db:
        read(db, film, srt(CUES))
        with closing(sqlite3.connect(tmp_path / "db.viva")) as connection, connection:
            connection.execute("UPDATE transcripts SET cues = substr(cues, 1, 30)")
        for column in ("transcript", SENTENCE):
            with pytest.raises(viva.StorageError, match=r"transcript of .*film.mp4"):
                stretches(db, column)
        db.ingest("t", film)
        assert stretches(db) == SHOWN


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c:s mov_text"),
        ("a.mkv", "-c:s srt"),
        ("b.mkv", "-c:s ass"),
        ("c.mkv", "-c:s webvtt"),
        ("late.mkv", "-c:s srt -output_ts_offset 7"),
    ],
)
def test_an_embedded_track_counts_from_the_first_frame(db, film, tmp_path, name, options):
    (tmp_path / "words.srt").write_text(srt(CUES), encoding="utf-8")
    ffmpeg("-i", film, "-i", tmp_path / "words.srt", "-c:v copy", options, tmp_path / name)
    db.ingest("t", tmp_path / name)
    assert stretches(db) == SHOWN
    assert read(db, tmp_path / name, srt([(1, 2, "beside")])) == [(1, 2, "beside")]


def test_a_full_track_is_preferred_to_a_forced_one(db, film, tmp_path):
    inputs = []
    for word in ("forced", "full"):
        (tmp_path / f"{word}.srt").write_text(srt([(1, 2, word)]))
        inputs += ["-i", tmp_path / f"{word}.srt"]
    options = "-map 0 -map 1 -map 2 -c copy -disposition:s:0 forced+default"
    ffmpeg("-i", film, *inputs, options, tmp_path / "both.mkv")
    db.ingest("t", tmp_path / "both.mkv")
    assert stretches(db) == [(1, 2, "full")]


POP_ON = {
    2: LOAD + BOTTOM_ROW + b"GOOD EVENING",
    10: SHOW,
    11: LOAD + BOTTOM_ROW + b"AND WELCOME.",
    25: SHOW,
    41: ERASE,
    45: LOAD + BOTTOM_ROW + b"STAY",
    50: SHOW,
}


@pytest.mark.parametrize(
    ("name", "options", "field"),
    [
        ("h264.mp4", "-c copy", 0),
        ("second_field.mp4", "-c copy", 1),
        ("h264.ts", "-c copy", 0),
        ("mpeg2.ts", "-c:v mpeg2video -bf 2", 0),
        ("hevc.mkv", "-c copy", 0),
    ],
)
def test_closed_captions(db, tmp_path, name, options, field):
    plain = make_clip(tmp_path / "plain.mp4", 75, codec=HEVC if "hevc" in name else H264).path
    ffmpeg("-i", add_captions(plain, tmp_path / "cc.mp4", POP_ON, field), options, tmp_path / name)
    db.ingest("t", tmp_path / name)
    assert stretches(db) == [(0.4, 1, "GOOD EVENING"), (1, 1.64, "AND WELCOME."), (2, 3, "STAY")]


def test_roll_up_captions_say_each_line_once(db, tmp_path):
    lines = {5: b"THE BILL WAS", 25: b"SIGNED TODAY. ", 50: b">> THANK YOU."}
    script = {frame: ROLL_UP + RETURN + BOTTOM_ROW + line for frame, line in lines.items()}
    db.ingest("t", add_captions(make_clip(tmp_path / "a.mp4", 75).path, tmp_path / "b.mp4", script))
    assert stretches(db) == [
        (0.2, 1, "THE BILL WAS"),
        (1, 2, "THE BILL WAS SIGNED TODAY."),
        (2, 3, "SIGNED TODAY. >> THANK YOU."),
    ]
    assert stretches(db, SENTENCE) == [
        (0.2, 2, "THE BILL WAS SIGNED TODAY."),
        (2, 3, ">> THANK YOU."),
    ]


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        ([(1, 2, "I met Bernie"), (2.5, 4, "Sanders.")], [(1, 4, "I met Bernie Sanders.")]),
        ([(1, 3, "Go away. Come back")], [(1, 2, "Go away."), (2, 3, "Come back")]),
        ([(1, 2, "so we left"), (5, 6, "and then")], [(1, 2, "so we left"), (5, 6, "and then")]),
        ([(1, 2, 'He said "no."'), (3, 4, "Why?")], [(1, 2, 'He said "no."'), (3, 4, "Why?")]),
        (
            [(1, 2, "Ask Sen."), (2, 3, "John F. Kerry of the U.S. Senate.")],
            [(1, 3, "Ask Sen. John F. Kerry of the U.S. Senate.")],
        ),
        ([(1, 2, "I think..."), (2, 3, "...We won.")], [(1, 3, "I think... ...We won.")]),
        ([(1, 3, "- Ready\n- Always")], [(1, 2, "- Ready"), (2, 3, "- Always")]),
        ([(1, 2, "[applause]"), (2, 3, "Thanks")], [(1, 2, "[applause]"), (2, 3, "Thanks")]),
        ([(1, 3, "下雨了。回家吧。")], [(1, 2, "下雨了。"), (2, 3, "回家吧。")]),
    ],
)
def test_cues_are_regrouped_into_sentences(db, film, cues, sentences):
    assert read(db, film, srt(cues), column=SENTENCE) == sentences


def test_without_punctuation_a_phrase_across_any_two_cues_is_found_nearby(db, film):
    read(db, film, srt([(2 * n, 2 * n + 2, f"from{n} to{n}") for n in range(30)]))
    for n in range(29):
        found = db.sql(f"SELECT time_window FROM t WHERE {SENTENCE} LIKE '%to{n} from{n + 1} %'")
        assert [(w.start, w.end) for (w,) in found] == [(2 * n, 2 * n + 4)]


def test_sentences_of_frames_in_any_order_or_none(db, film, clip):
    film.with_suffix(".srt").write_text(srt([(1, 2, "One."), (2, 3, "Two.")]))
    db.ingest("t", [film, clip])
    db.sql("CREATE TABLE asked (n BIGINT); INSERT INTO asked VALUES (25), (999), (15), (5)")
    result = db.sql(
        f"SELECT n, {SENTENCE} FROM asked LEFT JOIN t ON n = frame_number ORDER BY 1, 2"
    )
    assert [row for row in result if row[1] is not None] == [(5, ""), (15, "One."), (25, "Two.")]
    assert len(result) == 7
    assert db.sql("SELECT get_sentence_segment(NULL)").rows() == [(None,)]
    with pytest.raises(viva.QueryError, match="expected IMAGE, not TEXT"):
        db.sql("SELECT get_sentence_segment(transcript) FROM t")


def test_a_users_function_overrides_the_built_in(db, film):
    read(db, film, srt(CUES))
    db.register_function("get_sentence_segment", lambda frame: "mine", returns=str)
    assert db.sql(f"SELECT {SENTENCE} FROM t LIMIT 1").rows() == [("mine",)]


@pytest.fixture(scope="module")
def five_minutes(tmp_path_factory):
    return make_film(tmp_path_factory.mktemp("long") / "long.mp4", seconds=320, rate=4)


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "text"),
    [
        ("media3-bom.srt", 2, "This is the second subtitle. Second subtitle with second line."),
        ("media3-utf16le.srt", 2, "This is the first subtitle."),
        ("media3-utf16be.srt", 2, "This is the first subtitle."),
        ("media3-missing-index.srt", 2, "This is the first subtitle."),
        ("media3-tags.srt", 14, "This is the fifth subtitle with multiple valid tags."),
        ("media3-tags.vtt", 4, "This is the <fourth> &subtitle."),
        ("media3-typical.ass", 3, "This is the third subtitle, with a comma."),
        ("media3-utf16le.ass", 3, "This is the third subtitle, with a comma."),
        ("astisub-carriage-return.srt", 3, "at a busy bus stop or anywhere else for that matter."),
        ("astisub-html-entities.srt", 3, "there are other < worlds than these."),
        ("astisub-example.ssa", 6, "MAN: How did we end up here?"),
        ("webvttpy-captions_with_bom.vtt", 4, "Caption text #1"),
        ("webvttpy-comments.vtt", 3, "- Ta en kopp varmt te. - Det är inte varmt."),
        ("webvttpy-youtube_dl.vtt", 3, "yeah what"),
        ("weekly-address.vtt", 49, "four months alone."),
    ],
)
def test_real_subtitle_files(db, five_minutes, tmp_path, name, count, text):
    film = shutil.copy(five_minutes, tmp_path / "film.mp4")
    shown = [text for _, _, text in read(db, film, (DATA / "subtitles" / name).read_bytes())]
    assert len(shown) == count
    assert text in shown


@needs_data
@pytest.mark.parametrize(
    ("name", "phrase", "start", "end"),
    [
        ("videos/friday.mp4", "lord of the universe", 1.5, 3),
        ("videos/nasa_13013.mp4", "the Webb space telescope", 0.23, 12.48),
        ("formats/sample_with_srt.mkv", "the first subtitle", 0, 0.97),
        ("formats/fragmented_captions.mp4", "MUSIC", 1.87, 2.04),
        ("formats/multi-channel-608-captions.ts", "TIME FROM QUESTION PERIOD", 3.5, 6.04),
    ],
)
def test_phrases_in_real_videos(db, name, phrase, start, end):
    db.ingest("t", DATA / name)
    [found] = stretches(db, SENTENCE, f"{SENTENCE} LIKE '%{phrase}%'")
    assert found[:2] == (start, end)
