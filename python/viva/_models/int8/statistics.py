"""Measures the values that pass through a network, channel by channel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from viva._errors import FunctionError
from viva._models.int8.network import Array, Network, NodeList
from viva._models.sessions import open_session


@dataclass(frozen=True)
class Statistics:
    low: Array  # By picture and channel.
    high: Array
    mean: Array  # By channel.
    variance: Array


def measure(
    network: Network, channel_axes: Mapping[str, int], inputs: Iterable[Array]
) -> dict[str, Statistics]:
    """The statistics of each named tensor, whose channels lie on axis 1 or -1."""
    out = NodeList(network, network.nodes)

    def reduce(operator: str, tensor: str, channel_axis: int) -> str:
        axes = [0, 2, 3] if channel_axis == 1 else [0]
        if network.opset < 18:
            return out.add(operator, tensor, axes=axes, keepdims=0)
        return out.add(operator, tensor, network.constant(axes, np.int64), keepdims=0)

    # The graph reduces each tensor itself, since all of them together may take gigabytes.
    outputs = []
    for tensor, axis in channel_axes.items():
        values = tensor if axis == 1 else out.add("Flatten", tensor, axis=-1)
        outputs += [reduce(name, values, axis) for name in ("ReduceMin", "ReduceMax", "ReduceMean")]
        outputs.append(reduce("ReduceMean", out.add("Mul", values, values), axis))
    session = open_session(network.to_model(out.nodes, outputs).SerializeToString(), optimize=False)
    runs = [session.run(None, network.feed(each)) for each in inputs]

    columns = (np.array(column, np.float64) for column in zip(*runs, strict=True))
    measured = {}
    for tensor in channel_axes:
        low, high, means, squares = (next(columns) for _ in range(4))
        if not np.isfinite(squares).all():
            raise FunctionError(f"its tensor {tensor} has values that are not finite")
        mean = means.mean(0)
        measured[tensor] = Statistics(low, high, mean, np.maximum(squares.mean(0) - mean**2, 0))
    return measured
