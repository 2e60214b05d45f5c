"""The named variants of a model beside fp32: the speed of a cold scan, and how well they agree."""

import argparse
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from detection_quality import score_detector
from harness import CORES, DATA, make_video, race, record, sample, show
from scans import our_scan
from workloads import CONFIDENT

import viva

CLIPS = [sample(name) for name in ("bikes.mp4", "bigbuckbunny.mp4", "carphone_pristine.mp4")]
# The instructions that decide how fast each variant is, as Linux names them.
INSTRUCTIONS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp")
MOST_F1_LOST = 0.03


@dataclass(frozen=True)
class Model:
    hub_id: str
    variants: list[str]
    frames: int  # To time.
    fps: float | None  # At which the clips are compared.


MODELS = {
    "DETR": Model("facebook/detr-resnet-50", ["int8", "bf16"], 16, 2),
    "ResNet-18": Model("timm/resnet18.a1_in1k", ["int8", "bf16", "aoti"], 320, None),
    "DINOv2": Model("facebook/dinov2-small", ["int8"], 80, 4),
}


def describe_processor() -> tuple[str, list[str]]:
    """Its name, and those of INSTRUCTIONS that it has."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    return fields.get("model name", "This processor"), [x for x in INSTRUCTIONS if x in flags]


def results_of(source: str, fps: float | None) -> list[object]:
    with viva.connect() as db:
        db.ingest("t", CLIPS, fps=fps)
        db.create_model("m", source)
        return [found for (found,) in db.sql("SELECT m(frame) FROM t ORDER BY video, time")]


def describe_agreement(expected: list, actual: list) -> str:  # type: ignore[type-arg]
    if isinstance(expected[0], np.ndarray):
        cosines = [a @ b for a, b in zip(expected, actual, strict=True)]
        return f"its vectors have a mean cosine of {np.mean(cosines):.3f}, and at least {min(cosines):.3f}"
    found = [
        label in {detection.label for detection in theirs}
        for ours, theirs in zip(expected, actual, strict=True)
        for label in {detection.label for detection in ours if detection.score > CONFIDENT}
    ]
    return f"{sum(found)} of {len(found)} confident labels agree"


def measure(name: str, model: Model, *, quick: bool) -> float:
    """Print each variant's speed and agreement, and return how many times as fast int8 is."""
    variants = ["int8"] if quick else model.variants
    frames, fps = (model.frames // 4, 0.3) if quick else (model.frames, model.fps)
    sources = {"fp32": f"hf://{model.hub_id}"} | {x: f"hf://{model.hub_id}:{x}" for x in variants}
    results = {who: results_of(source, fps) for who, source in sources.items()}
    with tempfile.TemporaryDirectory() as folder:
        video = make_video(Path(folder, "video.mp4"), frames, start=6)
        warm_up = make_video(Path(folder, "warm-up.mp4"), max(CORES, frames // 20))
        contestants = {
            who: partial(our_scan, "m(frame)", video, warm_up, x) for who, x in sources.items()
        }
        seconds = race(contestants, rounds=1) if quick else race(contestants)
    show(f"{name}, {frames} frames", seconds)
    for variant in variants:
        agreement = describe_agreement(results["fp32"], results[variant])
        print(f"  {variant}: {seconds['fp32'] / seconds[variant]:.2f} times as fast; {agreement}")
    return seconds["fp32"] / seconds["int8"]


def compare_f1(coco: Path, pictures: int | None) -> None:
    source = f"hf://{MODELS['DETR'].hub_id}"
    fp32, int8 = (score_detector(x, coco, pictures) for x in (source, f"{source}:int8"))
    print(f"\nDETR on COCO, with default options\n  fp32: {fp32}\n  int8: {int8}")
    assert pictures or fp32.f1 - int8.f1 <= MOST_F1_LOST, "int8 loses too much F1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--quick", action="store_true", help="use int8 alone, on a few frames")
    args = parser.parse_args()
    processor, instructions = describe_processor()
    has_vnni = any("vnni" in name for name in instructions)
    print(f"\n{processor} has {', '.join(instructions)}{'' if has_vnni else ', and no VNNI'}")
    for name, model in MODELS.items():
        speed = measure(name, model, quick=args.quick)
        if not args.quick:
            goal = {"DETR": 2 if has_vnni else 1.5, "ResNet-18": 1.8, "DINOv2": 1.2}[name]
            record(f"Cold scan, {name} as int8", "our fp32", speed, goal)
    if (args.data / "coco/labels.json").exists():
        compare_f1(args.data / "coco", 3 if args.quick else None)
    else:
        print(f"\nF1 is skipped: {args.data} has no coco/labels.json. Give --data")


if __name__ == "__main__":
    main()
