"""Builds small wheels, a local index that serves them, and an environment without pip."""

import threading
import time
import venv
import zipfile
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


def package_files(name, version, files=None, requires=(), scripts=None):
    """Without `files`, it has one module of its own name, which holds its VERSION."""
    stem = name.replace("-", "_")
    info = f"{stem}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {text}" for text in requires]
    made = dict(files or {f"{stem}.py": f"VERSION = {version!r}\n"})
    made[f"{info}/METADATA"] = "\n".join(metadata) + "\n"
    made[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    if scripts:
        made[f"{info}/entry_points.txt"] = f"[console_scripts]\n{scripts}\n"
    made[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*made, f"{info}/RECORD"])
    return made


class Index(ThreadingHTTPServer):
    """Serves a folder on the loopback. While `is_stalled`, a download stops half way."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.folder, self.requests = folder, []
        self.is_stalled = False
        self.hung_up = threading.Event()  # the client has ended a stalled download

    def add(self, name, version, **contents):
        path = self.folder / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for inside, text in package_files(name, version, **contents).items():
                wheel.writestr(inside, text)
        return path


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, outputfile):
        content = source.read()
        if self.server.is_stalled and self.path.endswith(".whl"):
            quarter = len(content) // 4
            with suppress(ConnectionError):
                outputfile.write(content[:quarter])
                time.sleep(0.5)  # pip reports its progress four times per second at most
                outputfile.write(content[quarter : 2 * quarter])
                self.connection.recv(1)
            self.server.hung_up.set()
        else:
            outputfile.write(content)

    def log_message(self, *_):
        self.server.requests.append(self.path)


@pytest.fixture
def index(tmp_path_factory, monkeypatch):
    """The only source that pip has."""
    with Index(tmp_path_factory.mktemp("index")) as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, str(folder / "bin/python")
        (self.site,) = folder.glob("lib/*/site-packages")

    def add(self, name, version, **contents):
        for inside, text in package_files(name, version, **contents).items():
            (self.site / inside).parent.mkdir(parents=True, exist_ok=True)
            (self.site / inside).write_text(text)

    def contents(self):
        return {
            path: path.read_bytes() if path.is_file() and not path.is_symlink() else None
            for path in self.folder.rglob("*")
        }


@pytest.fixture
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("environment"))
