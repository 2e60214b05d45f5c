"""The automatic version of a Python function: what changes it, what does not, and what it costs."""

import enum
import functools
import hashlib
import importlib
import os
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import viva
from viva._versioning import AutomaticVersion, watches


class Notebook:
    """Runs cells in one namespace, and then asks f about one row."""

    def __init__(self, db):
        self.db = db
        self.names = {"db": db, "__name__": "cells", "enum": enum, "functools": functools, "np": np}

    def run(self, cell):
        exec(cell, self.names)
        result = self.db.sql("SELECT f(frame_number) FROM t WHERE frame_number = 10")
        return result.rows()[0][0], result.stats.calls["f"]


@pytest.mark.parametrize(
    ("setup", "expression", "edit"),
    [
        ("k = 1", "n + k", "k = 2"),
        ("k = [1]", "n + k[0]", "k[0] = 2"),
        ("k = {'a': {'b': 1}}", "n + k['a']['b']", "k['a']['b'] = 2"),
        ("k = np.ones(3, int)", "n + k[1]", "k[1] = 2"),
        ("def g(n): return n + 1", "g(n)", "def g(n): return n + 2"),
        ("def g(n, k=1): return n + k", "g(n)", "def g(n, k=2): return n + k"),
        (
            "k = 1\ndef h(n): return k if n == 0 else h(n - 1) + 1\ndef g(n): return h(n)",
            "g(n)",
            "k = 2",
        ),
        ("k = 1", "sum(k for _ in 'x') + n", "k = 2"),
        ("g = (lambda k: lambda n: n + k)(1)", "g(n)", "g = (lambda k: lambda n: n + k)(2)"),
        ("g = functools.partial(max, 11)", "g(n)", "g = functools.partial(max, 12)"),
        (
            "@functools.cache\ndef g(n): return n + 1",
            "g(n)",
            "@functools.cache\ndef g(n): return n + 2",
        ),
        ("class C: k = 1", "n + C.k", "C.k = 2"),
        (
            "class C:\n @staticmethod\n def g(n): return n + 1",
            "C.g(n)",
            "C.g = staticmethod(lambda n: n + 2)",
        ),
        ("class C: _k = 1", "n + C._k", "C._k = 2"),
        ("class C: k = 1\nclass D(C): pass\nd = D()", "n + d.k", "C.k = 2"),
        ("class C: pass\nc = C(); c.k = 1", "n + c.k", "c.k = 2"),
        ("class C: __slots__ = ['k']\nc = C(); c.k = 1", "n + c.k", "c.k = 2"),
        ("class C: pass\nc = C(); c.k = 1; c.me = c", "n + c.me.k", "c = C(); c.k = 2; c.me = c"),
        ("class C(dict): pass\nc = C(); c.k = 1", "n + c.k", "c.k = 2"),
        (
            "class C:\n @staticmethod\n def _g(): return 1",
            "n + C._g()",
            "C._g = staticmethod(lambda: 2)",
        ),
        (
            "class E(enum.Enum):\n A = 0\n def k(self): return 1\ne = E.A",
            "n + e.k()",
            "E.k = lambda _: 2",
        ),
        ("def g(): return g.k\ng.k = 1", "n + g()", "g.k = 2"),
        ("def g(): return 1", "n + g()", "g.__code__ = (lambda: 2).__code__"),
        ("g = np.vectorize(lambda n: n + 1)", "g(n)", "g = np.vectorize(lambda n: n + 2)"),
        ("import collections; k = collections.deque([1])", "n + k[0]", "k[0] = 2"),
        (
            "import pandas; k = pandas.DataFrame({'a': [1]})",
            "n + k.to_numpy()[0, 0]",
            "k.loc[0, 'a'] = 2",
        ),
        ("k = {i: [1] for i in range(1000)}", "n + k[777][0]", "k[777][0] = 2"),
        ("k = np.ones(1_000_000, int)", "n + k[777_777]", "k[777_777] = 2"),
        ("import torch; k = torch.ones(100_000)", "n + int(k[777])", "k[777] = 2"),
        ("import torch; k = torch.ones(100_000)", "n + int(k[777])", "k.data.mul_(2)"),
        (
            "import torch; m = torch.nn.Linear(1, 1, False); torch.nn.init.ones_(m.weight)",
            "n + int(m(torch.ones(1)).detach())",
            "m.load_state_dict({'weight': torch.full((1, 1), 2.0)})",
        ),
        ("import os; os.environ['K'] = '1'", "n + int(os.environ['K'])", "os.environ['K'] = '2'"),
        ("import os; os.environ['K'] = '1'", "n + int(os.getenv('K', 0))", "os.environ['K'] = '2'"),
        (
            "import os; os.environ['K10'] = '1'",
            "n + int(os.getenv(f'K{n}'))",
            "os.environ['K10'] = '2'",
        ),
        ("config = type(np)('config'); config.k = [1]", "n + config.k[0]", "config.k[0] = 2"),
        ("config = type(np)('config'); config.k = 1", "n + getattr(config, 'k')", "config.k = 2"),
        ("config = type(np)('config'); config.k = 1", "n + config.k", "config.k = 2"),
    ],
)
def test_editing_what_a_function_uses_makes_a_new_version(counted, setup, expression, edit):
    notebook = Notebook(counted)
    assert notebook.run(f"{setup}\n@db.function\ndef f(n) -> int: return {expression}") == (11, 1)
    assert notebook.run("unrelated = 5") == (11, 0)
    assert notebook.run(edit) == (12, 1)
    assert notebook.run(setup) == (11, 0)


