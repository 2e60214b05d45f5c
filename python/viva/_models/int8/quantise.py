"""Quantises one graph.

onnxruntime.quantization does not serve here. It avoids saturation only by giving up a bit of each
weight, and it neither smooths outliers nor corrects biases without further packages.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import onnx

from viva._models.int8.convolutions import Convolutions
from viva._models.int8.network import Array, Network, NodeList
from viva._models.int8.products import DYNAMIC_PRODUCT, Products
from viva._models.int8.statistics import measure


def quantise(original: Path, inputs_for: Callable[[list[int]], Iterable[Array]]) -> onnx.ModelProto:
    """`inputs_for` gives the inputs to calibrate on, for the shape that the graph declares."""
    network = Network(original)
    convolutions = Convolutions(network)
    # A tensor is measured along one axis, so only one kind of layer may quantise it.
    products = Products(network, excluded=convolutions.tensors)
    axes = dict.fromkeys(sorted(products.tensors), -1) | dict.fromkeys(convolutions.tensors, 1)
    measured = measure(network, axes, inputs_for(network.input_shape)) if axes else {}
    out = NodeList(network)
    for node in network.nodes:
        if out.provides(node.output[0]) or convolutions.rewrite(node, measured, out):
            continue
        if not products.rewrite(node, measured, out):
            out.nodes.append(node)
    return network.to_model(out.nodes)


def shares_ranges_across_a_batch(model: onnx.ModelProto) -> bool:
    return any(node.op_type == DYNAMIC_PRODUCT for node in model.graph.node)
