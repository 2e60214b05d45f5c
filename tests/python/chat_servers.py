"""Servers with OpenAI's chat interface, on loopback: a scripted one, and `transformers serve`."""

import base64
import contextlib
import http.server
import io
import json
import math
import os
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from footage import number_in
from PIL import Image
from servers import _await_port, _free_ports

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@dataclass
class Request:
    path: str
    authorization: str | None
    body: dict
    arrival: float = field(default_factory=time.monotonic)

    def parts(self, kind):
        [message] = self.body["messages"]
        return [part[kind] for part in message["content"] if part["type"] == kind]

    @property
    def prompt(self):
        [text] = self.parts("text")
        return text

    @property
    def pictures(self):
        urls = [
            part["url"].removeprefix("data:image/jpeg;base64,") for part in self.parts("image_url")
        ]
        files = [io.BytesIO(base64.b64decode(url, validate=True)) for url in urls]
        return [np.array(Image.open(file, formats=["JPEG"]).convert("RGB")) for file in files]

    @property
    def number(self):
        return number_in(self.pictures[0])


@dataclass
class Response:
    code: int
    body: object = b""
    headers: dict = field(default_factory=dict)


CUT = Response(0)  # The connection closes with no answer.


def says(text, *steps, finish_reason="stop"):
    """Each step has the probabilities of one token's candidates, with the chosen one first."""

    def listed(step):
        return [{"token": token, "logprob": math.log(p)} for token, p in step.items()]

    tokens = [listed(step)[0] | {"top_logprobs": listed(step)} for step in steps]
    choice = {
        "message": {"role": "assistant", "content": text},
        "logprobs": {"content": tokens} if steps else None,
        "finish_reason": finish_reason,
    }
    return Response(200, {"choices": [choice]})


def fails(code, message="no", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(code, {"error": {"message": message}}, headers)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers["Authorization"], body)
        self.server.requests.append(request)
        response = self.server.answer(request)
        if response is CUT:
            self.close_connection = True
            return
        data = response.body
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(response.code)
        for name, value in ({"Content-Length": len(data)} | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class ScriptedServer(http.server.ThreadingHTTPServer):
    """Keeps its `requests`. Until `answer` is replaced, it says whether a frame's number is even."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.closing = threading.Event()
        self.answer = lambda request: says("No." if request.number % 2 else "Yes.")

    def hang(self, _request):
        self.closing.wait()
        return CUT

    def handle_error(self, request, client_address):
        pass  # A client may leave in the middle of an answer.


@contextlib.contextmanager
def scripted_server():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextlib.contextmanager
def transformers_serve(folder: Path):
    """Gives its base URL and its name for SmolVLM."""
    python = ROOT / "build/peers/serving/bin/python"
    if not python.exists():
        pytest.skip(
            "`make test-all` installs the server's packages, into an environment of their own"
        )
    from huggingface_hub import snapshot_download

    # By default the model sees a picture as 13 or more tiles, which takes as many times as long.
    (model := folder / "smolvlm").mkdir()
    patterns = ["*.json", "*.txt", "model.safetensors"]
    for file in Path(snapshot_download(SMOLVLM, allow_patterns=patterns)).iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_text()) | {"do_image_splitting": False}
            (model / file.name).write_text(json.dumps(settings))
        else:
            (model / file.name).symlink_to(file)
    [port] = _free_ports(1)
    command = [python, "-m", "transformers.cli.transformers", "serve", model, "--device=cpu"]
    command += ["--dtype=float32", "--host=127.0.0.1", f"--port={port}"]
    quiet = [
        "HF_HUB_OFFLINE",
        "HF_HUB_DISABLE_TELEMETRY",
        "HF_HUB_DISABLE_UPDATE_CHECK",
        "DO_NOT_TRACK",
    ]
    environment = os.environ | dict.fromkeys(quiet, "1")
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            _await_port(port, server, folder / "log")
            yield f"http://127.0.0.1:{port}/v1", str(model)
        finally:
            server.kill()
