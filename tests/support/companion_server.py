"""Serves HTTP on loopback, as a companion in tests. After `/raise/TEXT` it dies with that text."""

import argparse
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked = unquote(self.path)
        is_loading = self.path == "/health" and time.monotonic() < ready_at
        self.send_response(503 if is_loading else 200)
        self.end_headers()
        self.wfile.write(b"loading" if time.monotonic() < ready_at else b"loaded")


parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--loading", type=float, default=0, help="seconds until it is healthy")
parser.add_argument("--worker", help="the file for the PID of a worker in a session of its own")
arguments, _ = parser.parse_known_args()
ready_at = time.monotonic() + arguments.loading
if arguments.worker:
    worker = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path(arguments.worker).write_text(f"{os.getpid()} {worker.pid}")
server = HTTPServer(("127.0.0.1", arguments.port), Handler)
server.asked = ""
print("serving", *sys.argv[1:], f"gpus={os.environ.get('CUDA_VISIBLE_DEVICES')}", flush=True)
while not server.asked.startswith("/raise/"):
    server.handle_request()
raise ValueError(server.asked.removeprefix("/raise/"))
