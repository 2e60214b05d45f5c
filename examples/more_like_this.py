"""The paper's similarity queries: find the moments that look like a picture, a clip or a sentence."""

import argparse

import viva


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", help="a file, a folder or a glob")
    parser.add_argument("example", help="a picture's or a short video's file, or a sentence")
    args = parser.parse_args()
    with viva.connect() as db:
        db.ingest("clips", args.videos, fps=2, materialize=["embedding(frame)"])
        likeness = "SELECT time_window, similarity(frame, ?) AS likeness FROM clips"
        for window, score in db.sql(f"{likeness} ORDER BY likeness DESC LIMIT 3", [args.example]):
            print(f"{score:.2f} {window.video} from {window.start:.1f} to {window.end:.1f} s")

        # An answer is the next question: here, more like the best second of that.
        [(best,)] = db.table("clips").nearest(args.example, 1).select("time_window").run()
        clip = viva.Window(best.video, best.start, best.start + 1)
        for (window,) in db.table("clips").nearest(clip, 3).select("time_window").run():
            print(f"like that: {window.video} from {window.start:.1f} to {window.end:.1f} s")


if __name__ == "__main__":
    main()
