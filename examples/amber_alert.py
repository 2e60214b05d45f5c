"""The paper's AMBER alert: which cameras saw a plate that is on a list, and when?

The footage is drawn here, and read by matching its letters. With footage of your own, put your
plate reader in the place of `read_plate`.
"""

import datetime
import string
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import viva

CAMERAS = {"bridge": 0, "harbour": 1, "station": 2, "tunnel": 3}
START = datetime.datetime.fromisoformat("2024-05-13 12:00")  # On the cameras' own clocks.
CARS, FRAMES_A_CAR = 60, 5  # At a frame a minute.
LETTER = (16, 24)
SYMBOLS = string.ascii_uppercase + string.digits

ALERTS = """\
plate;camera;since;until
VX0731;harbour;13.05.2024 14:00;13.05.2024 16:00
VX0731;station;13.05.2024 14:00;13.05.2024 16:00
007ABC;station;13.05.2024 14:00;13.05.2024 16:00
"""
# By camera and car. The first two are not where, or when, the list says to look.
PASSING = {(0, 30): "VX0731", (1, 3): "VX0731", (1, 26): "VX0731", (2, 41): "VX0731"}


def draw_plate(text: str) -> NDArray[np.uint8]:
    picture = Image.new("RGB", (LETTER[0] * len(text), LETTER[1]), "white")
    font = ImageFont.load_default(18)
    for i, letter in enumerate(text):
        ImageDraw.Draw(picture).text((LETTER[0] * i + 1, 1), letter, "black", font)
    return np.asarray(picture)


def record(camera: int, file: Path) -> None:
    random = np.random.default_rng(camera)
    others = ["".join(random.choice(list(SYMBOLS), 6)) for _ in range(CARS)]
    plates = [PASSING.get((camera, car), other) for car, other in enumerate(others)]
    frames = np.array(list(map(draw_plate, plates))).repeat(FRAMES_A_CAR, axis=0)
    raw = f"-f rawvideo -pix_fmt rgb24 -s {6 * LETTER[0]}x{LETTER[1]} -framerate 1/60 -i -"
    raw += " -g 10 -sc_threshold 0"
    subprocess.run(
        ["ffmpeg", "-v", "error", *raw.split(), file], input=frames.tobytes(), check=True
    )


TEMPLATES = np.array([draw_plate(symbol) for symbol in SYMBOLS], dtype=float)


def read_plate(frame: NDArray[np.uint8]) -> str:
    distances = [np.abs(TEMPLATES - letter).sum(axis=(1, 2, 3)) for letter in np.hsplit(frame, 6)]
    return "".join(SYMBOLS[nearest] for nearest in np.argmin(distances, axis=1))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, viva.connect() as db:
        db.set_time_zone("Europe/Berlin")
        for name, camera in CAMERAS.items():
            record(camera, file := Path(folder, f"{name}.mp4"))
            db.ingest("traffic", file, metadata={"camera": name, "recorded_at": START})
        Path(folder, "alerts.csv").write_text(ALERTS)
        db.import_table("alerts", Path(folder, "alerts.csv"))
        db.register_function("read_plate", read_plate, returns=str)

        hits = db.sql("""
            SELECT alerts.plate, traffic.camera, min(timestamp), time_window
            FROM traffic JOIN alerts
              ON traffic.camera = alerts.camera AND timestamp >= since AND timestamp < until
             AND read_plate(frame) = alerts.plate
        """)
        for plate, camera, seen, _ in hits:
            print(f"{plate} passed the {camera} at {seen:%H:%M}")
        frames = len(CAMERAS) * CARS * FRAMES_A_CAR
        print(f"{hits.stats.frames_decoded} of {frames} frames were decoded")


if __name__ == "__main__":
    main()
