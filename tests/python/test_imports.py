"""The structure of the Python package: which modules import which."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import viva


def import_graph(package):
    """For each module, those of the package that it imports, anywhere in its text."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {name.removesuffix(".__init__"): set() for name in files}
    for name, file in files.items():
        imported = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = importlib.util.resolve_name(relative, name.rpartition(".")[0])
                # `from a import b` names the module a.b if there is one, and else a member of a.
                members = [f"{source}.{alias.name}" for alias in node.names]
                imported |= {member if member in graph else source for member in members}
        graph[name.removesuffix(".__init__")] = imported & graph.keys()
    return graph


def test_the_modules_import_each_other_in_no_cycle():
    graph = import_graph(Path(viva.__file__).parent)
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert "viva._relation" in graph["viva._database"]
    assert order.index("viva._engine") < order.index("viva._database") < order.index("viva")


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n    from pack import a",
        "if TYPE_CHECKING:\n    from pack.a import A",
        "from . import a",
        "import pack.a",
    ],
)
def test_a_cycle_is_found_however_the_import_is_written(tmp_path, source):
    (package := tmp_path / "pack").mkdir()
    (package / "a.py").write_text("from pack.b import f")
    (package / "b.py").write_text(source)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(package)).prepare()


def test_importing_viva_loads_no_heavy_package():
    code = "import sys, viva; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {"IPython", "PIL", "distributed", "duckdb", "fsspec", "pandas", "pyarrow", "torch"}
    assert "viva._database" in loaded
    assert not loaded & heavy
