"""Tests the fixes for values that a script's own code refuses, on real tracebacks."""

import subprocess
import sys

import pytest

from trainmedic.launcher.diagnosis.refused_values import with_corrected_values
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

START = """\
import argparse, enum
parser = argparse.ArgumentParser()
parser.add_argument("--schedule", default="linear")
parser.add_argument("--config")
args = parser.parse_args()
"""
TABLE = "{'linear': 1, 'cosine': 2}[args.schedule]"


def cause(folder, code, *options):
    (folder / "train.py").write_text(START + code)
    command = (sys.executable, "-S", "train.py", *options)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    log = Log(read_text(done.stderr))
    config = resolve(Settings(command, str(folder)))
    return with_corrected_values(diagnose([log], known_options(config)), log, config)[0]


def changes(finding):
    return [fix.changes for fix in finding.fixes if fix.safety != "manual"]


@pytest.mark.parametrize(
    "code",
    [
        TABLE,
        "dict(linear=1, cosine=2)[args.schedule]",
        "assert args.schedule in ('linear', 'cosine')",
        "if args.schedule != 'cosine':\n    raise ValueError(f'Unknown schedule: {args.schedule}')",
        "raise ValueError(f'{args.schedule!r} is wrong. Choose from linear, cosine.')",
        "class Kind(enum.Enum):\n    A = 'cosine'\nKind(args.schedule)",
    ],
)
def test_a_misspelt_value_becomes_the_one_that_the_code_knows(tmp_path, code):
    finding = cause(tmp_path, code, "--schedule", "cosin")
    assert (finding.kind, changes(finding)) == ("config", [{"schedule": "cosine"}])


def test_a_value_like_no_other_goes_back_to_the_default(tmp_path):
    assert changes(cause(tmp_path, TABLE, "--schedule", "wsd")) == [{"schedule": "linear"}]


@pytest.mark.parametrize(
    "code", ["{'cosine': 1, 'cosines': 2}\n{}[args.schedule]", "{'cosines': 2}['other']"]
)
def test_a_bug_in_the_code_is_not_blamed_on_a_value(tmp_path, code):
    assert changes(cause(tmp_path, code, "--schedule", "cosine")) == []


def test_a_number_that_yaml_reads_as_text_is_written_out(tmp_path):
    (tmp_path / "run.yaml").write_text("optim:\n  lr: 3e-5\n  eps: 1.0e-8\n")
    finding = cause(tmp_path, "0.0 <= '3e-5'", "--config", "run.yaml")
    assert changes(finding) == [{"optim.lr": "0.00003"}]
