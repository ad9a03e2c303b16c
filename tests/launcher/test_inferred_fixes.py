"""Tests the fixes that are inferred from an error's message and source, on real tracebacks."""

import subprocess
import sys

import pytest

from trainmedic.launcher.diagnosis.inferred import with_inferred_fixes
from trainmedic.launcher.diagnosis.source import SourceContext, SourceFiles
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.findings import Evidence, Finding
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

START = """\
import argparse, enum, json, os, sys
parser = argparse.ArgumentParser()
parser.add_argument("--schedule", default="linear")
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--heads", type=int, default=4)
parser.add_argument("--share", type=float, default=0.1)
parser.add_argument("--max_steps", type=int, default=100)
parser.add_argument("--warmup", type=int, default=10)
parser.add_argument("--log-every", type=int, default=5)
parser.add_argument("--amp", action="store_true")
parser.add_argument("--trust_code", action="store_true")
parser.add_argument("--config")
args = parser.parse_args()
cfg = json.load(open(args.config)) if str(args.config).endswith("json") else None
"""
TABLE = "{'linear': 1, 'cosine': 2}[args.schedule]"


def cause(folder, code, *options):
    (folder / "train.py").write_text(START + code)
    command = (sys.executable, "-S", "train.py", *options)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    log = Log(read_text(done.stderr))
    config = resolve(Settings(command, str(folder)))
    last_words = Evidence(1, done.stderr.strip(), None)
    silent = Finding("exit-status", "unknown", "error", "", "", last_words)
    findings = diagnose([log], known_options(config)) or (silent,)
    context = SourceContext(SourceFiles.of_run(config), config)
    return with_inferred_fixes(findings, [log], config, context)[0]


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
        "if args.schedule == 'cosine':\n    rate = 1\nprint(rate)",
        "if args.schedule == 'cosine':\n    pass\nelse:\n    raise NotImplementedError",
    ],
)
def test_a_misspelt_value_becomes_the_one_that_the_code_knows(tmp_path, code):
    finding = cause(tmp_path, code, "--schedule", "cosin")
    assert (finding.kind, changes(finding)[0]) == ("config", {"schedule": "cosine"})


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


@pytest.mark.parametrize(
    ("code", "options", "expected"),
    [
        ("assert args.width % args.heads == 0", "--heads 7", {"heads": "8"}),
        ("args.heads = 7\nassert args.width % args.heads == 0", "", {"width": "63"}),
        ("each = args.width / args.heads\nassert each >= 16", "--width 8", {"width": "64"}),
        ("if not 0 <= args.share < 1:\n    raise ValueError", "--share 20", {"share": "0.1"}),
        ("assert args.warmup < args.max_steps", "--max_steps 3", {"warmup": "2"}),
        ("if args.amp and not os.getenv('G'):\n    raise OSError", "--amp", {"amp": None}),
        ("if args.amp:\n    if args.heads > 2:\n        raise OSError", "--amp", {"amp": None}),
        ("assert args.heads < len('abc'), f'{args.heads} exceeds 2'", "--heads 9", {"heads": "2"}),
        ("7 % args.log_every", "--log-every 0", {"log-every": "5"}),
        ("bytes(args.width)", "--width -1", {"width": "64"}),
        ("sys.exit('error: --warmup is too long')", "--warmup 500", {"warmup": "10"}),
        ("raise OSError('Too big. Try `--heads 2` instead.')", "", {"heads": "2"}),
        ("raise OSError('Please set `share` to 0.5.')", "", {"share": "0.5"}),
        ("raise OSError('Pass --amp to go on.')", "", {"amp": "(on)"}),
        ("raise OSError('Use schedule=\"none\" here.')", "", {"schedule": "none"}),
    ],
)
def test_the_first_fix_follows_from_the_message_or_the_source(tmp_path, code, options, expected):
    assert changes(cause(tmp_path, code, *options.split()))[0] == expected


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("print(args.heads, undefined)", "--heads 2"),
        ("args.heads + 'x'", "--heads 2"),
        ("raise OSError('No space')", "--heads 2 --amp"),
        ("raise OSError('Do not set heads=2.')", ""),
        ("raise OSError('Set heads to something else.')", ""),
        ("raise OSError('For debugging, set CUDA_LAUNCH_BLOCKING=1')", ""),
        ("raise OSError('Set LD_PRELOAD=other.so')", ""),
        ("args.heads = sum([3, 4])\nassert args.width % args.heads == 0", ""),
    ],
)
def test_nothing_is_inferred_without_evidence(tmp_path, code, options):
    assert changes(cause(tmp_path, code, *options.split())) == []


def test_advice_that_loosens_a_guard_needs_trust(tmp_path):
    code = "raise OSError('Pass trust_code=True, or export KMP_DUPLICATE_LIB_OK=TRUE.')"
    option, variable = cause(tmp_path, code).fixes[:2]
    assert (option.safety, variable.env) == ("needs-trust", {"KMP_DUPLICATE_LIB_OK": "TRUE"})


@pytest.mark.parametrize(
    ("content", "code", "expected"),
    [
        ('{"epoch": 3}', "cfg['epochs']", {"epoch": None, "epochs": "3"}),
        ('{"a": {"lr": 3}}', "cfg['a']['learning_rate']", {"a.lr": None, "a.learning_rate": "3"}),
        ('{"dept": 3}', "(lambda depth=1: 0)(**cfg)", {"dept": None, "depth": "3"}),
        ('{"colour": 3}', "(lambda depth=1: 0)(**cfg)", {"colour": None}),
        ('{"dim": 30}', "assert cfg['dim'] % 8 == 0", {"dim": "32"}),
    ],
)
def test_a_config_file_is_held_against_the_code(tmp_path, content, code, expected):
    (tmp_path / "run.json").write_text(content)
    assert changes(cause(tmp_path, code, "--config", "run.json"))[0] == expected
