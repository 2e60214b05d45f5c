"""Copies of real packages, each with a fault that gives wrong answers and no error."""

import contextlib
import json
import os
import shutil

import numpy as np
import onnx
from onnx import helper, numpy_helper


def copy_of(package, folder):
    """Large files are shared where they can be, so a fault must replace a file and not edit it."""

    def share(source, target):
        # The onnx package refuses to read weights that have several links.
        if source.endswith(".safetensors"):
            with contextlib.suppress(OSError):
                return os.link(source, target)
        return shutil.copyfile(source, target)

    shutil.copytree(package, folder, copy_function=share, ignore=shutil.ignore_patterns("checked"))
    return folder


def replace_file(file, content):
    file.unlink()
    file.write_bytes(content)


def read_manifest(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def edit_manifest(folder, **changes):
    replace_file(folder / "manifest.json", json.dumps(read_manifest(folder) | changes).encode())


def edit_first_graph(folder, edit):
    file = folder / next(iter(read_manifest(folder)["graphs"].values()))["file"]
    model = onnx.load(file, load_external_data=False)
    edit(model.graph)
    replace_file(file, model.SerializeToString())


def before_input(folder, operator, operand, **attributes):
    def edit(graph):
        name = graph.input[0].name
        for node in graph.node:
            node.input[:] = ["spoilt" if x == name else x for x in node.input]
        graph.initializer.append(numpy_helper.from_array(operand, "operand"))
        graph.node.insert(
            0, helper.make_node(operator, [name, "operand"], ["spoilt"], **attributes)
        )

    edit_first_graph(folder, edit)


def swapped_channels(folder):
    before_input(folder, "Gather", np.array([2, 1, 0]), axis=1)


def wrong_scale(folder):
    """As if a model for levels up to 255 were given fractions."""
    before_input(folder, "Div", np.array(255, np.float32))


def wrong_normalisation(folder):
    plain = {"mean": [0] * 3, "std": [1] * 3}
    edit_manifest(folder, preprocessing=read_manifest(folder)["preprocessing"] | plain)


def shifted_labels(folder):
    labels = read_manifest(folder)["labels"]
    edit_manifest(folder, labels=labels[1:] + labels[:1])


def shifted_words(folder):
    words = json.loads((folder / "words.json").read_bytes())
    replace_file(folder / "words.json", json.dumps(words[1:] + words[:1]).encode())


def random_weights(folder):
    """Each matrix or kernel within the graph keeps its numbers, in another order."""

    def edit(graph):
        constants = [a.t for node in graph.node for a in node.attribute if a.name == "value"]
        for tensor in [*graph.initializer, *constants]:
            if len(tensor.dims) > 1 and np.prod(tensor.dims) > 64:
                values = numpy_helper.to_array(tensor, str(folder))
                mixed = np.random.default_rng(0).permutation(values.ravel()).reshape(values.shape)
                tensor.CopyFrom(numpy_helper.from_array(mixed, tensor.name))

    edit_first_graph(folder, edit)


def damaged_weights(folder):
    """A twentieth of the file was never written."""
    file = folder / "model.safetensors"
    content = np.fromfile(file, np.uint8)
    content[len(content) // 2 :][: len(content) // 20] = 0
    replace_file(file, content.data)


def wrong_kernel(folder):
    """Max pooling takes the mean."""

    def edit(graph):
        [pool] = (node for node in graph.node if node.op_type == "MaxPool")
        pool.op_type = "AveragePool"

    edit_first_graph(folder, edit)


def no_graph(folder):
    replace_file(folder / "model.onnx", b"<html>Sign in to use this network</html>")
