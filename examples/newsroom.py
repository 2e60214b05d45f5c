"""A person's screen time as a number that can be published; and then, forgetting them.

`count` gives the model's figure, and writes frames to judge. Fill in verdicts.csv, and run `report`.
"""

import argparse

import viva

QUERY = "SELECT sum(duration) FROM news WHERE face_detection(frame) = ?"
FPS = 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["count", "report", "forget"])
    parser.add_argument("name")
    parser.add_argument("--videos", help="for count: a file, a folder or a glob")
    parser.add_argument("--photos", help="for count: of the person alone")
    parser.add_argument("--sample", type=int, default=200)
    args = parser.parse_args()
    with viva.connect("news.viva") as db:
        if args.step == "forget":
            print(db.drop_face(args.name))
        elif args.step == "count":
            if not (args.videos and args.photos):
                parser.error("count needs --videos and --photos")
            db.ingest("news", args.videos, fps=FPS)
            db.enroll_face(args.name, args.photos)
            [(seconds,)] = db.sql(QUERY, [args.name])
            print(f"By the model, {args.name} is on screen for {seconds or 0:.0f} seconds.")
            print("To check, fill in", db.audit(QUERY, args.sample, [args.name]).save("to-judge"))
        else:
            (audit := db.audit(QUERY, args.sample, [args.name])).load("to-judge")
            print(report := audit.report())
            print(f"That is {report.total_low / FPS:.0f} to {report.total_high / FPS:.0f} seconds.")


if __name__ == "__main__":
    main()
