"""Tests failure, diagnosis, fix and relaunch, with the built-in trainer on a real Ray."""

import shutil

import pytest
from support.command_line import trainmedic

SHORT = ("--set", "steps=12")


@pytest.mark.parametrize(
    ("fault", "kind", "safety"),
    [
        ("tensor-parallel", "parallel-divisibility", "safe"),
        ("unsafe-pickle", "unsafe-pickle", "needs-trust"),
        ("empty-batch", "empty-reduction", "changes-training"),
    ],
)
def test_a_fault_is_diagnosed_and_its_fix_works(fault, kind, safety):
    result = trainmedic("run", "--json", "--force", "--wait", *SHORT, "--demo", fault)
    failed = result.json
    assert (result.status, failed["status"]) == (1, "failed")
    finding = failed["findings"][0]
    assert finding["kind"] == kind
    fix = next(fix for fix in finding["fixes"] if fix["safety"] != "manual")
    assert fix["safety"] == safety

    if safety != "safe":
        refusal = trainmedic("fix", "--json", failed["id"], stdin=b"yes\n")
        assert refusal.status == 2
        assert "--trust" in refusal.json["error"]
        assert len(trainmedic("list", "--json").json) == 1

    result = trainmedic("fix", "--json", "--trust", "--wait", failed["id"])
    child = result.json
    assert (result.status, child["status"], child["findings"]) == (0, "succeeded", [])
    assert (child["parent"], child["fix_outcome"]) == (failed["id"], "worked")
    assert child["command"] == fix["command"]
    if ray_logs := failed["env"].get("RAY_TMPDIR"):  # a failed run keeps them
        shutil.rmtree(ray_logs, ignore_errors=True)
