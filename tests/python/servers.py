"""Real servers on loopback, and a gateway that can count, delay and spoil what passes it."""

import http.client
import http.server
import json
import os
import random
import re
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

KEY, SECRET = "viva-test-key", "viva-test-secret-0123456789"


class Gateway(http.server.ThreadingHTTPServer):
    """Serves a folder or, given a port, passes requests on to the server there."""

    request_queue_size = 128

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind = behind
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.random = random.Random(1)
        self.delay = 0
        self.failure_rate = 0
        self.serves_ranges = True
        self.admits = lambda request: True
        self.on_request = lambda request: None
        self.rewrite = lambda request, answer: answer  # An answer is a status, headers and a body.
        self.reset()

    def reset(self):
        self.requests = self.failures = self.bytes_sent = self.at_once = self.most_at_once = 0

    def handle_error(self, request, client_address):
        """Clients hang up when they have what they need."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        with server.lock:
            server.requests += 1
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
            fails = server.random.random() < server.failure_rate
            fault = server.random.choice(["503", "hang up", "half"]) if fails else None
            server.failures += fails
        try:
            server.on_request(self)
            time.sleep(server.delay)
            self._answer(fault)
        finally:
            with server.lock:
                server.at_once -= 1

    do_HEAD = do_GET

    def _answer(self, fault):
        if fault == "503" or not self.server.admits(self):
            status, headers, body = 503 if fault else 403, {"Content-Length": 0}, b""
        elif isinstance(self.server.behind, int):
            status, headers, body = self._forward()
        else:
            status, headers, body = self._serve()
        status, headers, body = self.server.rewrite(self, (status, headers, body))
        self.close_connection = fault in ("hang up", "half")
        if fault == "hang up":
            return
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        body = b"" if self.command == "HEAD" else body[: len(body) // 2 if fault else None]
        with self.server.lock:
            self.server.bytes_sent += len(body)
        self.wfile.write(body)

    def _forward(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.behind)
        connection.request(self.command, self.path, headers=dict(self.headers))
        with connection.getresponse() as answer:
            headers, body = dict(answer.getheaders()), answer.read()
        connection.close()
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = len(body)
        return answer.status, headers, body

    def _serve(self):
        path = self.server.behind / unquote(urlsplit(self.path).path).lstrip("/")
        if path.is_dir():
            body = "".join(f'<a href="{file.name}">file</a>' for file in path.iterdir()).encode()
            return 200, {"Content-Length": len(body), "Content-Type": "text/html"}, body
        if not path.exists():
            return 404, {"Content-Length": 0}, b""
        size, headers = path.stat().st_size, {"ETag": f'"{path.stat().st_mtime_ns}"'}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted or not self.server.serves_ranges:
            return 200, headers | {"Content-Length": size}, path.read_bytes()
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        if first >= size:
            return 416, {"Content-Length": 0}, b""
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        headers |= {"Content-Length": len(body), "Content-Range": f"bytes {first}-{last}/{size}"}
        return 206, headers, body


@contextmanager
def gateway(behind):
    with Gateway(behind) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def use_tls(server, folder, subject="IP:127.0.0.1"):
    """Makes a gateway speak HTTPS, with a self-signed certificate whose file it gives."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    names = [f"subjectAltName={subject}", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    accept = server.get_request

    def accept_with_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    server.get_request = accept_with_tls
    server.url = server.url.replace("http", "https")
    return certificate


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [held.getsockname()[1] for held in sockets]


def s3_environment(url):
    """With these, botocore looks nowhere else for credentials or for a server."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextmanager
def seaweedfs(folder: Path):
    """Gives its S3 port, and a file system that writes to it. It has a bucket named videos."""
    import s3fs

    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    actions = ["Admin", "Read", "Write", "List"]
    identities = {"identities": [{"name": "test", "credentials": credentials, "actions": actions}]}
    (folder / "s3.json").write_text(json.dumps(identities))
    ports = iter(_free_ports(8))
    s3_port = next(ports)
    command = ["weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", f"-s3.port={s3_port}", f"-s3.port.grpc={next(ports)}"]
    command += ["-master.volumeSizeLimitMB=512", "-volume.minFreeSpace=0", "-volume.max=20"]
    for part in ("master", "volume", "filer"):
        command += [f"-{part}.port={next(ports)}", f"-{part}.port.grpc={next(ports)}"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            _await_port(s3_port, server, folder / "log")
            files = s3fs.S3FileSystem(
                key=KEY,
                secret=SECRET,
                endpoint_url=f"http://127.0.0.1:{s3_port}",
                client_kwargs={"region_name": "us-east-1"},
                config_kwargs={"signature_version": "s3v4"},
                skip_instance_cache=True,
            )
            files.mkdir("videos")
            yield s3_port, files
        finally:
            server.kill()


@contextmanager
def mediamtx(folder: Path):
    """Gives the URL of an RTSP server, which takes a sender at any path below it."""
    [port] = _free_ports(1)
    settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
    settings |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    (folder / "mediamtx.yml").write_text(json.dumps(settings | {"paths": {"all_others": {}}}))
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            ["mediamtx", "mediamtx.yml"], cwd=folder, stdout=log, stderr=log
        ) as server,
    ):
        try:
            _await_port(port, server, folder / "log")
            yield f"rtsp://127.0.0.1:{port}"
        finally:
            server.kill()


def _await_port(port, server, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args[0]} did not start:\n{log.read_text()[-3000:]}")


@contextmanager
def dask_cluster(workers, **options):
    """Workers of one thread, each in a process of its own. Nothing listens beyond loopback."""
    import distributed

    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            **options,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
