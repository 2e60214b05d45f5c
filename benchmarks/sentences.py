"""SigLIP 2 on COCO's pictures: what captions find, the cosines of misses, and the speed."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from harness import CORES, DATA, race, record, sample, show

import viva
from viva._cli.find import LEAST_SIGLIP_COSINE

SIGLIP = "google/siglip2-base-patch16-224"


def search_by_captions(count: int) -> None:
    pictures = dict(list(json.loads((DATA / "coco/labels.json").read_bytes()).items())[:count])
    with viva.connect() as db:
        db.ingest("t", [DATA / "coco" / name for name in pictures])
        query = "SELECT parse_filename(video), similarity(frame, ?) FROM t"
        scores = [dict(db.sql(query, [x["captions"][0]]).rows()) for x in pictures.values()]
    cosines = np.array([[by_name[name] for name in pictures] for by_name in scores])
    own = np.eye(count, dtype=bool)
    print(
        f"A caption finds its own picture {own[cosines == cosines.max(1)[:, None]].sum()} times of {count}"
    )
    for name, part in (("own pictures", cosines[own]), ("others", cosines[~own])):
        share = np.mean(part >= LEAST_SIGLIP_COSINE)
        print(
            f"  {share:.1%} of {name} reach {LEAST_SIGLIP_COSINE}; the median is {np.median(part):.3f}"
        )


def compare_speeds(count: int, rounds: int) -> None:
    torch.set_num_threads(CORES)
    model = transformers.AutoModel.from_pretrained(SIGLIP)
    processor = transformers.AutoProcessor.from_pretrained(SIGLIP)
    sentences = [f"a street with {n} bicycles" for n in range(count)]
    with viva.connect() as db, torch.inference_mode():
        db.ingest("t", sample("bikes.mp4"), fps=count / 10)
        db.import_table("texts", {"text": sentences})
        frames = [frame for (frame,) in db.sql("SELECT frame FROM t")]
        db.sql("SELECT similarity(frame, 'loaded') FROM t LIMIT 1")

        def ours(query: str) -> Callable[[], object]:
            db.drop_cache()
            return lambda: db.sql(query)

        def their_images() -> list[Any]:
            batches = (frames[i : i + 8] for i in range(0, len(frames), 8))
            return [
                model.get_image_features(**processor(images=x, return_tensors="pt"))
                for x in batches
            ]

        def their_texts() -> Any:
            tokens = processor(
                text=sentences, padding="max_length", max_length=64, return_tensors="pt"
            )
            return model.get_text_features(**tokens)

        for work, query, theirs in (
            ("SigLIP 2, frames", "SELECT embedding(frame) FROM t", their_images),
            ("SigLIP 2, sentences", "SELECT embedding(text) FROM texts", their_texts),
        ):
            seconds = race(
                {"VIVA": partial(ours, query), "transformers": partial(same, theirs)}, rounds
            )
            show(f"{work}: {count}", seconds)
            record(work, "transformers", seconds["transformers"] / seconds["VIVA"], 1)


def same(work: Callable[[], object]) -> Callable[[], object]:
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    if DATA.exists():
        search_by_captions(4 if quick else 50)
    compare_speeds(*((4, 1) if quick else (32, 3)))


if __name__ == "__main__":
    main()
