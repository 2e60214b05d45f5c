"""The models of the scans, as a Python user runs them. The peers' processes load this too."""

import functools
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import transformers
from harness import CORES

CONFIDENT = 0.6

type Scores = dict[str, float]  # The best for each label in one frame.


@dataclass(frozen=True)
class Workload:
    hub_id: str
    batch_size: int
    folder: Path  # The folder has "weights", as on the hub, and VIVA's "package".
    tuned: bool = False  # Whether the graph is VIVA's, or the library's own module.

    def label(self, images: Iterable[Any]) -> list[Scores]:
        """Takes a batch of Pillow images."""
        model = self.load()
        batch = torch.stack([model.preprocess(image) for image in images])
        with torch.inference_mode():
            if not self.tuned:
                batch = batch.contiguous(memory_format=torch.channels_last)
            return model.read(self.forward(batch))

    def forward(self, batch: Any, threads: int = CORES) -> Any:
        if self.tuned:
            session = _session(self.folder / "package/model.onnx", threads)
            return torch.from_numpy(session.run(None, {"input_0": batch.contiguous().numpy()})[0])
        return self.load().forward(batch)

    def load(self) -> "_Model":
        return (_load_detr if "detr" in self.hub_id else _load_resnet)(self.folder / "weights")


def fetch(hub_id: str, batch_size: int, parent: Path) -> Workload:
    from viva.export import export_from_hub

    folder = parent / hub_id.partition("/")[2]
    files = ["*.json", "model.safetensors"]
    weights = huggingface_hub.snapshot_download(hub_id, allow_patterns=files)
    shutil.copytree(weights, folder / "weights", copy_function=shutil.copyfile)
    export_from_hub(hub_id, folder / "package")
    return Workload(hub_id, batch_size, folder)


def export_for_libtorch(hub_id: str, folder: Path) -> Path:
    """A package that has only the model's TorchScript graph."""
    from viva._models.package import read_manifest, write_manifest
    from viva.export import export_from_hub

    export_from_hub(hub_id, folder, cuda=True)
    manifest = read_manifest(folder)
    manifest["graphs"]["main"] = manifest["graphs"]["main"]["cuda"] | {"format": "torchscript"}
    write_manifest(manifest, folder)
    return folder


def agreement(labels: Iterable[Iterable[str]], reference: Iterable[Scores]) -> float:
    """The share of the labels that the reference is confident of, which `labels` has too."""
    found = [
        label in ours
        for ours, theirs in zip(labels, reference, strict=True)
        for label, score in theirs.items()
        if score > CONFIDENT
    ]
    return sum(found) / len(found)


@dataclass
class _Model:
    preprocess: Callable[[Any], Any]
    forward: Callable[[Any], Any]  # To logits.
    read: Callable[[Any], list[Scores]]


@functools.cache
def _session(graph: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin between runs would take the cores from the decoder.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options)


@functools.cache
def _load_detr(weights: Path) -> _Model:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForObjectDetection.from_pretrained(weights).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(
        weights, size={"shortest_edge": 480, "longest_edge": 800}
    )

    def read(logits: Any) -> list[Scores]:
        names, best = model.config.id2label, logits.softmax(-1)[..., :-1].amax(1).tolist()
        return [{names[i]: x for i, x in enumerate(frame) if x > 0.5} for frame in best]

    return _Model(
        lambda image: processor(image, return_tensors="pt").pixel_values[0],
        lambda images: model(images).logits,
        read,
    )


@functools.cache
def _load_resnet(weights: Path) -> _Model:
    model = timm.create_model(f"local-dir:{weights}", pretrained=True).eval()
    imagenet = timm.data.ImageNetInfo()

    def read(logits: Any) -> list[Scores]:
        scores, classes = logits.softmax(-1).max(-1)
        pairs = zip(classes.tolist(), scores.tolist(), strict=True)
        return [{imagenet.index_to_description(i).partition(",")[0]: score} for i, score in pairs]

    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return _Model(transform, model, read)
