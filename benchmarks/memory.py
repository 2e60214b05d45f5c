"""The peak memory of a cold scan, for a video and for one ten times as long."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import make_video

SCAN = """
import resource, sys, viva
db = viva.connect()
db.ingest("t", sys.argv[1])
db.register_function("corner", lambda frame: frame[0, 0, 0], returns=int)
db.sql("SELECT avg(corner(frame)) FROM t")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""
FRAMES = 15_000


def main() -> None:
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        piece = make_video(Path(folder, "piece.mp4"), 1500, "320x180")
        for frames in (FRAMES, 10 * FRAMES):
            video = Path(folder, f"{frames}.mp4")
            repeat = f"ffmpeg -v error -stream_loop {frames // 1500 - 1} -i".split()
            subprocess.run([*repeat, piece, "-c", "copy", video], check=True)
            peaks.append(int(subprocess.check_output([sys.executable, "-c", SCAN, video])))
    print(
        f"\nPeak memory: {peaks[0]} MiB for {FRAMES} frames, {peaks[1]} MiB for ten times as many"
    )
    print(f"  {peaks[1] / peaks[0]:.2f} times as much")


if __name__ == "__main__":
    main()
