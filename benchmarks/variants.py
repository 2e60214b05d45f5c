"""The named variants of a model beside fp32: the speed of a cold scan, and how often they agree."""

import tempfile
from functools import partial
from pathlib import Path

from cold_scan import viva_scan
from harness import CORES, make_video, race, record, sample, show
from workloads import CONFIDENT

import viva

CLIPS = [sample(name) for name in ("bikes.mp4", "bigbuckbunny.mp4", "carphone_pristine.mp4")]


def agreement(hub_id: str, variants: list[str], fps: float | None) -> dict[str, tuple[int, int]]:
    """Of the labels that fp32 is confident of in each frame: how many each gives, and of how many."""
    with viva.connect() as db:
        db.ingest("t", CLIPS, fps=fps)
        db.create_model("fp32", f"hf://{hub_id}")
        confident = db.sql("SELECT fp32(frame) FROM t").rows()
        shares = {}
        for variant in variants:
            db.create_model(variant, f"hf://{hub_id}:{variant}")
            found = [
                label in {detection.label for detection in theirs}
                for (ours,), (theirs,) in zip(
                    confident, db.sql(f"SELECT {variant}(frame) FROM t"), strict=True
                )
                for label in {detection.label for detection in ours if detection.score > CONFIDENT}
            ]
            shares[variant] = sum(found), len(found)
    return shares


def measure(hub_id: str, variants: list[str], frames: int, fps: float | None) -> dict[str, float]:
    agreed = agreement(hub_id, variants, fps)
    sources = {"fp32": f"hf://{hub_id}"} | {name: f"hf://{hub_id}:{name}" for name in variants}
    with tempfile.TemporaryDirectory() as folder:
        video = make_video(Path(folder, "video.mp4"), frames, start=6)
        warm_up = make_video(Path(folder, "warm-up.mp4"), max(CORES, frames // 20))
        seconds = race({name: partial(viva_scan, x, video, warm_up) for name, x in sources.items()})
    show(f"{hub_id}, {frames} frames", seconds)
    for name, (same, of) in agreed.items():
        speed = seconds["fp32"] / seconds[name]
        print(f"  {name}: {speed:.2f} times as fast; {same} of {of} confident labels agree")
    return seconds


def main() -> None:
    seconds = measure("timm/resnet18.a1_in1k", ["int8", "bf16", "aoti"], 320, fps=None)
    record("Cold scan, ResNet-18 as int8", "our fp32", seconds["fp32"] / seconds["int8"], 1.8)
    measure("facebook/detr-resnet-50", ["bf16"], 16, fps=2)


if __name__ == "__main__":
    main()
