"""Mocks an OpenAI-compatible server on loopback, in the format that `transformers serve` writes."""

import json
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.shell_runs import ended
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.settings import Settings

WAIT = object()  # the reply stands still until the test lets it go on, or the client leaves
BREAK = object()  # the connection ends in the middle of the body
STREAM = {"Content-Type": "text/event-stream; charset=utf-8"}
JSON = {"Content-Type": "application/json"}


class Request(NamedTuple):
    path: str
    authorization: str | None
    body: dict | None


class Reply(NamedTuple):
    pieces: list
    status: int = 200
    headers: dict = STREAM


def event(content=None, **choice):
    delta = {} if content is None else {"content": content}
    chunk = {
        "id": "b376b446",
        "choices": [{"delta": delta, "index": 0, **choice}],
        "created": 1798707813,
        "model": "tiny@main",
        "object": "chat.completion.chunk",
        "system_fingerprint": "",
    }
    return f"data: {json.dumps(chunk)}\n\n"


def streamed(*texts):
    pieces = [text if text is WAIT else event(text) for text in texts]
    return Reply([event(), *pieces, event(finish_reason="stop")])


def as_json(value, status=200, **headers):
    return Reply([json.dumps(value)], status, JSON | headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._answer(None, self.server.models)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(body, self.server.reply)

    def _answer(self, body, reply):
        self.server.requests.append(Request(self.path, self.headers["Authorization"], body))
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        with suppress(ConnectionError):
            self.end_headers()
            for piece in [*reply.pieces, ""]:
                if piece is BREAK or (piece is WAIT and not self._is_let_go()):
                    return
                if piece is not WAIT:
                    data = piece if isinstance(piece, bytes) else piece.encode()
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _is_let_go(self):
        self.connection.settimeout(0.02)
        while not self.server.go_on.is_set():
            with suppress(TimeoutError):
                if not self.connection.recv(1):
                    self.server.was_left.set()
                    return False
        self.connection.settimeout(None)
        return True

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.models = as_json({"object": "list", "data": [{"id": "tiny"}, {"id": "other"}]})
        self.reply = streamed("It ", "failed.")
        self.go_on, self.was_left = threading.Event(), threading.Event()

    @property
    def briefs(self):
        return [item.body["messages"][0]["content"] for item in self.requests if item.body]

    def enter(self, **preferences):
        """Makes it the user's endpoint."""
        Preferences(**preferences).with_text("model_endpoint", self.address).save()


@contextmanager
def mock_server():
    with MockServer() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()
            thread.join()


# It fails unless --width is a multiple of --heads, in words that no signature knows.
ODD_TRAINER = """\
import argparse, os
parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--heads", type=int, default=4)
parser.add_argument("--rate", type=float, default=0.1)
parser.add_argument("--schedule", choices=["linear", "cosine"], default="linear")
parser.add_argument("--plugin")
given = parser.parse_args()
def build(width, heads):
    if len(range(0, width, heads)) * heads != width:
        raise RuntimeError(f"the lattice is askew for {os.environ.get('MY_SERVICE_TOKEN')}")
build(given.width, given.heads)
"""


def failed_run(folder, command=(sys.executable, "train.py", "--heads", "5"), **env):
    (folder / "train.py").write_text(ODD_TRAINER)
    return ended(start(Launch(Settings(command, str(folder), env=env), "odd")))
