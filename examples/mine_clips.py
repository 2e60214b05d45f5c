"""Finds moments that look like an example, and asks a vision-language model about each clip.

The server is any with OpenAI's chat interface. Its key, if it needs one, comes from $API_KEY.
"""

import argparse
import base64
import io
import json
import os
import urllib.request

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import viva


def as_url(frame: NDArray[np.uint8]) -> str:
    (picture := Image.fromarray(frame)).thumbnail((512, 512))
    picture.save(content := io.BytesIO(), "jpeg")
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", help="a file, a folder or a glob")
    parser.add_argument("example", help="a picture's file, or a sentence")
    parser.add_argument("question")
    parser.add_argument("--server", default="http://127.0.0.1:8000/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--candidates", type=int, default=20)
    parser.add_argument("--price", type=float, default=0.002, help="dollars a clip")
    parser.add_argument("--budget", type=float, default=1.0, help="dollars")
    args = parser.parse_args()

    def ask(frames: list[NDArray[np.uint8]], question: str) -> str:
        pictures = [{"type": "image_url", "image_url": {"url": as_url(x)}} for x in frames]
        message = {"role": "user", "content": [*pictures, {"type": "text", "text": question}]}
        request = urllib.request.Request(
            f"{args.server}/chat/completions",
            json.dumps({"model": args.model, "messages": [message]}).encode(),
            {
                "Content-Type": "application/json",
                "Authorization": f"Bearer {os.environ.get('API_KEY')}",
            },
        )
        with urllib.request.urlopen(request) as answer:
            return str(json.load(answer)["choices"][0]["message"]["content"])

    with viva.connect("mine.viva") as db:
        db.ingest("clips", args.videos, fps=1)
        db.register_function(
            "ask", ask, version=args.model,
            concurrency=16, rate="500/min", retries=5, timeout=60, on_error="null", dollars=args.price,
        )  # fmt: skip
        db.sql(
            """CREATE OR REPLACE TABLE candidates AS SELECT pad(w, 1) AS w FROM (
                 SELECT time_window(gap => 3) AS w FROM clips ORDER BY similarity(frame, ?) DESC LIMIT ?)""",
            [args.example, args.candidates],
        )
        answers = db.sql(
            "SELECT w, ask(clip(w, frames => 8), ?) FROM candidates WITH BUDGET ? DOLLARS",
            [args.question, args.budget],
        )
        for (video, start, end), answer in answers:
            print(f"{video} from {start:.1f} to {end:.1f} s: {answer}")
        print(answers.guarantee, f"It cost ${answers.stats.dollars:.3f}.")


if __name__ == "__main__":
    main()
