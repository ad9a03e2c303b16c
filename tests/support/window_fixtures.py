"""Fixtures for tests of the real window."""

import gc
import sys

import pytest

from support.clicking import wait_until
from trainmedic.app.window import application
from trainmedic.app.window.main_window import MainWindow
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.settings import Settings


@pytest.fixture(scope="session")
def prepared_app(qapp):
    application.prepare(qapp)
    return qapp


@pytest.fixture
def open_window(prepared_app, home):
    windows = []

    def open_one():
        windows.append(MainWindow())
        windows[-1].resize(1360, 860)
        windows[-1].show()
        return windows[-1]

    gc.disable()  # as in the app: widgets must not be collected on another thread
    gc.freeze()  # so that the collection below visits this test's objects only
    yield open_one
    while windows:
        windows[-1].close()
        windows.pop().deleteLater()
    wait_until(lambda: not any(isinstance(w, MainWindow) for w in prepared_app.topLevelWidgets()))
    gc.collect()
    gc.unfreeze()
    gc.enable()


@pytest.fixture
def window(open_window):
    return open_window()


@pytest.fixture
def start_python(tmp_path):
    """Starts a run outside the window. In it, `wait_for(name)` waits for a file in tmp_path."""
    prelude = (
        "import os, sys, time\n"
        "def wait_for(name):\n"
        "    while not os.path.exists(name): time.sleep(0.02)\n"
    )

    def start_one(code, name="small", **settings):
        command = (sys.executable, "-c", prelude + code)
        return start(Launch(Settings(command, str(tmp_path), **settings), name))

    return start_one
