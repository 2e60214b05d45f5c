"""From a new Python process to ResNet-18's label for one frame, beside PyAV and timm."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import make_video, race, record, show
from workloads import export_for_libtorch, fetch

WITH_VIVA = """
import viva
with viva.connect() as db:
    db.create_model("m", SOURCE)
    db.ingest("t", video)
    print(db.sql("SELECT m(frame)[1].label FROM t WHERE frame_number = 0")[0][0])
assert ("libtorch" in open("/proc/self/maps").read()) == SOURCE.endswith("traced")
"""
SCRIPTS = {
    "VIVA": WITH_VIVA.replace("SOURCE", '"hf://timm/resnet18.a1_in1k"'),
    "VIVA, on LibTorch": WITH_VIVA.replace("SOURCE", 'f"{model}/traced"'),
    "PyAV and timm": """
import av, timm, torch
module = timm.create_model(f"local-dir:{model}/weights", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
with torch.inference_mode():
    scores = module(transform(next(av.open(video).decode(video=0)).to_image())[None])
print(timm.data.ImageNetInfo().index_to_description(int(scores.argmax())).partition(",")[0])
""",
}
IMPORTS = {"import viva": "import viva", "import torch": "import torch"}


def run(script: str, model: Path, video: Path) -> bytes:
    script = f"import sys; _, model, video = sys.argv\n{script}"
    return subprocess.check_output([sys.executable, "-c", script, model, video])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = fetch("timm/resnet18.a1_in1k", 1, Path(folder)).folder
        export_for_libtorch("timm/resnet18.a1_in1k", model / "traced")
        video = make_video(Path(folder, "video.mp4"), 60, start=7)
        runs = {
            name: partial(run, code, model, video) for name, code in (SCRIPTS | IMPORTS).items()
        }
        labels = {runs[name]() for name in SCRIPTS}
        assert len(labels) == 1, labels
        seconds = race({name: partial(lambda x: x, work) for name, work in runs.items()}, 5)
        show("Start-up", seconds)
        record(
            "Start-up", "our LibTorch backend", seconds["VIVA, on LibTorch"] / seconds["VIVA"], 2
        )


if __name__ == "__main__":
    main()
