"""Dynamic quantisation: each product with a matrix of weights finds its input's range as it runs."""

from collections.abc import Container

import numpy as np
from onnx import NodeProto

from viva._models.int8.network import FEWEST_WEIGHTS, Array, Network, NodeList
from viva._models.int8.statistics import Statistics
from viva._models.int8.weights import scales_of

DYNAMIC_PRODUCT = "DynamicQuantizeMatMul"
# A product stays in floats if rounding would add more noise than this, beside its signal's deviation.
_MOST_NOISE = 0.12


class Products:
    """Chooses the products to quantise, among those that read none of the `excluded` tensors."""

    def __init__(self, network: Network, excluded: Container[str]) -> None:
        self._network = network
        self._excluded = excluded
        self.tensors = {node.input[0] for node in network.nodes if self._is_chosen(node)}

    def rewrite(self, node: NodeProto, measured: dict[str, Statistics], out: NodeList) -> bool:
        """Add the node's quantised form to `out`, if it has one."""
        if not self._is_chosen(node):
            return False
        network, seen = self._network, measured[node.input[0]]
        matrix = network.constants[node.input[1]].astype(np.float64)
        divisors = _smoothing(matrix, seen)
        smoothed = matrix * divisors[:, None]
        step = ((seen.high / divisors).max(1) - (seen.low / divisors).min(1)).mean() / 255
        signal = (matrix**2).sum(1) @ seen.variance
        if step**2 / 12 * (smoothed**2).sum() > _MOST_NOISE**2 * signal:
            return False

        scales = scales_of(smoothed.T)
        rounded = np.round(smoothed / scales)
        result, bias = self._with_bias(node)
        out.add(
            DYNAMIC_PRODUCT,
            out.add("Mul", node.input[0], network.constant(1 / divisors)),
            network.constant(rounded, np.int8),
            network.constant(scales),
            "",
            network.constant(bias + seen.mean / divisors @ (smoothed - rounded * scales)),
            domain="com.microsoft",
            output=result,
        )
        return True

    def _is_chosen(self, node: NodeProto) -> bool:
        matrix = self._network.weights_of(node) if node.op_type == "MatMul" else None
        if matrix is None or node.input[0] in self._excluded:
            return False
        return matrix.ndim == 2 and matrix.size >= FEWEST_WEIGHTS

    def _with_bias(self, node: NodeProto) -> tuple[str, Array]:
        """The tensor that results once any bias has been added, and that bias."""
        constants = self._network.constants
        width = constants[node.input[1]].shape[1]
        reader = self._network.only_reader(node.output[0])
        if reader is not None and reader.op_type == "Add":
            for name in reader.input:
                if name in constants and constants[name].shape == (width,):
                    return reader.output[0], constants[name]
        return node.output[0], np.zeros(width)


def _smoothing(matrix: Array, seen: Statistics) -> Array:
    """What to divide each input channel by, and to multiply its weights by, as in SmoothQuant.

    A few channels of a transformer are far larger than the rest, which would be left with few
    levels. The floors allow for channels that were idle in the calibration.
    """
    inputs = np.maximum(-seen.low, seen.high).mean(0)
    inputs = np.maximum(inputs, np.median(inputs) / 4 + inputs.max() / 1000 + 1e-9)
    weights = abs(matrix).max(1)
    return np.asarray(np.sqrt(inputs / np.maximum(weights, weights.max() / 100 + 1e-9)))
