"""A cold scan on ONNX Runtime, in fp32 and int8, beside the same weights on LibTorch.

The margin in fp32 is smaller than a shared machine's drift, so the rounds are many and short.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import CORES, make_video, race, record, show
from variants import describe_processor
from workloads import export_for_libtorch

import viva

ROUNDS = 13
# Each model, with the frames for each core.
MODELS = {"DETR": ("facebook/detr-resnet-50", 2), "ResNet-18": ("timm/resnet18.a1_in1k", 24)}


def scan(db: viva.Database, model: str) -> Callable[[], object]:
    db.drop_cache()
    return partial(db.sql, f"SELECT {model}(frame) FROM t")


def main() -> None:
    print(*describe_processor())
    for name, (hub_id, frames) in MODELS.items():
        with tempfile.TemporaryDirectory() as folder, viva.connect(device="cpu") as db:
            db.ingest("t", make_video(Path(folder, "video.mp4"), CORES * frames, start=6))
            sources: dict[str, str | Path] = {
                "fp32": f"hf://{hub_id}",
                "int8": f"hf://{hub_id}:int8",
                "libtorch": export_for_libtorch(hub_id, Path(folder, "traced")),
            }
            for model, source in sources.items():
                db.create_model(model, source)
                scan(db, model)()
            seconds = race({model: partial(scan, db, model) for model in sources}, ROUNDS)
        show(f"{name}, {CORES * frames} frames", seconds)
        ratio = seconds["libtorch"] / seconds["fp32"]
        record(f"Cold scan, {name}", "our LibTorch backend", ratio, 1)
        print(f"  int8 is {seconds['fp32'] / seconds['int8']:.2f} times as fast as fp32")


if __name__ == "__main__":
    main()
