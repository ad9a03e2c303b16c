"""The frameworks' files are typed, and a new framework needs no edit of another file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from support.checking import write_files

from trainmedic.launcher.options.spec import FrameworkSpec, framework_specs
from trainmedic.triage.checkpoints.pickle_globals import _Globals, _globals
from trainmedic.triage.core.roles import Role

ROOT = Path(__file__).parents[3]
NEW_FRAMEWORK = {
    "resources/frameworks/acme.toml": """
        order = 5
        package = "acme"
        markers = ["/acme/"]
        step_lines = ['tick \\d+ done']
        roles = { micro_batch = "--per-gpu", output_folder = "--into" }
        checkpoints = { folders = ["{into}"] }
        metrics = { names = { reward = ["gain"] } }
        """,
    "launcher/frameworks/acme.py": """
        from ..settings.syntax import Flags
        from .base import Framework
        class Acme(Framework):
            id, title, position = "acme", "Acme", 60
            def options_start(self, command): return 1 if command[:1] == ("acme",) else None
            def syntax(self, command): return Flags()
        FRAMEWORK = Acme()
        """,
}
USE_IT = """
import json
from trainmedic.launcher.actions.clone import cloned
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.monitoring.metrics.names import name_for
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text
settings = Settings(("acme", "--per-gpu", "8", "--into", "out"))
error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
def first(text): return diagnose([Log(read_text(text))], known_options(resolve(settings)))[0]
print(json.dumps([first(error).fixes[0].changes, first("KeyError: 1\\ntick 3 done").id,
                  cloned(settings, "-2").command[-1], name_for("reward", ["gain"])]))
"""


@pytest.mark.parametrize(
    "table",
    [
        {"roles": {"micro_bacth": "x"}},
        {"variants": {"v": {"markers": [], "roles": {}, "without": ["speed"]}}},
        {"metrics": {"names": {"rewards": ["x"]}}},
        {"checkpoints": {"folders": [], "trakcer": "x"}},
        {
            "field": [
                {"name": "a", "label": "A", "group": "", "type": "int", "help": "", "role": "model"}
            ]
        },
        {"module": ["x"]},
    ],
)
def test_an_unknown_role_or_key_is_refused(table):
    assert msgspec.convert({"order": 1}, FrameworkSpec).order == 1
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"order": 1, **table}, FrameworkSpec)


def test_every_file_is_valid_and_every_role_is_played_somewhere():
    assert {role for spec in framework_specs() for role in spec.roles} == set(Role)


def test_the_lists_of_pickle_imports_have_their_types():
    assert msgspec.convert(list(_globals()), _Globals) == _globals()


def test_a_framework_is_added_without_editing_a_file(tmp_path):
    for name in ("launcher", "resources", "triage"):
        shutil.copytree(ROOT / name, tmp_path / "trainmedic" / name)
    write_files(tmp_path / "trainmedic", NEW_FRAMEWORK | {"__init__.py": ""})
    printed = subprocess.check_output([sys.executable, "-c", USE_IT], cwd=tmp_path)
    assert json.loads(printed) == [{"per-gpu": "4"}, "outlived", "out-2", "gain"]
