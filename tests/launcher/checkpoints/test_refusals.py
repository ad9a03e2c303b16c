"""Tests a load that torch refuses in a real run, and the check that sees it coming."""

import sys

import pytest
from support.checking import check
from support.checkpoint_samples import copy, marker, samples
from support.command_line import trainmedic

from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.variables import ALLOW_GLOBALS
from trainmedic.triage.checkpoints.advice import UNRESTRICTED
from trainmedic.triage.checkpoints.checkpoint_file import inspect_file


def failed_load(folder, sample, arguments="", env=()):
    copy(sample, folder / "state.pt")
    (folder / "train.py").write_text(f"import torch\ntorch.load('state.pt'{arguments})\n")
    words = ("run", "--json", "--wait", *env, "--", sys.executable, "train.py")
    (finding,) = trainmedic(*words, cwd=folder).json["findings"]
    return finding


@pytest.mark.slow
def test_one_fix_has_every_name_although_torch_names_the_first(tmp_path):
    fixes = failed_load(tmp_path, "data_dtypes.pt", ", weights_only=True")["fixes"]
    assert fixes[0]["env"] == {
        ALLOW_GLOBALS: ",".join(inspect_file(tmp_path / "state.pt").allow_list)
    }
    assert not any(UNRESTRICTED in fix["env"] for fix in fixes)  # it would have no effect
    assert trainmedic("fix", "--json", "--trust", "--wait", "last").json["status"] == "succeeded"


@pytest.mark.slow
def test_unknown_names_are_named_and_lifting_the_restriction_comes_last(tmp_path):
    fixes = failed_load(tmp_path, "custom.pt", env=("--env", f"PYTHONPATH={samples()}"))["fixes"]
    assert (fixes[0]["title"], fixes[0]["safety"]) == (
        "Trust lab_settings.Recipe in this run",
        "needs-trust",
    )
    assert (fixes[-1]["env"], fixes[-1]["safety"]) == ({UNRESTRICTED: "1"}, "needs-trust")


@pytest.mark.slow
def test_nothing_is_offered_when_danger_hides_behind_a_harmless_first_name(tmp_path):
    finding = failed_load(tmp_path, "dangerous_eval.pt")
    assert "multiarray._reconstruct" in finding["evidence"]["text"]
    assert [fix["title"] for fix in finding["fixes"]] == ["Do not load it"]
    assert trainmedic("fix", "--trust", "last").status == 2
    assert not marker().exists()


def resuming(folder, **env):
    command = ("true", "--resume_from_checkpoint", "checkpoint-2")
    findings = check(Settings(command, str(folder), env=env))
    return tuple(item for item in findings if item.severity != "info")


@pytest.fixture
def steps(tmp_path):
    for step in ("checkpoint-1", "checkpoint-2"):
        copy("weights.safetensors", tmp_path / step / "model.safetensors")
        copy("rng_state.pth", tmp_path / step / "rng_state.pth")
        (tmp_path / step / "trainer_state.json").write_text("{}")
    return tmp_path


def test_the_check_is_quiet_about_what_the_trainer_allows_itself(steps):
    assert resuming(steps) == ()


def test_the_check_sees_numpy_1_names_and_its_fix_settles_it(steps):
    copy("rng_numpy_1.pth", steps / "checkpoint-2/rng_state.pth")
    (finding,) = resuming(steps)
    assert (finding.kind, finding.severity) == ("unsafe-pickle", "warning")
    assert resuming(steps, **finding.fixes[0].env) == ()


def test_the_check_stops_a_dangerous_file(steps):
    copy("dangerous_zip.pt", steps / "checkpoint-2/optimizer.pt")
    (finding,) = resuming(steps)
    assert (finding.severity, [fix.safety for fix in finding.fixes]) == ("error", ["manual"])


def test_the_check_offers_the_step_before_a_cut_one(steps):
    weights = steps / "checkpoint-2/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    (finding,) = resuming(steps)
    assert (finding.kind, finding.severity) == ("checkpoint", "error")
    assert finding.fixes[0].command[-1] == str(steps / "checkpoint-1")
