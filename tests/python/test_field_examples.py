"""The four jobs of examples/, each from files to its answer."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading

import pytest
from conftest import ROOT
from footage import ffmpeg, make_blank

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, packages):
    def run_example(name, *arguments):
        command = [sys.executable, ROOT / f"examples/{name}.py", *arguments]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run_example


def test_traffic(run, bikes, tmp_path):
    """A still of a street with a bicycle slides down a black frame."""
    ffmpeg("-ss 7.6 -i", bikes, "-frames:v 1", still := tmp_path / "still.png")
    graph = "[1]scale=400:170[s];[0][s]overlay=40:10+t*80"
    ffmpeg(
        "-f lavfi -i color=s=480x480:r=4:d=3 -i",
        still,
        "-filter_complex",
        graph,
        tmp_path / "road.mp4",
    )
    printed = run(
        "traffic", "road.mp4", "--fps=4", "--line=[[0,0.55],[1,0.55]]", "--start=2024-05-01T08:20"
    )
    assert re.search(r"08:15:00\W+bicycle\W+down\W+1\b", printed) and " up " not in printed, printed
    assert re.search(r"median_seconds.*bicycle", printed, re.DOTALL)
    assert list(tmp_path.glob("preview/*")) and (tmp_path / "paths.png").exists()


def test_camera_traps(run, bikes, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    make_blank(clips / "night.mp4", 2)
    for name, start in (("a", 3.5), ("b", 7)):
        ffmpeg(f"-ss {start} -t 2 -i", bikes, clips / f"{name}.mp4")
    (tmp_path / "sheet.csv").write_text("Video;Species\nclips/b.mp4;fixie\n")
    printed = run("camera_traps", "clips", "--keep", "bicycle", "--corrections", "sheet.csv")
    assert "1 of 3 clips are empty" in printed
    rows = (tmp_path / "sightings.csv").read_text().lower().replace('"', "").splitlines()[1:]
    assert {("b.mp4" in row, "fixie" in row, row.endswith("true")) for row in rows} == {
        (False,) * 3,
        (True,) * 3,
    }


def test_mine_clips(run, small_models, monkeypatch, bikes, tmp_path):
    monkeypatch.setenv("VIVA_MODELS", str(small_models))
    asked = []

    class Chat(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.append(parts := request["messages"][0]["content"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps(
                    {"choices": [{"message": {"content": f"{len(parts) - 1} frames"}}]}
                ).encode()
            )

    ffmpeg("-ss 7 -i", bikes, "-frames:v 1", tmp_path / "example.png")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = [f"--server=http://127.0.0.1:{server.server_port}", "--model=m", "--candidates=2"]
        first, second = (
            run("mine_clips", bikes, "example.png", "Why?", *options) for _ in range(2)
        )
        server.shutdown()
    assert "from 6.0 to 9.0 s: 8 frames" in first and "$0.004" in first and "$0.000" in second
    assert [parts[-1]["text"] for parts in asked] == ["Why?"] * 2


def test_newsroom(run, face_models, carphone, bikes, portrait, tmp_path):
    (news := tmp_path / "news").mkdir()
    for video in (carphone, bikes):
        (news / video.name).symlink_to(video)
    assert "for 4 seconds" in run(
        "newsroom", "count", "Driver", "--videos=news", f"--photos={portrait}"
    )
    sheet = tmp_path / "to-judge/verdicts.csv"
    header, *rows = sheet.read_text(encoding="utf-8-sig").split()
    sheet.write_text(
        "\n".join([header, *(row + ("yes" if "carphone" in row else "no") for row in rows)])
    )
    assert re.search(r"That is (4 to 4|5 to 5) seconds", run("newsroom", "report", "Driver"))
    assert re.search(r"enrolled faces\W+1", run("newsroom", "forget", "Driver"))
    assert b"Driver" not in (tmp_path / "news.viva").read_bytes()
