"""A cold scan on ONNX Runtime, beside the same weights as TorchScript on LibTorch."""

import tempfile
from functools import partial
from pathlib import Path

from cold_scan import viva_scan
from harness import CORES, make_video, race, record, show
from workloads import export_for_libtorch

# Each model with its batch size, and the frames to scan.
MODELS = {
    "DETR": ("facebook/detr-resnet-50", 1, 12),
    "ResNet-18": ("timm/resnet18.a1_in1k", 8, 160),
}


def main() -> None:
    for name, (hub_id, batch_size, frames) in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            video = make_video(folder / "video.mp4", frames, start=6)
            warm_up = make_video(folder / "warm-up.mp4", CORES * batch_size)
            sources: dict[str, str | Path] = {
                "ONNX Runtime": f"hf://{hub_id}",
                "LibTorch": export_for_libtorch(hub_id, folder / "traced"),
            }
            seconds = race(
                {who: partial(viva_scan, x, video, warm_up) for who, x in sources.items()}
            )
            show(f"{name}, {frames} frames", seconds)
            ratio = seconds["LibTorch"] / seconds["ONNX Runtime"]
            record(f"Cold scan, {name}", "our LibTorch backend", ratio, 1)


if __name__ == "__main__":
    main()
