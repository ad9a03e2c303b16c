import sys

import pytest

from trainmedic.launcher.checks import check
from trainmedic.launcher.fixes import applied
from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.settings import Settings

TENSOR_PARALLEL = "actor_rollout_ref.rollout.tensor_model_parallel_size"


def verl(*overrides, folder="."):
    return Settings((sys.executable, "-m", "verl.trainer.main_ppo", *overrides), str(folder))


def ids(settings, machine=False):
    return [finding.id for finding in check(settings, machine=machine)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (verl("trainer.n_gpus_per_node=1", "trainer.nnodes=2"), []),
        (verl("trainer.n_gpus_per_node=${gpus}"), []),
        (verl("--config-name=mine", "trainer.n_gpus_per_node=1"), []),
        (verl("data.train_batch_size=many"), ["bad-number"]),
        (verl("trainer.nnodes=0"), ["bad-number"]),
        (verl("data.train_batch_size=8"), ["mini-batch"]),
    ],
)
def test_only_certain_faults_are_found(settings, expected):
    assert ids(settings) == expected


@pytest.mark.parametrize("framework", ["demo", "verl"])
def test_a_fresh_form_has_no_fault(framework):
    assert ids(frameworks()[framework].new_settings()) == []


def test_a_fix_changes_one_option_and_says_what_is_left():
    settings = verl("trainer.n_gpus_per_node=1", "actor_rollout_ref.model.path=Qwen/Qwen2.5-7B")
    error, warning = check(settings, machine=False)
    assert (error.kind, warning.kind) == ("parallel-divisibility", "gpu-memory")
    (fix,) = error.fixes
    assert (fix.safety, fix.before) == ("safe", {TENSOR_PARALLEL: "2"})
    assert fix.command == (*settings.command, f"{TENSOR_PARALLEL}=1")
    assert [finding.id for finding in fix.remaining] == ["model-too-large"]
    assert ids(applied(settings, fix)) == ["model-too-large"]


def test_a_fix_of_the_batch_is_marked_as_changing_training():
    settings = verl("data.train_batch_size=8")
    (fix,) = check(settings, machine=False)[0].fixes
    assert fix.safety == "changes-training"
    assert ids(applied(settings, fix)) == []


def test_a_kept_answer_is_not_used_under_another_inherited_search_path(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "verl.py").touch()
    assert ids(verl(folder=tmp_path), machine=True) == ["missing-module"]
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    assert ids(verl(folder=tmp_path), machine=True) == []


def test_the_interpreter_is_asked_for_the_framework_without_importing_it(tmp_path):
    assert ids(verl(folder=tmp_path), machine=True) == ["missing-module"]
    (tmp_path / "verl.py").write_text("raise SystemExit('imported')")
    assert ids(verl(folder=tmp_path), machine=True) == []


def test_a_missing_folder_comes_before_other_findings():
    settings = verl("data.train_batch_size=8", folder="/no/such")
    assert ids(settings, machine=True) == ["cannot-start", "mini-batch"]
