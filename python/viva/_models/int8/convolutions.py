"""Static quantisation: convolutions pass bytes to one another, in ranges that were measured."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from viva._models.int8.network import FEWEST_WEIGHTS, Array, Network, NodeList, attributes_of
from viva._models.int8.statistics import Statistics
from viva._models.int8.weights import round_kernels, scales_of

# Patch embeddings have such strides. They are cheap, and feed a transformer's outliers.
_LEAST_PATCH = 4
# Deep layers respond to things that the calibration may not have shown, so the ranges widen with
# depth. For a bow tie, ResNet-18's last layers reach five times what drawn pictures give them.
_LEAST_HEADROOM, _MOST_HEADROOM = 1.15, 5
# A layer stays in floats if rounding would add more noise than this, beside its signal's deviation.
_MOST_NOISE = 0.15
_LARGEST_BIAS = 2**29  # It is added to the products in 32 bits.


@dataclass(frozen=True)
class _Range:
    """A byte b stands for (b - zero) * step."""

    step: float
    zero: int


class Convolutions:
    """Chooses the convolutions to quantise, and the sums and poolings between them."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._chosen = _worth_quantising(network)
        self.tensors: dict[str, int] = {}  # Those that may become bytes, with their ranks by depth.
        for node in network.nodes:
            if node.output[0] in self._chosen:
                self.tensors.setdefault(node.input[0], len(self.tensors))
            elif node.op_type not in ("Add", "MaxPool") or set(node.input) - set(self.tensors):
                continue
            self.tensors[self._result_of(node)] = len(self.tensors)
        self._bytes: dict[str, tuple[str, _Range]] = {}  # The tensors that exist as bytes.

    def rewrite(self, node: NodeProto, measured: dict[str, Statistics], out: NodeList) -> bool:
        """Add the node's quantised form to `out`, if it has one."""
        if node.output[0] in self._chosen:
            return self._convolve(node, measured, out)
        if not node.input or not all(name in self._bytes for name in node.input):
            return False
        if node.op_type == "Add":
            result = self._result_of(node)
            span = self._range_of(result, measured)
            terms = [x for name in node.input for x in self._operands(*self._bytes[name])]
            total = out.add("QLinearAdd", *terms, *self._constants(span), domain="com.microsoft")
        elif node.op_type == "MaxPool" and len(node.output) == 1:
            result, (given, span) = node.output[0], self._bytes[node.input[0]]
            total = out.add("MaxPool", given, **attributes_of(node))
        else:
            return False
        self._provide(result, total, span, out)
        return True

    def _convolve(self, node: NodeProto, measured: dict[str, Statistics], out: NodeList) -> bool:
        network, source, result = self._network, node.input[0], self._result_of(node)
        kernels = network.constants[node.input[1]].astype(np.float64)
        count, groups = len(kernels), attributes_of(node).get("group", 1)

        def by_weight(channels: Array) -> Array:
            return np.repeat(channels.reshape(groups, -1), count // groups, 0)[..., None, None]

        given, taken = self._bytes.get(source) or ("", self._range_of(source, measured))
        span = self._range_of(result, measured)
        signal = (kernels**2 * by_weight(measured[source].variance)).sum()
        if (
            taken.step**2 / 12 * (kernels**2).sum() > _MOST_NOISE**2 * signal
            or span.step**2 / 12 > _MOST_NOISE**2 * measured[result].variance.mean()
        ):
            return False
        if not given:
            given = self._to_bytes(source, taken, out)
            self._bytes[source] = given, taken

        bias = network.constants[node.input[2]] if any(node.input[2:]) else np.zeros(count)
        # ONNX Runtime multiplies with the channels last.
        scales = scales_of(kernels.transpose(0, 2, 3, 1).reshape(count, -1))
        scales = np.maximum(scales, abs(bias) / taken.step / _LARGEST_BIAS).clip(min=1e-12)
        rounded = round_kernels(kernels / scales[:, None, None, None])
        lost = kernels - rounded * scales[:, None, None, None]
        bias = bias + (lost * by_weight(measured[source].mean)).sum((1, 2, 3))
        convolved = out.add(
            "QLinearConv",
            *self._operands(given, taken),
            network.constant(rounded, np.int8),
            network.constant(scales),
            network.constant(np.zeros(count), np.int8),
            *self._constants(span),
            network.constant(np.round(bias / scales / taken.step), np.int32),
            **attributes_of(node),
        )
        self._provide(result, convolved, span, out)
        return True

    def _to_bytes(self, tensor: str, span: _Range, out: NodeList) -> str:
        if any(node.op_type == "MaxPool" and node.output[0] == tensor for node in out.nodes):
            # ONNX Runtime would quantise before the pooling, which for bytes with their channels
            # first is twenty times slower. It does not move past a multiplication.
            tensor = out.add("Mul", tensor, self._network.constant(1 / span.step))
            span = _Range(1, span.zero)
        return out.add("QuantizeLinear", tensor, *self._constants(span))

    def _result_of(self, node: NodeProto) -> str:
        """A ReLU becomes part of the node before it, whose range then starts at 0."""
        reader = self._network.only_reader(node.output[0])
        if node.op_type == "MaxPool" or reader is None or reader.op_type != "Relu":
            return str(node.output[0])
        return str(reader.output[0])

    def _range_of(self, tensor: str, measured: dict[str, Statistics]) -> _Range:
        lows, highs = measured[tensor].low.min(1), measured[tensor].high.max(1)
        if tensor == self._network.input.name:
            low, high = lows.min(), highs.max()
        else:  # A quartile is swayed neither by one odd frame nor by a few blank ones.
            depth = (self.tensors[tensor] + 1) / len(self.tensors)
            headroom = _LEAST_HEADROOM + (_MOST_HEADROOM - _LEAST_HEADROOM) * depth**4
            low, high = headroom * np.quantile(lows, 0.25), headroom * np.quantile(highs, 0.75)
        low, high = min(low, 0), max(high, 1e-6)
        return _Range((high - low) / 255, round(-low / (high - low) * 255))

    def _constants(self, span: _Range) -> tuple[str, str]:
        return self._network.constant(span.step), self._network.constant(span.zero, np.uint8)

    def _operands(self, tensor: str, span: _Range) -> tuple[str, ...]:
        return tensor, *self._constants(span)

    def _provide(self, tensor: str, as_bytes: str, span: _Range, out: NodeList) -> None:
        """The floats are left out of the model if no node reads them."""
        self._bytes[tensor] = as_bytes, span
        out.add("DequantizeLinear", *self._operands(as_bytes, span), output=tensor)


def _worth_quantising(network: Network) -> set[str]:
    """The convolutions, by their outputs.

    The last layer before each of the model's outputs stays in floats: a score that no picture
    of the calibration reached would be cut off.
    """
    chosen, feeds_a_layer = set(), set[str]()
    for node in reversed(network.nodes):
        kernels = network.weights_of(node) if node.op_type == "Conv" else None
        is_large = kernels is not None and kernels.size >= FEWEST_WEIGHTS and kernels.shape[1] > 1
        is_inner = not feeds_a_layer.isdisjoint(node.output)
        if is_large and is_inner and _is_plain(network, node):
            chosen.add(node.output[0])
            # A small or depthwise one gains nothing itself, but saves a detour through floats.
            after = network.only_reader(node.output[0])
            if after and after.output[0] in feeds_a_layer and _is_plain(network, after):
                chosen.add(after.output[0])
        if is_large or is_inner or node.op_type in ("Gemm", "MatMul"):
            feeds_a_layer.update(node.input)
    return chosen


def _is_plain(network: Network, node: NodeProto) -> bool:
    """Whether it is a convolution of a picture with constant weights, and no patch embedding."""
    kernels = network.weights_of(node) if node.op_type == "Conv" else None
    if kernels is None or kernels.ndim != 4:
        return False
    return bool(max(attributes_of(node).get("strides", [1])) < _LEAST_PATCH)