def test_comments_and_own_state_make_no_new_version(counted):
    notebook = Notebook(counted)
    body = "def f(n) -> int:\n global total\n total += 1\n seen.append(n)\n return n"
    assert notebook.run(f"total, seen = 0, []\n@db.function\n{body}") == (10, 1)
    assert notebook.run("") == (10, 0)
    assert notebook.run("db.function(f)") == (10, 0)
    assert notebook.run(f"total, seen = 0, []\n\n@db.function\n{body}  # Now with a comment.") == (
        10,
        0,
    )


@pytest.fixture(autouse=True)
def own_environment():
    before = dict(os.environ)
    yield
    for name in os.environ.keys() - before.keys():
        del os.environ[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder that is the current one, and that modules are imported from."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def run_program(clip, definition):
    """Another process registers f, and gives what it makes of frame 10, and the calls that took."""
    program = (
        f"import viva\n{definition}\ndb = viva.connect('d.viva'); db.ingest('t', {str(clip)!r})\n"
        "db.register_function('f', f, returns=int)\n"
        "result = db.sql('SELECT f(frame_number) FROM t WHERE frame_number = 10')\n"
        "print(result[0][0], result.stats.calls['f'])"
    )
    command = [sys.executable, "-B", "-W", "error::UserWarning", "-c", program]
    return tuple(map(int, subprocess.check_output(command).split()))


def install(folder, name, version, source, requires=""):
    """Writes a package of one module as an installer would."""
    listing = folder / f"{name}_dist.dist-info"
    listing.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.py").write_text(source)
    (listing / "RECORD").write_text(f"{name}.py,,\n")
    (listing / "METADATA").write_text(f"Name: {name}_dist\nVersion: {version}\n{requires}")


def test_another_process_finds_the_results_until_something_that_they_came_from_changes(
    project, clip
):
    def write_project(deep=1, lazy=1, weight=1, dependency=1):
        Path("deep.py").write_text(f"class Net:\n def score(self): return {deep}\nnet = Net()")
        Path("scoring.py").write_text("import deep\ndef score(): return deep.net.score()")
        Path("lazy.py").write_text("from lazier import K")
        Path("lazier.py").write_text(f"K = {lazy}")
        Path("weights.bin").write_bytes(bytes([weight]))
        install(project / "site", "inner", dependency, f"K = {dependency}")
        install(
            project / "site",
            "outer",
            1,
            "from inner import K as k\ndef g(): return k",
            "Requires-Dist: inner_dist",
        )

    definition = textwrap.dedent("""
        import sys; sys.path.append('site')
        import outer, scoring
        LABELS = {'car', 'bus', 'van'}
        def f(n):
            import lazy
            weight = open('weights.bin', 'rb').read()[0]
            with open('calls.log', 'a') as log:
                log.write('called')
            return scoring.score() + lazy.K + weight + outer.g() + len(LABELS)
    """)
    write_project()
    assert run_program(clip, definition) == (7, 1)
    for change in ("deep", "lazy", "weight", "dependency"):
        write_project(**{change: 2})
        assert run_program(clip, definition) == (8, 1), change
    write_project()
    assert run_program(clip, definition) == (7, 0)


def test_a_module_counts_as_it_is_loaded(counted, project):
    Path("scoring.py").write_text("def score(n): return n + 1\ndef other(): pass")
    notebook = Notebook(counted)
    assert notebook.run(
        "import scoring\n@db.function\ndef f(n) -> int: return scoring.score(n)"
    ) == (11, 1)
    assert notebook.run("scoring.other = None") == (11, 0)
    Path("scoring.py").write_text("def score(n): return n + 2")
    assert notebook.run("") == (11, 0)
    importlib.reload(sys.modules["scoring"])
    assert notebook.run("") == (12, 1)


def test_weights_that_were_loaded_before_their_file_changed_answer_for_no_other_process(
    project, clip
):
    definition = (
        "import functools\n@functools.cache\ndef load(): return open('w.bin', 'rb').read()[0]\n"
        "def f(n): return n + load()"
    )
    Path("w.bin").write_bytes(b"\1")
    with viva.connect("d.viva") as db:
        db.ingest("t", clip)
        notebook = Notebook(db)
        assert notebook.run(f"{definition}\ndb.register_function('f', f, returns=int)") == (11, 1)
        assert notebook.run("open('w.bin', 'wb').write(bytes([2]))") == (11, 1)
    assert run_program(clip, definition) == (12, 1)


def test_weights_count_when_their_path_is_joined_from_a_folder(counted, project):
    (project / "models" / "small").mkdir(parents=True)
    notebook = Notebook(counted)
    notebook.names["FOLDER"] = project / "models"
    definition = "@db.function\ndef f(n) -> int: return n + (FOLDER / 'small/w.pt').read_bytes()[0]"
    save = "(FOLDER / 'small/w.pt').write_bytes(bytes([{}]))".format
    assert notebook.run(f"{save(1)}\n{definition}") == (11, 1)
    assert notebook.run(save(2)) == (12, 1)


def test_a_model_that_is_loaded_on_first_use_makes_no_new_version(counted):
    notebook = Notebook(counted)
    definition = """
        import sqlite3, torch
        model = None
        @db.function
        def f(n) -> int:
            global model
            model = model or (torch.nn.Identity(), sqlite3.connect(':memory:'))
            return model[0](n)
    """
    assert notebook.run(textwrap.dedent(definition)) == (10, 1)
    assert notebook.run("") == (10, 0)
    assert notebook.run("model = [lambda n: -n]") == (-10, 1)


def test_what_cannot_be_hashed_keeps_results_for_its_registration_alone(tmp_path, clip):
    def table_of(value):
        lookup = sqlite3.connect(":memory:", check_same_thread=False)
        lookup.execute("CREATE TABLE k AS SELECT ?", [value])
        return lookup

    def f(n) -> int:
        return lookup.execute("SELECT * FROM k").fetchone()[0]

    def ask(db):
        result = db.sql("SELECT f(frame_number) FROM t LIMIT 1")
        return result[0][0], bool(result.stats.calls)

    def register(db):
        with pytest.warns(viva.VivaWarning, match="f uses lookup .*version="):
            db.function(f)

    lookup = table_of(1)
    with viva.connect(tmp_path / "d.viva") as db:
        db.ingest("t", clip)
        register(db)
        assert [ask(db), ask(db)] == [(1, True), (1, False)]
        with (
            viva.connect(tmp_path / "d.viva") as other,
            pytest.raises(viva.FunctionError, match="not registered"),
        ):
            ask(other)
        lookup = table_of(2)
        assert ask(db) == (2, True)
        lookup.execute("UPDATE k SET [?] = 3")
        register(db)
        assert ask(db) == (3, True)
        assert len(db.show_cache()) == 1
    with viva.connect(tmp_path / "d.viva") as db:
        assert len(db.show_cache()) == 0
        db.function(version=1)(f)
        assert [ask(db), ask(db)] == [(3, True), (3, False)]


@pytest.mark.parametrize("expression", ["eval('k')", "globals()['k']", "sys.modules['cells'].k"])
def test_code_that_can_reach_anything_gets_no_lasting_version(expression):
    fn = eval(f"lambda: {expression}", {"sys": sys})
    with pytest.warns(viva.VivaWarning, match="version="):
        assert AutomaticVersion("f", fn).current() != AutomaticVersion("f", fn).current()


def test_bulk_data_is_hashed_once_and_checked_only_by_queries_that_call_its_function(
    counted, monkeypatch
):
    names = {i: str(i) for i in range(50_000)}
    array = np.ones(1_000_000)
    model = torch.nn.Linear(300, 300)
    calls = []

    @counted.function
    def f(n) -> int:
        calls.append(n)
        return len(names[n]) + int(array[n]) + model.in_features

    counted.sql("ALTER TABLE t ADD hidden AS f(frame_number)")
    hashed, checks = [], []
    sha256, hold = hashlib.sha256, watches.Watches.hold
    monkeypatch.setattr(hashlib, "sha256", lambda data: hashed.append(data) or sha256(data))
    monkeypatch.setattr(watches.Watches, "hold", lambda self: checks.append(self) or hold(self))

    counted.sql("SELECT 1")
    counted.table("t").select("time").run()
    assert (hashed, checks) == ([], [])

    query = "SELECT hidden FROM t WHERE frame_number = 5"
    assert counted.sql(query).rows() == [(302,)]
    assert all(isinstance(data, bytes) for data in hashed)  # No array, and no tensor.
    hashed.clear()
    assert (counted.sql(query).stats.calls, hashed) == ({}, [])
    names[5] = "five"
    assert counted.sql(query).rows() == [(305,)]


STORED_VERSIONS = {
    "def f(n): return n + 1": "51571f65fb58fa99bdab765f17f2aa87",
    "import math, re\nK, P = [1, {'a': 2.5}], re.compile('é')\ndef g(n, k=(1, 2)): return g(n - 1)\ndef f(n, *, by=2): return math.floor(g(K) * math.pi) + len(P.findall(''))": "f6abf4dd2e1af32e74b207e7fb2d1269",
    "import numpy\nW, N = numpy.eye(3), {i: ('é', i) for i in range(300)}\nL, S = list(range(300)), set('abc')\ndef f(n): return W @ n + N[n] + L + S": "b201c117aa808d84c6e266a2998a525d",
    "import dataclasses, enum\n@dataclasses.dataclass(frozen=True)\nclass C:\n k: int = 1\n def g(self): return E.A\nclass E(enum.Enum):\n A = 1\n def h(self): return 2\nc, e = C(), E.A\ndef f(n): return c.g() + e.h()": "89f93f4fa49610f1ec6212a5a03d532a",
    "import collections, functools, viva\nP = collections.namedtuple('P', 'x')\np = P(1)\n@functools.cache\ndef g(n): return P(n)\nh = functools.partial(g, 1)\ndef f(n): return viva.Detection(h(), p)": "8fafb001f39eb877c384d97048927537",
    "config = type(__import__('os'))('config'); config.K = 3\nseen = []\nadd = seen.append\ndef f(n): return add(config.K)": "94aa82c10667dcb74d719dc4f47017b3",
}


@pytest.mark.skipif(
    sys.version_info[:2] != (3, 12), reason="the versions are of Python 3.12's bytecode"
)
@pytest.mark.parametrize(
    ("source", "version"), STORED_VERSIONS.items(), ids=range(len(STORED_VERSIONS))
)
def test_versions_that_databases_of_format_1_hold_are_still_derived(source, version):
    names = {"__name__": "__main__"}
    exec(source, names)
    assert AutomaticVersion("f", names["f"]).current() == version
