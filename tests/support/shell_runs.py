"""Small real runs, and waiting for what they do."""

import time

from trainmedic.launcher.runs.launch import Launch, start
from trainmedic.launcher.runs.record import Care, Run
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


def start_cared_for(script, folder, name=None, words=(), env=None, **care):
    settings = Settings(("bash", "-c", script, "-", *words), str(folder), env=env or {})
    return start(Launch(settings, name, care=Care(**care)))


def status_of(run):
    return Run.load(run.folder).status
