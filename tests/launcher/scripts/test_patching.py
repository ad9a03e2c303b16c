import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import preset
from support.command_line import trainmedic
from support.importing import import_text
from support.shell_runs import ended

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.host.presets import save_preset, saved_presets
from trainmedic.launcher.scripts.export import as_script
from trainmedic.launcher.scripts.patcher import Patcher
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.errors import UserError
from trainmedic.triage.core.findings import Fix

VERL = """\
TP=${TP:-2}
N=8
MORE=(
    t.old=1  # why
    t.kept=2
)
python3 -m verl.trainer.main_ppo \\
    t.tp=$TP \\
    t.n=${N} t.m=$N \\
    t.plain=4 \\
    "${MORE[@]}" "$@"
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "changes", "env", "old", "new"),
    [
        (VERL, {"t.tp": "1"}, {}, "${TP:-2}", "${TP:-1}"),
        (VERL, {"t.n": "4"}, {}, "t.n=${N}", "t.n=4"),
        (VERL, {"t.plain": "'a b'"}, {}, "t.plain=4", "t.plain=''\"'\"'a b'\"'\"''"),
        (VERL, {"t.plain": None}, {}, "    t.plain=4 \\\n", ""),
        (VERL, {"t.kept": "3"}, {}, "t.kept=2", "t.kept=3"),
        (VERL, {"t.new": "5"}, {}, '"${MORE[@]}"', '"${MORE[@]}" \\\n    t.new=5'),
        (VERL, {}, {"A": "b"}, "python3", "export A=b\npython3"),
        (
            "X=1 swift sft --dataset a b --lora_rank 3",
            {"dataset": "c", "lora_rank": None},
            {"X": "2"},
            "X=1 swift sft --dataset a b --lora_rank 3",
            "X=2 swift sft --dataset c",
        ),
    ],
)
def test_git_applies_the_patch_and_it_changes_nothing_else(
    tmp_path, ending, text, changes, env, old, new
):
    script = tmp_path / "run.sh"
    script.write_bytes(text.replace("\n", ending).encode())
    patch = Patcher(script, str(tmp_path)).with_patch(Fix("", "", "safe", changes, env)).patch
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=tmp_path, check=True
    )
    assert script.read_bytes().decode() == text.replace(old, new).replace("\n", ending)


@pytest.mark.parametrize("framework", [name for name in frameworks() if name != "command"])
def test_an_exported_script_imports_as_the_same_settings(framework):
    settings = preset(
        framework, changes={"note.text": "it's $5 *"}, env={"A": "b c"}, pre_command=""
    )
    again = import_text(as_script(replace(settings, interpreter=None)), "/").settings
    assert (again.command, again.env, again.folder) == (
        settings.command,
        settings.env,
        settings.folder,
    )


def test_an_export_takes_its_secrets_from_the_environment(tmp_path):
    secret = "hf_" + "a1B2" * 9
    script = as_script(Settings(("printenv", "HF_TOKEN"), str(tmp_path), env={"HF_TOKEN": secret}))
    assert secret not in script
    assert subprocess.check_output(["env", "HF_TOKEN=mine", "bash", "-c", script]) == b"mine\n"


def test_a_saved_preset_comes_back_whole_and_a_damaged_one_spoils_only_itself(home):
    settings = preset("swift", "grpo-2-gpus", gpus=(1, 0), pre_command="module load x")
    save_preset("mine", settings)
    (home / "presets/broken.json").write_text("{")
    assert saved_presets().presets == {"mine": replace(settings, trusted="none")}
    assert len(saved_presets().problems) == 1
    for name in ("mine", "../up"):
        with pytest.raises(UserError):
            save_preset(name, settings)


def test_the_set_up_runs_first_and_its_background_jobs_end_with_the_run(tmp_path):
    pre_command = "export A=$((1 + 1))\nsleep 600 &\necho $! > pid"
    run = ended(
        start(
            Launch(
                Settings(("sh", "-c", "echo $A; exit 3"), str(tmp_path), pre_command=pre_command)
            )
        )
    )
    assert (run.log.read_text(), run.exit_code, run.settings.pre_command) == ("2\n", 3, pre_command)
    assert (
        subprocess.run(
            [
                "timeout",
                "20",
                "tail",
                "-s0.05",
                "-f",
                "/dev/null",
                f"--pid={(tmp_path / 'pid').read_text().strip()}",
            ],
            check=False,
        ).returncode
        == 0
    )


def test_a_failed_script_that_ran_as_it_is_gets_its_fix_as_a_patch(tmp_path):
    python = tmp_path / "python3"
    python.write_text(
        "#!/bin/sh\necho 'AssertionError: rollout world_size: 1 is not divisible by infer_tp: 2'; exit 1"
    )
    python.chmod(0o755)
    (tmp_path / "go.sh").write_text(
        "./python3 -m verl.trainer.main_ppo trainer.n_gpus_per_node=1\n"
    )
    run = ended(start(Launch(Settings(("bash", "go.sh"), str(tmp_path)))))
    fix = diagnose_run(run)[0].fixes[0]
    assert (fix.safety, "rollout.tensor_model_parallel_size=1" in fix.patch) == ("safe", True)


@pytest.mark.slow
def test_the_command_line_checks_runs_and_refuses_scripts(tmp_path):
    def call(text, *words):
        (tmp_path / "s.sh").write_text(text)
        return trainmedic(*words, "--json", "--script", "s.sh", cwd=tmp_path)

    report = call(
        "A=1 python3 -m verl.trainer.main_ppo trainer.n_gpus_per_node=1", "check", "--settings-only"
    ).json
    assert (report["env"], "tensor_model_parallel_size=1" in report["fix_all"]["patch"]) == (
        {"A": "1"},
        True,
    )
    ran = call("touch skipped\nA=hello printenv A", "run", "--wait")
    assert "touch skipped" in ran.err
    assert (tmp_path / "skipped").exists() is False
    assert Path(ran.json["log"]).read_text() == "hello\n"
    assert "$(date)" in call("printenv $(date)", "run").json["error"]
    assert "source x" in call("source x\nprintenv", "run").json["error"]
