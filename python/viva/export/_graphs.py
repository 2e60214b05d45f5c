"""Writes a PyTorch module as a graph, and checks that against the module."""

import contextlib
import hashlib
import io
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch

from viva._errors import FunctionError
from viva._models.package import describe_file, describe_graph
from viva._models.sessions import MissingKernel, open_session

type Inputs = tuple[torch.Tensor, ...]

_OPSET = 20
_TOLERANCE = 0.02


def write_graph(
    module: torch.nn.Module, stem: Path, example: Inputs, other: Inputs, *, cuda: bool = False
) -> dict[str, Any]:
    """Export on `example`, check on `other`, and return the graph's entry for the manifest.

    The graph is ONNX, unless the module has an operator that ONNX Runtime lacks. With `cuda`, a TorchScript
    graph is written too.
    """
    identity = {"weights_sha256": hash_weights(module)}
    trace = stem.with_suffix(".pt")
    try:
        entry = save_onnx(module, stem.with_suffix(".onnx"), example, other)
    except (torch.onnx.OnnxExporterError, MissingKernel):
        for suffix in (".onnx", ".weights"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
        return save_trace(module, trace, example, other, _TOLERANCE) | identity
    if cuda:
        save_trace(module, trace, example, other, _TOLERANCE)
        entry["cuda"] = describe_file(trace)
    return entry | identity


def save_onnx(
    module: torch.nn.Module, file: Path, example: Inputs, other: Inputs
) -> dict[str, Any]:
    """A side of an input may vary if the two inputs differ in it, or if it is an image's."""
    names = [f"input_{i}" for i in range(len(example))]
    varying = {
        name: {
            axis: f"{name}_{axis}"
            for axis in range(a.dim())
            if a.shape[axis] != b.shape[axis] or (axis == 2 and a.shape[3:] != b.shape[3:])
        }
        for name, a, b in zip(names, example, other, strict=True)
    }
    with _exporting(), _plain_attention(module), tempfile.TemporaryDirectory() as scratch:
        # Folding constants would change the tensors, which then could not be a checkpoint's own.
        torch.onnx.export(
            module,
            example,
            draft := os.path.join(scratch, "model.onnx"),
            input_names=names,
            dynamic_axes=varying,
            opset_version=_OPSET,
            dynamo=False,
            do_constant_folding=False,
        )
        model = onnx.load(draft)
    _take_cosines_in_floats(model.graph)
    weights = file.with_suffix(".weights")
    onnx.save(model, file, save_as_external_data=True, location=weights.name)
    del model
    with _exporting():
        _check(module(*other), _run_onnx(file, dict(zip(names, other, strict=True))), _TOLERANCE)
    return describe_graph(file, "onnx") | (
        {"weights": describe_file(weights)} if weights.exists() else {}
    )


def save_trace(
    module: torch.nn.Module, file: Path, example: Inputs, other: Inputs, tolerance: float
) -> dict[str, Any]:
    with _exporting():
        traced = torch.jit.trace(module, example, check_trace=False)
        torch.jit.save(torch.jit.freeze(traced), file)
        _check(module(*other), torch.jit.load(file)(*other), tolerance)
    return describe_graph(file, "torchscript")


def hash_weights(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.contiguous().numpy().tobytes())
    return digest.hexdigest()


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    # The tracer warns of every branch that it freezes. _check finds those that matter.
    with torch.no_grad(), warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        yield


@contextlib.contextmanager
def _plain_attention(module: torch.nn.Module) -> Iterator[None]:
    """PyTorch's fused attention is exported with a search for NaNs, which takes a tenth longer."""
    configs = [getattr(part, "config", None) for part in module.modules()]
    fused = [config for config in configs if getattr(config, "_attn_implementation", "") == "sdpa"]
    try:
        for config in fused:
            config._attn_implementation_internal = "eager"  # type: ignore[union-attr]
        yield
    finally:
        for config in fused:
            config._attn_implementation_internal = "sdpa"  # type: ignore[union-attr]


def _take_cosines_in_floats(graph: Any) -> None:
    """ONNX Runtime has no Cos for doubles, in which D-FINE and RT-DETR compute their positions."""
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Cos":
            [angle], [cosine] = node.input, node.output
            node.input[0], node.output[0] = narrow = f"{cosine}.angle", f"{cosine}.float"
            make = onnx.helper.make_node
            graph.node.insert(place + 1, make("CastLike", [narrow[1], angle], [cosine]))
            graph.node.insert(place, make("Cast", [angle], narrow[:1], to=onnx.TensorProto.FLOAT))


def _run_onnx(file: Path, inputs: dict[str, torch.Tensor]) -> list[torch.Tensor]:
    session = open_session(file)
    feed = {x.name: inputs[x.name].contiguous().numpy() for x in session.get_inputs()}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


def _check(expected: Any, actual: Any, tolerance: float) -> None:
    outputs = (x if isinstance(x, Sequence) else (x,) for x in (expected, actual))
    for wanted, given in zip(*outputs, strict=True):
        # A detector's queries may change places where they score nearly the same.
        if wanted.dim() == 3:
            wanted, given = wanted.sort(dim=1).values, given.sort(dim=1).values
        if wanted.shape != given.shape or not torch.allclose(
            wanted, given, atol=tolerance, rtol=0.01
        ):
            raise FunctionError("its exported graph does not give what the Python model gives")
