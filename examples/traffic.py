"""Counts vehicles across a line by class, direction and quarter of an hour, and times them in a zone."""

import argparse
import json
from datetime import datetime

import viva


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", help="a file, a folder or a glob, all from one fixed camera")
    parser.add_argument("--line", type=json.loads, default=[[0, 0.5], [1, 0.5]])
    parser.add_argument("--zone", type=json.loads, default=[[0, 0.3], [1, 0.3], [1, 0.7], [0, 0.7]])
    parser.add_argument("--fps", type=float, default=6)
    parser.add_argument("--start", type=datetime.fromisoformat, help="if a file lacks its time")
    parser.add_argument("--model", help="a detector of your own, such as best.onnx")
    args = parser.parse_args()
    with viva.connect("traffic.viva") as db:
        metadata = {"recorded_at": args.start} if args.start else None
        db.ingest("road", args.videos, fps=args.fps, metadata=metadata)
        if args.model:
            db.create_model("object_detection", args.model, replace=True)
        db.sql("""ALTER TABLE road ADD IF NOT EXISTS vehicles AS
                  only(object_detection(frame), ['car', 'truck', 'bus', 'motorcycle', 'bicycle'])""")
        shapes = db.sql("SELECT preview(frame, ?, ?) FROM road LIMIT 1", [args.line, args.zone])
        print("The line and the zone are drawn in", *shapes.to_images("preview"))

        counts = """SELECT time_bucket(INTERVAL 15 MINUTE, timestamp) AS quarter, label, direction,
                           count(*) AS vehicles
                    FROM crossings(road, vehicles, ?) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        print(db.sql(counts, [args.line]))
        stays = """SELECT label, count(*) AS visits, round(median(duration), 1) AS median_seconds
                   FROM visits(road, vehicles, ?) GROUP BY 1 ORDER BY 1"""
        print(db.sql(stays, [args.zone]))
        print("Paths:", db.table("road").tracks("vehicles").run().to_heatmap("paths.png"))


if __name__ == "__main__":
    main()
