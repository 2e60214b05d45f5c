"""An ONNX graph in a form that is easy to rewrite."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from viva._errors import FunctionError
from viva._models.sessions import save_simplified

type Array = NDArray[Any]

_LEAST_OPSET = 13
# A layer with fewer weights takes less time than turning its input into bytes.
FEWEST_WEIGHTS = 4096
_QUANTISERS = {"QuantizeLinear", "DynamicQuantizeLinear", "DynamicQuantizeMatMul"}


class Network:
    """The nodes and the constants of a graph, with batch norms folded into its convolutions."""

    def __init__(self, file: Path) -> None:
        model = onnx.load(file, load_external_data=False)
        if any(node.op_type in _QUANTISERS for node in model.graph.node):
            raise FunctionError("it is quantised already; start from its fp32 form")
        if any(x.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for x in model.graph.input):
            raise FunctionError("it computes in 16 bits; start from its fp32 form")
        self._model = _simplified(model, file.parent)
        graph = self._model.graph
        self.constants: dict[str, Array] = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer
        }
        self.nodes: list[NodeProto] = list(graph.node)
        self.input = graph.input[0]
        self.outputs: list[str] = [output.name for output in graph.output]
        del graph.initializer[:]
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in _names_read_by(node):
                self._readers[name].append(node)
        self._names_given = 0

    @property
    def input_shape(self) -> list[int]:
        """A side that may vary is 0."""
        return [max(side.dim_value, 0) for side in self.input.type.tensor_type.shape.dim]

    def feed(self, values: Array) -> dict[str, Array]:
        """The engine records floats, whatever type the graph takes."""
        wanted = helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)
        if wanted == np.uint8:
            values = values.round().clip(0, 255)
        return {self.input.name: values.astype(wanted)}

    def weights_of(self, layer: NodeProto) -> Array | None:
        """None unless they and any bias are constant floats."""
        if any(name not in self.constants for name in layer.input[1:] if name):
            return None
        weights = self.constants[layer.input[1]]
        return weights if weights.dtype == np.float32 else None

    def only_reader(self, tensor: str) -> NodeProto | None:
        """None if the tensor is also used elsewhere."""
        readers = self._readers[tensor]
        return readers[0] if len(readers) == 1 and tensor not in self.outputs else None

    def new_name(self) -> str:
        self._names_given += 1
        return f"viva.int8.{self._names_given}"

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        self.constants[name := self.new_name()] = np.asarray(value, dtype)
        return name

    @property
    def opset(self) -> int:
        return _opset_of(self._model)

    def to_model(self, nodes: Sequence[NodeProto], outputs: Sequence[str] = ()) -> onnx.ModelProto:
        """A model of those `nodes` that its outputs need. `outputs` are floats in place of its own."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        graph = model.graph
        if outputs:
            del graph.output[:]
            graph.output.extend(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
                for name in outputs
            )
        needed = {output.name for output in graph.output}
        kept = []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(_names_read_by(node))
        del graph.node[:]
        graph.node.extend(reversed(kept))
        graph.initializer.extend(
            numpy_helper.from_array(value, name)
            for name, value in self.constants.items()
            if name in needed
        )
        return model


class NodeList:
    """The nodes of a graph that is being written, in the order in which they run."""

    def __init__(self, network: Network, nodes: Iterable[NodeProto] = ()) -> None:
        self._network = network
        self._added: set[str] = set()
        self.nodes = list(nodes)

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or self._network.new_name()
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        self._added.add(output)
        return output

    def provides(self, tensor: str) -> bool:
        """Whether a node that `add` made gives it."""
        return tensor in self._added


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _names_read_by(node: NodeProto) -> Iterable[str]:
    yield from node.input
    for attribute in node.attribute:  # The body of an If or a Loop reads from outside itself.
        for inner in attribute.g.node:
            yield from _names_read_by(inner)


def _opset_of(model: onnx.ModelProto) -> int:
    return int(next(x.version for x in model.opset_import if x.domain in ("", "ai.onnx")))


def _simplified(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto:
    # Older exporters list weights among the inputs, where they do not count as constants.
    filled = {tensor.name for tensor in model.graph.initializer}
    filled.update(name for node in model.graph.node for name in node.output)
    for stale in [each for each in model.graph.input if each.name in filled]:
        model.graph.input.remove(stale)
    if len(model.graph.input) != 1:
        raise FunctionError("int8 is for graphs whose one input is a picture")
    model.ir_version = max(model.ir_version, 7)
    if _opset_of(model) < _LEAST_OPSET:
        model = onnx.version_converter.convert_version(model, _LEAST_OPSET)
    with tempfile.TemporaryDirectory() as scratch:
        save_simplified(model.SerializeToString(), folder, file := Path(scratch, "model.onnx"))
        model = onnx.load(file)
    del model.graph.value_info[:]
    # ONNX Runtime lists every domain that it knows, which another release of it may refuse.
    used = {"", "ai.onnx", "com.microsoft", *(node.domain for node in model.graph.node)}
    for unused in [each for each in model.opset_import if each.domain not in used]:
        model.opset_import.remove(unused)
    return model
