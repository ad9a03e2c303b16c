"""Starts small real runs, and waits for what they do."""

import time

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.runs.record import Run, RunPolicy
from trainmedic.launcher.settings import Settings


def eventually(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s"
        time.sleep(0.02)
    return value


def start_script(script, folder, name=None, **settings):
    return start(Launch(Settings(("bash", "-c", script), str(folder), **settings), name))


def ended(run):
    eventually(lambda: not Run.load(run.folder).is_live)
    return Run.load(run.folder)


def start_with_policy(script, folder, name=None, words=(), env=None, **policy):
    settings = Settings(("bash", "-c", script, "-", *words), str(folder), env=env or {})
    return start(Launch(settings, name, policy=RunPolicy(**policy)))


def status_of(run):
    return Run.load(run.folder).status
