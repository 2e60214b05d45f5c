"""The paper's AMBER alert: which cameras saw a plate that is on a list, and when?

The footage is drawn here, and `plates` reads it.
"""

import datetime
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import viva

CAMERAS = {"bridge": 0, "harbour": 1, "station": 2, "tunnel": 3}
START = datetime.datetime.fromisoformat("2024-05-13 12:00")  # On the cameras' own clocks.
CARS, FRAMES_A_CAR = 60, 5  # At a frame a minute.
SIZE = (320, 192)

ALERTS = """\
plate;camera;since;until
VX0731;harbour;13.05.2024 14:00;13.05.2024 16:00
VX0731;station;13.05.2024 14:00;13.05.2024 16:00
007ABC;station;13.05.2024 14:00;13.05.2024 16:00
"""
# By camera and car. The first two are not where, or when, the list says to look.
PASSING = dict.fromkeys([(0, 30), (1, 3), (1, 26), (2, 41)], "VX-O731")


def draw_car(plate: str) -> bytes:
    picture = Image.new("RGB", SIZE, "navy")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((80, 120, 240, 168), "white")
    pen.text((160, 144), plate, "black", ImageFont.load_default(32), anchor="mm")
    return picture.tobytes()


def record(camera: int, file: Path) -> None:
    plates = [PASSING.get((camera, car), f"VX-{camera}7{car + 32}") for car in range(CARS)]
    frames = b"".join(draw_car(plate) * FRAMES_A_CAR for plate in plates)
    raw = f"-f rawvideo -pix_fmt rgb24 -s {SIZE[0]}x{SIZE[1]} -framerate 1/60 -i -"
    raw += " -g 10 -sc_threshold 0"
    subprocess.run(["ffmpeg", "-v", "error", *raw.split(), file], input=frames, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, viva.connect() as db:
        db.set_time_zone("Europe/Berlin")
        for name, camera in CAMERAS.items():
            record(camera, file := Path(folder, f"{name}.mp4"))
            db.ingest("traffic", file, metadata={"camera": name, "recorded_at": START})
        Path(folder, "alerts.csv").write_text(ALERTS)
        db.import_table("alerts", Path(folder, "alerts.csv"))

        hits = db.sql("""
            SELECT alerts.plate, traffic.camera, min(timestamp), time_window
            FROM traffic JOIN alerts
              ON traffic.camera = alerts.camera AND timestamp >= since AND timestamp < until
             AND same_plate(plates(frame), alerts.plate)
        """)
        for plate, camera, seen, _ in hits:
            print(f"{plate} passed the {camera} at {seen:%H:%M}")
        frames = len(CAMERAS) * CARS * FRAMES_A_CAR
        print(f"{hits.stats.frames_decoded} of {frames} frames were decoded")


if __name__ == "__main__":
    main()
