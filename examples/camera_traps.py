"""Drops a survey's empty clips, names the species in the others, and applies corrections."""

import argparse

import viva

ANIMALS = "animal bird cat dog horse sheep cow elephant bear zebra giraffe"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", help="a folder or a glob")
    parser.add_argument("--detector", default="hf://facebook/detr-resnet-50", help="or a .onnx")
    parser.add_argument("--classifier", default="hf://timm/resnet18.a1_in1k")
    parser.add_argument("--keep", nargs="+", default=ANIMALS.split(), help="the labels that count")
    parser.add_argument("--corrections", help="a CSV file with the columns video and species")
    args = parser.parse_args()
    # A missed animal loses its clip, so weak boxes count. MegaDetector scores lower than DETR.
    min_score = 0.25 if args.detector.endswith(".onnx") else 0.5
    with viva.connect("survey.viva") as db:
        db.ingest("traps", args.clips, fps=1)
        db.create_model("detector", args.detector, replace=True)
        db.create_model("classifier", args.classifier, replace=True)
        db.sql(
            """ALTER TABLE traps DROP IF EXISTS species; ALTER TABLE traps DROP IF EXISTS animals;
               ALTER TABLE traps ADD animals AS only(detector(frame, min_score => ?), ?);
               ALTER TABLE traps ADD species AS classify(frame, animals, classifier)""",
            [min_score, args.keep],
        )
        if args.corrections:
            db.import_table("sheet", args.corrections, replace=True)
            for video, species in db.sql("SELECT video, species FROM sheet"):
                db.correct("traps", "species", species, video=video)
        sightings = db.sql("""
            SELECT video, d.label AS species, count(*) AS boxes, bool_or(corrected(traps.species)) AS by_hand
            FROM traps, unnest(traps.species) AS u(d) GROUP BY 1, 2 ORDER BY 1, 3 DESC""")
        kept, clips = {video for video, *_ in sightings}, db.videos("traps").run()
        print(f"{len(clips) - len(kept)} of {len(clips)} clips are empty")
        print(sightings, "\nWritten to", sightings.to_csv("sightings.csv"))


if __name__ == "__main__":
    main()
