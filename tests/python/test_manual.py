"""The manual's code, the notebook, and the library as another project installs it."""

import re
import subprocess
import sys

import av
import pytest
from conftest import DETR, ROOT
from footage import ffmpeg


def code_in(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )


@pytest.fixture
def clips(tmp_path, monkeypatch, bikes, packages, face_models):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "models").mkdir()
    for package in [packages[DETR], *(ROOT / ".models").glob("opencv*")]:
        (tmp_path / "models" / package.name).symlink_to(package)
    (tmp_path / "clips").mkdir()
    for name, start in (("morning", 3.5), ("evening", 7)):
        ffmpeg(f"-ss {start} -t 2 -i", bikes, "-crf 18", tmp_path / f"clips/{name}.mp4")


def run_page(page):
    """Its Python in one namespace, and then its commands that start with viva."""
    names = {}
    for block in code_in(page, "python"):
        exec(block, names)
    for line in "".join(code_in(page, "sh")).splitlines():
        if line.startswith("viva "):
            subprocess.run(f"{sys.executable} -m {line}", shell=True, check=True)
    return names


def test_the_readme(clips, tmp_path):
    assert len(run_page("README.md")["hits"]) == 2
    assert len(list(tmp_path.glob("bicycles/*.mp4"))) == len(list(tmp_path.glob("found-*/*"))) == 2


@pytest.mark.slow
def test_the_tutorial(clips, tmp_path):
    names = run_page("docs/tutorial.md")
    assert not names["counts"].stats.calls and names["share"].guarantee.kind != "approximate"
    assert (tmp_path / "report.html").read_text().count("<video") == len(names["hits"]) == 2
    assert list(tmp_path.glob("dataset/labels/val/*.txt")) and list(tmp_path.glob("found-*/*"))


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            assert (target := page.parent / file if file else page).exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)


@pytest.mark.slow
def test_the_notebook_keeps_its_pictures(packages, tmp_path, monkeypatch):
    import nbformat
    from jupyter_client import AsyncKernelManager
    from nbclient import NotebookClient

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    kernel = AsyncKernelManager(transport="ipc", ip="kernel")
    NotebookClient(notebook, km=kernel).execute(cleanup_kc=True)
    outputs = [x for cell in notebook.cells for x in cell.get("outputs", []) if "data" in x]
    # The panel that showed events while a query ran is left empty.
    table, frames, events, labels, plans = (
        x.data["text/html"] for x in outputs if x.data.get("text/html")
    )
    assert " 0%" in table and frames.count("<img") == 6 and events.count("<video") == 2
    assert (
        "bicycle" in labels and "No calls" in labels and "Frames lost" in plans and "<img" in plans
    )
    assert len(list(tmp_path.glob("bicycles/*.mp4"))) == 2


@pytest.mark.slow
def test_another_cpp_project_builds_the_five_kinds_of_query(small_models, bikes, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    search = f"-DCMAKE_PREFIX_PATH={prefix};{sys.prefix}"
    for arguments in (
        ["--install", ROOT / "build", "--prefix", prefix],
        ["-S", ROOT / "examples/five_queries", "-B", build, "-GNinja", search],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    program = build / "five_queries"
    assert f"{prefix}/lib" in subprocess.check_output(["ldd", program], text=True)

    ffmpeg("-ss 3.5 -t 2 -i", bikes, "-crf 18", video := tmp_path / "street.mp4")
    models = {"VIVA_MODELS": small_models}
    out = subprocess.check_output([program, video, tmp_path / "hit.mp4"], text=True, env=models)
    answers = dict(re.findall(r"^(\w+)\n((?:  .*\n)*)", out, re.MULTILINE))
    assert answers.pop("Selection").count("street.mp4") == 1
    assert {title: rows.split() for title, rows in answers.items()} == {
        "Aggregation": ["1.0"],
        "Limit": ["1.0"],
        "Similarity": ["0.0"],
        "Join": ["1.0", "count", "it", "1.52", "count", "it"],
    }
    with av.open(tmp_path / "hit.mp4") as clip:
        assert clip.streams.video[0].frames == 25
