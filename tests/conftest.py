import os
import signal

import pytest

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
