"""The paper's field goals: when did a team's score rise by three?

The game is drawn here. Reading its scoreboard on every row is the baseline. Once it is known where
the board changed, OCR runs there alone.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import viva

WIDTH, HEIGHT, RATE = 640, 360, 10
# The share of the game that has passed, and the points for home and away.
PLAYS = [(0.1, 3, 0), (0.25, 0, 7), (0.4, 7, 0), (0.55, 0, 3), (0.7, 2, 0), (0.85, 3, 0)]

FIELD_GOALS = """
    SELECT time, home, away FROM (
        SELECT time, home, away, home + away - lag(home + away) OVER (ORDER BY time) AS rise
        FROM game WHERE {rows}
    ) WHERE rise = 3 ORDER BY time
"""


def record(file: Path, seconds: int) -> None:
    command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {RATE} -i -"
    encoding = "-pix_fmt yuv420p -preset veryfast -g 50"
    font = ImageFont.load_default(26)
    with subprocess.Popen(
        [*command.split(), *encoding.split(), file], stdin=subprocess.PIPE
    ) as out:
        assert out.stdin
        for frame in range(seconds * RATE):
            home, away = np.sum(
                [p[1:] for p in [(0, 0, 0), *PLAYS] if p[0] * seconds * RATE <= frame], 0
            )
            picture = Image.new("RGB", (WIDTH, HEIGHT), "darkgreen")
            pen = ImageDraw.Draw(picture)
            for x in range(-frame * 3 % 80, WIDTH, 80):
                pen.line((x, 0, x, HEIGHT), "white", 3)
            pen.rectangle((0, 0, 336, 72), "black")
            pen.text((160, 36), f"HOME {home}  AWAY {away}", "white", font, anchor="mm")
            out.stdin.write(picture.tobytes())


def open_game(file: Path) -> viva.Database:
    db = viva.connect()
    db.ingest("game", file, fps=2)
    db.sql(r"""
        ALTER TABLE game ADD board AS crop(frame, 0, 0, 0.5, 0.18);
        ALTER TABLE game ADD changed AS motion(board) > 0.002;
        ALTER TABLE game ADD line AS replace(ocr(board)[1].label, 'O', '0');  -- They look alike.
        ALTER TABLE game ADD home AS regexp_extract(line, 'ME *(\d+)', 1)::BIGINT;
        ALTER TABLE game ADD away AS regexp_extract(line, 'AWAY *(\d+)', 1)::BIGINT;
    """)
    return db


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="the length of the game")
    with tempfile.TemporaryDirectory() as folder:
        record(file := Path(folder, "game.mp4"), parser.parse_args().seconds)
        with open_game(file) as db:
            everywhere = db.sql(FIELD_GOALS.format(rows="TRUE"))
        with open_game(file) as db:
            changes = db.sql("MATERIALIZE changed ON game")
            at_changes = db.sql(FIELD_GOALS.format(rows="changed OR frame_number = 0"))

    for time, home, away in at_changes:
        print(f"Field goal at {time:.1f} s: {home} to {away}")
    print("The answers", "agree" if at_changes.rows() == everywhere.rows() else "DIFFER")
    for name, result in [("every row", everywhere), ("changes", at_changes)]:
        print(f"OCR on {name}: {result.stats.calls['ocr']} calls, {result.stats.seconds:.2f} s")
    speed_up = everywhere.stats.seconds / at_changes.stats.seconds
    print(f"{speed_up:.0f} times as fast, after {changes.stats.seconds:.2f} s to find the changes")


if __name__ == "__main__":
    main()
