"""A small classifier in one ONNX file, with each kind of layer that int8 rewrites."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

LABELS = list("abcdefgh")
OPTIONS = {"labels": LABELS, "mean": [0.5] * 3, "std": [0.25] * 3}


def write_network(file, opset=20, outlier=1):
    """`outlier` multiplies one input channel of the matrix product, and divides its weights."""
    random = np.random.default_rng(0)
    gains = np.r_[outlier, np.ones(63)]
    constants = {
        "first": random.normal(0, 0.1, (64, 3, 5, 5)),
        "bias": random.normal(0, 0.1, 64),
        "second": random.normal(0, 0.04, (64, 64, 3, 3)),
        "gains": gains,
        "matrix": random.normal(0, 0.1, (64, 64)) / gains[:, None],
        "offset": random.normal(0, 0.1, 64),
        "head": random.normal(0, 0.03, (64 * 25, len(LABELS))),
    }
    node = helper.make_node
    nodes = [
        node("Conv", ["image", "first", "bias"], ["a"], strides=[2, 2]),
        node("Relu", ["a"], ["b"]),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["c", "second"], ["d"], pads=[1] * 4),
        node("Add", ["c", "d"], ["e"]),
        node("Relu", ["e"], ["f"]),
        node("Transpose", ["f"], ["g"], perm=[0, 2, 3, 1]),
        node("Mul", ["g", "gains"], ["h"]),
        node("MatMul", ["h", "matrix"], ["i"]),
        node("Add", ["offset", "i"], ["j"]),
        node("Flatten", ["j"], ["k"]),
        node("Gemm", ["k", "head"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 24, 24])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, len(LABELS)])],
        [numpy_helper.from_array(x.astype(np.float32), name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets), file)
    return file
