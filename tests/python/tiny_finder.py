"""A package for `find` with two small ONNX graphs, whose scores depend on pixels and on words."""

import hashlib
import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 8
PATCHES = 4
DIMENSIONS = 256
TOKENS = 16


def save_graph(path, nodes, input_shape, width, **weights):
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", width])],
        [numpy_helper.from_array(np.float32(x), name) for name, x in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return {
        "file": path.name,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "format": "onnx",
    }


def make_finder(folder, seed=0):
    """Each quarter of the picture is a box. Another seed gives another version."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    weights = np.zeros((3 * SIDE * SIDE, PATCHES, DIMENSIONS + 6))
    weights[..., :DIMENSIONS] = random.normal(0, 0.005, (*weights.shape[:2], DIMENSIONS))
    bias = np.zeros(weights.shape[1:])
    bias[:, DIMENSIONS:] = [(0, 10, x, y, 0.4, 0.4) for x in (0.25, 0.75) for y in (0.25, 0.75)]
    node = helper.make_node
    image = save_graph(
        folder / "model.onnx",
        [node("Flatten", ["x"], ["flat"]), node("Gemm", ["flat", "w", "b"], ["y"])],
        ["batch", 3, SIDE, SIDE],
        bias.size,
        w=weights.reshape(len(weights), -1),
        b=bias.ravel(),
    )
    text = save_graph(
        folder / "text.onnx",
        [node("MatMul", ["x", "w"], ["phases"]), node("Sin", ["phases"], ["y"])],
        ["batch", TOKENS],
        DIMENSIONS,
        w=random.normal(0, 1, (TOKENS, DIMENSIONS)),
    )
    letters = list(range(256))
    tokenizer = {"bytes": letters, "last_bytes": letters, "merges": [], "start": 256, "end": 257}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"length": TOKENS}))
    manifest = {
        "format": 1,
        "source": "a test",
        "revision": "",
        "licence": "",
        "precision": "fp32",
        "task": "phrase_detection",
        "graphs": {"main": image, "text": text},
        "preprocessing": {
            "resize": {"width": SIDE, "height": SIDE},
            "filter": "bilinear",
            "mean": [0.5] * 3,
            "std": [0.25] * 3,
        },
        "thresholds": {"floor": 0.01, "default": 0.01},
        "batch_size": 1,
        "patches": PATCHES,
        "dimensions": DIMENSIONS,
        "files": {"tokenizer": "tokenizer.json"},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder
