"""Tests real frameworks, started from their forms in the real window."""

import subprocess
from dataclasses import replace

from support.clicking import (
    charts,
    choose_form,
    click,
    listed_runs,
    open_run,
    panel,
    paste_into,
    shown_findings,
    wait_for_ending,
    wait_until,
)
from support.local_ray import local_ray

from trainmedic.launcher.actions.resume import resume_launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.frameworks import framework_of

PLUGIN = """\
from swift.rewards import ORM, orms
class Short(ORM):
    def __call__(self, completions, **_): return [-len(text) for text in completions]
orms["short"] = Short
"""
WRITE_PARQUET = """\
import pandas
row = {"prompt": [{"role": "user", "content": "1+1"}], "data_source": "openai/gsm8k", "reward_model": {"ground_truth": "2"}}
pandas.DataFrame([row] * 64).to_parquet("rows.parquet")
"""


def launch(window, framework, python, folder, fields, env=None, others="", missing=()):
    form, page = choose_form(window, framework), window.new_run
    form.interpreter.setText(str(python))
    form.folder.setText(str(folder))
    paste_into(form.env, "\n".join(f"{name}={value}" for name, value in (env or {}).items()))
    for name, text in fields.items():
        form.options.lines[name].setText(str(text))
    paste_into(form.options.others, others)
    wait_until(lambda: page.checked, 180)
    assert page.checked.config.schema.is_complete
    assert [item.title for item in page.checked.findings if item.severity == "error"] == [
        f"The run needs {name}, which is not installed" for name in missing
    ]
    click(page, "Launch")
    return wait_for_ending(window, 400)


def test_rllib_learns_cartpole(window, framework_python, tmp_path):
    assert (
        launch(window, "rllib", framework_python("rllib"), tmp_path, {"save_every": 2})
        == "SUCCEEDED"
    )
    last = window.run_page.run.log.read_text().rpartition("reward/mean:")[2]
    assert float(last.split()[0]) >= 150
    assert panel(window.run_page.plots, "Reward").hint.count("episode_return_mean") == 1
    assert {"Loss", "KL", "Entropy"} <= charts(window.run_page.plots).keys()

    first, ended_at = window.run_page.run, window.run_page.snapshot.progress.step
    resumed = resume_launch(first)
    changes = {"stop.episode_return_mean": None, "stop.training_iteration": str(ended_at + 2)}
    command = framework_of(first.settings).with_options(resumed.settings.command, changes)
    second = start(replace(resumed, settings=replace(resumed.settings, command=command)))
    open_run(window, second.name)
    assert wait_for_ending(window, 400) == "SUCCEEDED"
    assert window.run_page.snapshot.metrics[
        "env_runners/episode_return_mean"
    ].steps.tolist() == list(range(1, ended_at + 3))
    listed_runs(window)[first.name].setSelected(True)
    wait_until(lambda: len(panel(window.compare.plots, "Reward").curves) == 2)


def test_swift_runs_grpo_to_its_end(window, framework_python, tiny_model, offline, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "grpo.jsonl").write_text('{"messages": [{"role": "user", "content": "1+1"}]}\n' * 8)
    fields = {
        "subcommand": "rlhf", "rlhf_type": "grpo", "model": tiny_model, "model_type": "llama", "template": "chatml",
        "dataset": "grpo.jsonl", "external_plugins": "plugin.py", "reward_funcs": "short", "num_generations": 2,
        "max_completion_length": 8, "use_cpu": "true", "torch_dtype": "float32", "max_steps": 3,
        "gradient_accumulation_steps": 1, "logging_steps": 1, "output_dir": "out",
    }  # fmt: skip
    others = "--check_model false --dataloader_num_workers 0"
    assert (
        launch(window, "swift", framework_python("swift"), tmp_path, fields, offline, others)
        == "SUCCEEDED"
    )
    assert list(tmp_path.glob("out/v0-*/checkpoint-3/adapter_model.safetensors"))
    assert len(panel(window.run_page.plots, "Reward").curves[0].ys) == 3


def test_verl_gets_as_far_as_asking_for_gpus(
    window, framework_python, tiny_model, offline, tmp_path
):
    python = framework_python("verl")
    subprocess.run([python, "-c", WRITE_PARQUET], cwd=tmp_path, check=True)
    fields = {
        "actor_rollout_ref.model.path": tiny_model,
        "data.train_files": "rows.parquet",
        "data.val_files": "rows.parquet",
    }
    others = """ray_kwargs.ray_init.num_cpus=4 +ray_kwargs.ray_init.include_dashboard=False +ray_kwargs.ray_init.resources.TPU=0
    transfer_queue.backend.SimpleStorage.num_data_storage_units=1 data.dataloader_num_workers=0"""
    env = offline | local_ray(tmp_path)
    status = launch(window, "verl", python, tmp_path, fields, env, others, ("vllm", "flash-attn"))
    assert status == "FAILED"
    (finding, *_) = wait_until(lambda: shown_findings(window.run_page))
    assert "Total available GPUs 0 is less than total desired GPUs 1" in finding.evidence.text
