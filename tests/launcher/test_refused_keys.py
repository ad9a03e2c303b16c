"""Tests the fixes for a config file's key that a script passes on, on real tracebacks."""

import json
import subprocess
import sys

import pytest

from trainmedic.launcher.diagnosis.inferred import with_inferred_fixes
from trainmedic.launcher.diagnosis.source import SourceContext, SourceFiles
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

START = "import json, sys\nfrom parts import *\nkeys = json.load(open(sys.argv[2]))['optim']\n"
PARTS = """\
def build(rate, decay=0): assert decay == 2
class Optimizer:
    def __init__(self, rate, *, decay=0): assert decay == 2
"""


def run(settings):
    return subprocess.run(
        settings.command, cwd=settings.folder, capture_output=True, text=True, check=False
    )


def failure(folder, code, **keys):
    (folder / "parts.py").write_text(PARTS)
    (folder / "train.py").write_text(START + code)
    (folder / "my.json").write_text(json.dumps({"optim": {"rate": 1, **keys}}))
    settings = Settings((sys.executable, "-S", "train.py", "--config", "my.json"), str(folder))
    log, config = Log(read_text(run(settings).stderr)), resolve(settings)
    findings = diagnose([log], known_options(config))
    context = SourceContext(SourceFiles.of_run(config), config)
    return settings, with_inferred_fixes(findings, [log], config, context)[0]


@pytest.mark.parametrize("code", ["build(**keys)", "Optimizer(**keys)"])
@pytest.mark.parametrize("keys", [{"decai": 2}, {"decay": 2, "decai": 3}, {"decay": 2, "old": 3}])
def test_a_key_is_renamed_if_its_name_is_free_and_else_removed(tmp_path, code, keys):
    settings, finding = failure(tmp_path, code, **keys)
    assert run(applied(settings, finding.fixes[0])).returncode == 0


def test_a_keyword_that_the_code_names_is_not_blamed_on_the_file(tmp_path):
    _, finding = failure(tmp_path, "build(1, old=keys['old'])", old=3)
    assert {fix.safety for fix in finding.fixes} == {"manual"}
