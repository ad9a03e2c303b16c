import pytest

from trainmedic.launcher.actions.clone import cloned
from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.launcher.settings import Settings
from trainmedic.triage.reading.files import read_text

MAIN = ("python3", "-m", "verl.trainer.main_ppo")
OVERRIDES = [
    "actor_rollout_ref.model.path=/models/my model",
    "trainer.logger=['console','wandb']",
    "actor_rollout_ref.actor.use_dynamic_bsz=True",
    "+data.note=a\\b",
    "trainer.n_gpus_per_node=1",
]


def failure(entry_file):
    return (
        "Traceback (most recent call last):\n"
        f'  File "/src/{entry_file}", line 25, in main\n'
        "    run_ppo(config)\n"
        "AssertionError: rollout world_size: 1 is not divisible by infer_tp: 2\n"
    )


@pytest.mark.parametrize("module", ["verl.trainer.main_ppo", "recipe.dapo.main_dapo"])
def test_the_command_is_recovered_from_hydras_list(module):
    log = f"Error executing job with overrides: {OVERRIDES}\n"
    report = diagnose_log(read_text(log + failure(module.replace(".", "/") + ".py")))
    command = ("python3", "-m", module, *OVERRIDES)
    assert report.settings.command == command
    fixed = (*command, "actor_rollout_ref.rollout.tensor_model_parallel_size=1")
    assert report.findings[0].fixes[0].command == fixed


def test_the_fix_also_fixes_a_certain_next_failure():
    both = ("ppo_micro_batch_size=4", "ppo_micro_batch_size_per_gpu=4")
    overrides = ["trainer.n_gpus_per_node=1", *(f"actor_rollout_ref.actor.{o}" for o in both)]
    log = f"Error executing job with overrides: {overrides}\n"
    fix = diagnose_log(read_text(log + failure("verl/trainer/main_ppo.py"))).findings[0].fixes[0]
    assert fix.changes["actor_rollout_ref.actor.ppo_micro_batch_size"] is None
    assert fix.safety == "safe"
    assert "error" not in {item.severity for item in fix.remaining}


def test_no_command_is_made_up_without_the_list():
    report = diagnose_log(read_text(failure("verl/trainer/main_ppo.py")))
    assert report.findings[0].kind == "parallel-divisibility"
    assert report.settings is None
    assert report.findings[0].fixes[0].command is None


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], ["experiment_name=gsm8k-2"]),
        (
            ["experiment_name=a", "default_local_dir=/out/"],
            ["experiment_name=a-2", "default_local_dir=/out-2"],
        ),
        (
            ["experiment_name='a b'", 'default_local_dir="/out/"'],
            ["experiment_name=a b-2", "default_local_dir=/out-2"],
        ),
        (["experiment_name='a,b'"], ["experiment_name='a,b-2'"]),
        (
            ["default_local_dir=/out/${trainer.experiment_name}", "experiment_name=a"],
            ["default_local_dir=/out/${trainer.experiment_name}", "experiment_name=a-2"],
        ),
    ],
)
def test_a_copy_gets_its_own_outputs(given, expected):
    command = (*MAIN, *(f"trainer.{override}" for override in given))
    copy = cloned(Settings(command), "-2").command
    assert copy == (*MAIN, *(f"trainer.{override}" for override in expected))


def test_a_clone_differs_from_its_original():
    (override,) = cloned(Settings(MAIN)).command[len(MAIN) :]
    assert override.startswith("trainer.experiment_name=gsm8k-copy-")
