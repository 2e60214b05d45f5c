"""The peak memory of a cold scan and of a large result, and of each at ten times the size."""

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
ITERATE = """
import resource, sys, viva
db = viva.connect()
db.import_table("a", {"i": range(int(sys.argv[1]) // 1000)})
db.import_table("b", {"j": range(1000)})
rows = sum(map(len, db.sql("SELECT i, j, i * j, i / (j + 1) FROM a, b").batches()))
assert rows == int(sys.argv[1])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""
ROWS = 5_000_000


def peak(program: str, argument: object) -> int:
    return int(subprocess.check_output([sys.executable, "-c", program, str(argument)]))


def report(what: str, small: int, large: int) -> None:
    print(f"\nPeak memory: {small} MiB for {what}, {large} MiB for ten times as many")
    print(f"  {large / small:.2f} times as much")


def main() -> None:
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        piece = make_video(Path(folder, "piece.mp4"), 1500, "320x180")
        for frames in (FRAMES, 10 * FRAMES):
            video = Path(folder, f"{frames}.mp4")
            repeat = f"ffmpeg -v error -stream_loop {frames // 1500 - 1} -i".split()
            subprocess.run([*repeat, piece, "-c", "copy", video], check=True)
            peaks.append(peak(SCAN, video))
    report(f"{FRAMES} frames", *peaks)
    report(f"a result of {ROWS} rows", peak(ITERATE, ROWS), peak(ITERATE, 10 * ROWS))


if __name__ == "__main__":
    main()
