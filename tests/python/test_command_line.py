"""The `viva` command, as a process."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys

import av
import pytest
from footage import ffmpeg, make_blank

import viva

VIVA = [sys.executable, "-m", "viva"]


def run(*arguments, code=0, stdin=b""):
    done = subprocess.run([*VIVA, *arguments], input=stdin, capture_output=True, check=False)
    out, errors = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code and "Traceback" not in errors, errors
    return out, errors


@pytest.fixture
def here(tmp_path, monkeypatch, clip):
    """The working folder, with a.viva in it."""
    monkeypatch.chdir(tmp_path)
    with viva.connect("a.viva") as db:
        db.ingest("street", clip, fps=1, metadata={"site": "=café\x1b[2J"})
    return tmp_path


def test_ingest_says_what_it_could_not_read(here, clip):
    (here / "notes.mp4").write_text("no video")
    out, errors = run(
        "ingest", "b.viva", "t", clip, "notes.mp4", "--fps=2", "--metadata", "k=a=b", code=1
    )
    assert (
        out == "1 added, 0 unchanged, 0 moved, 0 duplicates, 1 failed\n" and "notes.mp4" in errors
    )
    assert run("sql", "b.viva", "SELECT count(*) n, min(k) k FROM t") == (
        "n   k\n10  a=b\n(1 row)\n",
        "",
    )


def test_output_formats(here, clip):
    sql = "SELECT time_window AS w, site, 'nan'::DOUBLE AS x FROM street"
    out, _ = run("sql", "a.viva", sql, "--format", "json")
    window = {"video": str(clip), "start": 0, "end": 4.8}
    assert json.loads(out) == [{"w": window, "site": "=café\x1b[2J", "x": None}]
    out, _ = run("sql", "a.viva", "--format=CSV", sql)
    assert out.splitlines()[1] == f'"{clip}",0.0,4.8,"\'=café\x1b[2J",nan'
    out, _ = run("sql", "a.viva", sql)
    assert "clip.mp4 0:00.00 – 0:04.80" in out and "\x1b" not in out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_script_as_it_was_saved(here, encoding):
    script = "-- Zählen\r\nselect count(*) AS Café from STREET;\r\n".encode(encoding)
    assert run("sql", "a.viva", stdin=script)[0] == "Café\n5\n(1 row)\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["sql", "a.viva", "SELECT tiem FROM street"], 2, "time"),
        (["sql", "typo.viva", "SELECT 1"], 5, "there is no database typo.viva"),
        (["ingest", "a.viva", "t", "nowhere"], 3, "nowhere"),
        (["find", "bus"], 2, "say what to find and where"),
        (["models", "pull", "detector"], 2, "object_detection"),
        ([], 2, "usage"),
    ],
)
def test_mistakes(here, arguments, code, message):
    out, errors = run(*arguments, code=code)
    assert not out and message in errors and not (here / "typo.viva").exists()


def test_with_no_network_a_model_says_where_it_belongs(here, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(here))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    _, errors = run("sql", "a.viva", "SELECT image_classification(frame) FROM street", code=4)
    assert f"{here}/viva/models/timm--resnet18.a1_in1k" in errors
    assert "`viva models pull timm/resnet18.a1_in1k`" in errors


@pytest.mark.slow
def test_pull_fills_the_models_folder(here, monkeypatch):
    from huggingface_hub.constants import HF_HOME

    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(here))
    out, _ = run("models", "pull", "image_classification")
    assert out == f"{here}/viva/models/timm--resnet18.a1_in1k\n"
    listed = json.loads(run("models", "list", "--format", "json")[0])
    assert [x["folder"] for x in listed if x["on_disk"]] == out.split()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    _, errors = run("sql", "a.viva", "SELECT image_classification(frame) FROM street")
    assert "Calls: 5 of image_classification" in errors


def test_a_reader_that_stops_early(here):
    run("ingest", "a.viva", "long", make_blank(here / "long.mp4", 300))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*VIVA, "sql", "a.viva", "SELECT * FROM long", "--format=csv"], **pipes
    ) as head:
        head.stdout.readline()
        head.stdout.close()
        assert (head.stderr.read(), head.wait()) == (b"", 128 + signal.SIGPIPE)


def test_the_shell_completes_and_remembers(here, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(here))
    monkeypatch.setenv("TERM", "dumb")

    def converse(*turns):
        ours, theirs = pty.openpty()
        with subprocess.Popen(
            [*VIVA, "shell", "a.viva"], stdin=theirs, stdout=theirs, stderr=theirs
        ) as shell:
            try:
                for keys, expected in [("", "viva> "), *turns]:
                    os.write(ours, keys.encode())
                    screen = b""
                    while expected.encode() not in screen or not screen.endswith(
                        (b"viva> ", b"... ")
                    ):
                        assert select.select([ours], [], [], 60)[0], screen
                        screen += os.read(ours, 4096)
                os.write(ours, b"\x04")
                assert shell.wait(60) == 0
            finally:
                shell.kill()
                os.close(ours)
                os.close(theirs)

    converse(
        ("SELECT nothing;\n", "there is no column"),
        (".format csv\n", "viva> "),
        ("SELECT ';' AS x,\n", "... "),
        ("max(frame_n\t) FROM stree\t;\n", '";",100'),
        ("SELECT 6 * 7;\n", "42"),
    )
    converse(("\x10\n", "42"))  # Ctrl-P


@pytest.fixture
def street(tmp_path, monkeypatch, small_models, bikes):
    """clips/ has two seconds with no bicycle, and two in which one appears."""
    monkeypatch.setenv("VIVA_MODELS", str(small_models))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clips").mkdir()
    for name, start in (("none", 0), ("one", 3.5)):
        ffmpeg(f"-ss {start} -t 2 -i", bikes, "-crf 18", tmp_path / f"clips/{name}.mp4")
    return tmp_path


def test_find_goes_from_nothing_to_clips(street):
    out, errors = run("find", "Bicycles", ".")
    assert out == "found-Bicycles/001_one_1.00s.mp4\n" and "Calls: 8 of object_detection" in errors
    with av.open(out.strip()) as clip:
        assert clip.streams.video[0].frames == 25
    again, errors = run("find", "Bicycles", ".", "--boxes")
    assert again == out and "No calls" in errors
    assert run("find", "giraffe", "clips", code=1)[0] == ""


@pytest.mark.slow
def test_find_by_a_photo(street):
    ffmpeg("-ss 1.5 -i", street / "clips/one.mp4", "-frames:v 1 -vf scale=320:-1", street / "a.jpg")
    out, _ = run("find", "--like", "a.jpg", "clips", "--limit", "1", "--out", "best")
    assert out == "best/001_one_1.52s.mp4\n"
    shutil.rmtree("best")
    assert run("find", "a.jpg", "clips", "--limit", "1", "--out", "best")[0] == out


def test_a_receipt_is_written_and_verified(here):
    run("sql", "a.viva", "SELECT max(motion(frame)) FROM street", "--receipt", "r.json")
    out, _ = run("verify", "a.viva", "r.json")
    assert out.startswith("The receipt holds.") and "agrees: running motion again" in out
    (here / "r.json").write_text((here / "r.json").read_text().replace("max(", "min("))
    assert "differs: running the query again" in run("verify", "a.viva", "r.json", code=1)[0]
    run("verify", "a.viva", "lost.json", code=5)


def test_watch_records_a_pipe_and_prints_what_is_new(here, tape):
    watch = ("watch", "live.viva", "--stream", "door=pipe:0", "--fps=1", "--from-start")
    query = "SELECT time FROM door WHERE time > 6"
    out, _ = run(*watch, query, "--format=csv", "--name=n", stdin=tape.read_bytes())
    assert out.split() == ['"time"', "7.0", "8.0", "9.0"]
    query = "SELECT count(*) AS n FROM door [RANGE 2 SECONDS SLIDE 2 SECONDS]"
    out, _ = run("watch", "b.viva", *watch[2:], query, "--format=json", stdin=tape.read_bytes())
    windows = list(map(json.loads, out.splitlines()))
    assert (
        sum(x["n"] for x in windows) == 10
        and windows[0]["window_end"] == windows[1]["window_start"]
    )
    assert "cannot record" in run(*watch, "SELECT 1 FROM door", stdin=b"junk", code=3)[1]
    assert "window" in run("watch", "a.viva", "SELECT count(*) FROM street", code=2)[1]
