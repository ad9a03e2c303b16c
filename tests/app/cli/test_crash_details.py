"""Tests how the terminal and the JSON show what a finding knows beyond the log."""

import json
import sys

from support.command_line import trainmedic

from trainmedic.app.cli.as_text import fix_text
from trainmedic.triage.core.findings import Finding, Fix

PROGRAM = """\
import numpy as np
loss = float("nan")
mask = np.zeros(4, bool)
kept = np.ones(4)[mask]
kept.max()
"""


def test_a_failed_run_shows_its_source_and_values(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    ran = trainmedic("run", "--wait", "--json", "--", sys.executable, tmp_path / "train.py")
    json.dumps(ran.json, allow_nan=False)
    finding = ran.json["findings"][0]
    assert finding["explanation"].count("`kept` is empty") == 1
    assert finding["raising_source"]["line"] == 5
    shown = trainmedic("show", "last").out
    for row in ("> 5  kept.max()", "mask: bool[4] with 0 true", "loss: nan"):
        assert row in shown


def test_only_the_first_problem_that_a_fix_leaves_is_explained():
    left = [Finding(name, "config", "error", f"{name} is off", f"Why {name}.") for name in "ABC"]
    text = fix_text(Fix("Do it", "", "safe", remaining=tuple(left)))
    assert "Next: A is off. Why A." in text
    assert "2 more problems ahead: B is off; C is off." in text
    assert "Why B" not in text
