"""Where on a drive were bicycles seen? Joins each frame with the last GPS fix before it.

The detector runs only on the frames that the log places in the old town. The footage is the sample
clip, and the log is made up.
"""

import tempfile
from pathlib import Path

from demo import sample_video

import viva

LOG = """\
fixed_at,latitude,longitude,speed
2024-05-13T14:00:00+02:00,52.37010,4.88910,31.5
2024-05-13T14:00:02+02:00,52.37025,4.88935,24.0
2024-05-13T14:00:04.5+02:00,52.37041,4.88952,12.5
2024-05-13T14:00:07.5+02:00,52.37049,4.88961,8.0
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, viva.connect() as db:
        db.ingest(
            "drive", sample_video(), fps=1, metadata={"recorded_at": "2024-05-13 14:00:00+02"}
        )
        Path(folder, "gps.csv").write_text(LOG)
        db.import_table("gps", Path(folder, "gps.csv"))

        places = db.sql("""
            SELECT latitude, longitude, speed, sum(duration) AS seconds
            FROM drive ASOF JOIN gps ON timestamp >= fixed_at
            WHERE object_detection(frame) = 'bicycle' AND latitude > 52.3704
            GROUP BY latitude, longitude, speed ORDER BY latitude
        """)
        print(places)
        print(f"{places.stats.calls.total()} model calls")


if __name__ == "__main__":
    main()
