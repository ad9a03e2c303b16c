"""Holds which commands of verl and EasyR1 can be dry-run, and what the others are told."""

import pytest
from support.checking import words

from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.options.runtime_env import for_a_dry_run
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.errors import UserError

VERL = "python3 -m verl.trainer.main_ppo data.train_batch_size=8"


def plan(command, folder):
    config = resolve(for_a_dry_run(Settings(words(command), str(folder))))
    return framework_of(config.settings).dry_run_plan(config)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        (VERL, "verl.trainer.main_ppo"),
        ("python -u -m recipe.dapo.main_dapo data.train_batch_size=8", "recipe.dapo.main_dapo"),
        ("python3 -m verl.trainer.main data.train_batch_size=8", "verl.trainer.main"),
        (
            f"ray job submit --address=http://localhost:8265 --no-wait -- {VERL}",
            "verl.trainer.main_ppo",
        ),
    ],
)
def test_the_entry_point_is_run_with_its_own_arguments(command, program, tmp_path):
    assert plan(command, tmp_path)[:3] == ("verl", program, ("data.train_batch_size=8",))


def test_a_local_ray_job_keeps_its_variables(tmp_path):
    (tmp_path / "env.yaml").write_text("working_dir: ./\nenv_vars:\n  JUDGE: strict\n")
    command = f"ray job submit --runtime-env={tmp_path}/env.yaml --working-dir {tmp_path} -- {VERL}"
    local = for_a_dry_run(Settings(words(command), "/"))
    assert (local.command, local.folder) == (words(VERL), str(tmp_path))
    assert local.env == {"JUDGE": "strict"}


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"uv run {VERL}", "cannot look inside `uv`"),
        ("apptainer exec a.sif python3 -m verl.trainer.main", "cannot look inside `apptainer`"),
        (f"ray job submit --address http://head.invalid:8265 -- {VERL}", "goes to a cluster"),
        (f"ray job submit --working-dir s3://a/b.zip -- {VERL}", "not a folder here"),
        (f"""ray job submit --runtime-env-json '{{"pip": ["a"]}}' -- {VERL}""", "job's `pip`"),
        (f"ray job submit --runtime-env missing.yaml -- {VERL}", "cannot be read"),
        ("python3 -m agentlightning.verl data.train_batch_size=8", "agent-lightning gets"),
        ("python3 train_calc_agent.py --n-runners 2", "agent-lightning gets"),
    ],
)
def test_a_command_that_cannot_be_dry_run_says_why(command, reason, tmp_path):
    with pytest.raises(UserError, match=reason):
        plan(command, tmp_path)
