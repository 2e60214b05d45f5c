"""The magic and Tab completion, in IPython."""

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import viva


@pytest.fixture
def shell(clip, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(user_ns={})
    with viva.connect() as db:
        db.ingest("street", clip, metadata={"camera": "north", "camera make": "x"})
        db.sql("ALTER TABLE street ADD objects AS object_detection(frame)")
        shell.user_ns |= {"db": db, "street": db.table("street"), "col": viva.col}
        yield shell
    InteractiveShell.clear_instance()


def test_the_magic_finds_its_database_and_keeps_its_result(shell):
    rows = shell.run_cell_magic("viva", "n =", "SELECT count(*), '{db} $db' FROM street")
    assert rows.rows() == [(120, "{db} $db")] and shell.user_ns["n"] is rows
    shell.user_ns["other"] = viva.connect()
    with pytest.raises(UsageError, match="say which database.*db, other"):
        shell.run_cell_magic("viva", "", "SELECT 1")
    with pytest.raises(UsageError, match='there is no table "street"'):
        shell.run_cell_magic("viva", "other", "SELECT * FROM street")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%%viva\nSELECT 1 FROM street\nWHERE obj", ["object_detection", "objects"]),
        ('db.sql("""\nSELECT cam', ['"camera make"', "camera"]),
        ("db.sql(\"SELECT 'a' FRO", ["FROM"]),
        ('col("time_w', ["time_window"]),
        ("street.c.obj", ["objects"]),
        ('street.c["frame_n', ["frame_number"]),
        ('db.sql("SELECT 1"); cam', []),
    ],
)
def test_names_complete(shell, code, expected):
    with provisionalcompleter():
        found = list(shell.Completer.completions(code, len(code)))
    assert sorted(x.text.lstrip(".") for x in found) == expected
