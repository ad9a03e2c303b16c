import os
import signal

import pytest
from support.command_line import Result
from support.model_server import mock_server

from trainmedic.app.cli import main
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.stop import stop

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# A shell's background job ignores Ctrl+C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["support.wheels", "support.window_fixtures"]
collect_ignore = ["frameworks"]  # `make test-frameworks` names them


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own data folder, and leaves no run behind."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TRAINMEDIC_HOME", str(folder))
    store = RunStore()
    yield folder
    for run in store.listing().runs:
        stop(run)


@pytest.fixture
def server():
    """Serves a mock of a language model on loopback."""
    with mock_server() as started:
        yield started


@pytest.fixture
def here(capsys):
    """Runs the command line in this process, which is quicker."""
    return lambda *words: Result(main(list(map(str, words))), *capsys.readouterr())
