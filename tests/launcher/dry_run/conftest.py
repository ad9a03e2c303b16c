import sys
import tempfile
import textwrap

import pytest

from trainmedic.launcher.actions.dry_run import dry_run
from trainmedic.launcher.dry_run.process import Control
from trainmedic.launcher.settings import Settings


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Returns the folder in which the scratch folders are made."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def dry(project, temporary):
    """Makes a dry run of a script with this code."""

    def make(code, *words, control=None, **settings):
        (project / "train.py").write_text(textwrap.dedent(code))
        command = (sys.executable, "train.py", *words)
        return dry_run(Settings(command, str(project), **settings), control or Control())

    return make
