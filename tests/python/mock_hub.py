"""A hub on the loopback address, and a tiny ONNX graph to put on it."""

import hashlib
import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serve(repositories):
    """Serves {hub id: {file: bytes}} at any commit. Gives its address, and the files fetched."""
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, verb, commit, *file = (
                self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
            )
            files = repositories[f"{owner}/{name}"]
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


def digest(content):
    return hashlib.sha1(content).hexdigest()


def protobuf(*fields):
    """Encodes (number, value) pairs, whose values are whole numbers, text or bytes."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(field(*pair) for pair in fields)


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
