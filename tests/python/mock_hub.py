"""A hub on the loopback address, and a tiny ONNX graph to put on it."""

import hashlib
import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conftest import TEST_MODELS

from viva._models.checks.stubs import protobuf
from viva._models.faces import FACE_MODELS
from viva._models.ocr import OCR_MODELS, TEXT_READER


@contextmanager
def serve(repositories):
    """Serves {hub id: {file: bytes}} at any commit. Gives its address, and the files fetched."""
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_HEAD(self):
            parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
            files = repositories.get("/".join(parts[:2]))
            if files is None:
                return self.send_error(403)
            verb, commit, *file = parts[2:]
            listing = [
                {"type": "file", "path": path, "size": len(content), "oid": digest(content)}
                for path, content in files.items()
            ]
            body = json.dumps(listing).encode() if verb == "tree" else files[file[0]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", digest(body))
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            if self.command == "GET":
                fetched.extend(file)
                self.wfile.write(body)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", fetched
        finally:
            server.shutdown()


def use_hub(monkeypatch, folder, address):
    """Points VIVA at the hub at `address`, with empty caches. Gives the folder for packages."""
    for name, value in {
        "HF_ENDPOINT": address,
        "no_proxy": "127.0.0.1",
        "HF_HOME": folder / "hub",
        "XDG_CACHE_HOME": folder,
        "VIVA_MODELS": "",
    }.items():
        monkeypatch.setenv(name, str(value))
    return folder / "viva/models"


def repository_of(hub_id):
    """The files of a face or text default, with its test copy for the graph."""
    package = TEST_MODELS / hub_id.replace("/", "--")
    files = {"README.md": b"---\nlicense: mit\n---\n", "demo.py": b"#", "int8.onnx": b"#"}
    if hub_id == TEXT_READER:
        *characters, _ = json.loads((package / "manifest.json").read_bytes())["labels"]
        files["inference.yml"] = reader_settings(characters)
    name = (FACE_MODELS | OCR_MODELS)[hub_id].file.name
    return files | {name: (package / "model.onnx").read_bytes()}


def reader_settings(characters):
    return json.dumps({"PostProcess": {"character_dict": characters}}, ensure_ascii=False).encode()


def digest(content):
    return hashlib.sha1(content).hexdigest()


def linear_onnx(weights):
    """An ONNX graph with the emotion default's input and output: weights times the mean colour."""

    def port(name, *shape):
        sides = protobuf(*((1, protobuf((1, side))) for side in shape))
        return protobuf((1, name), (2, protobuf((1, protobuf((1, 1), (2, sides))))))

    def node(operator, inputs, output):
        return protobuf(*((1, name) for name in inputs), (2, output), (4, operator))

    matrix = protobuf((1, 3), (1, 7), (2, 1), (8, "w"), (9, struct.pack("<21f", *weights.ravel())))
    graph = protobuf(
        (1, node("GlobalAveragePool", ["data"], "mean")),
        (1, node("Flatten", ["mean"], "colour")),
        (1, node("MatMul", ["colour", "w"], "label")),
        (5, matrix),
        (11, port("data", 1, 3, 112, 112)),
        (12, port("label", 1, 7)),
    )
    return protobuf((1, 7), (7, graph), (8, protobuf((2, 13))))
