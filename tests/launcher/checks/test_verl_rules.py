import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.checking import check, found, ids, verl, words, write_verl

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.checks.fix_planner import plan_fix_all
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.settings import Settings
from trainmedic.triage.reading.files import read_text

TP = "actor_rollout_ref.rollout.tensor_model_parallel_size"
PPO = "algorithm.adv_estimator=gae critic.model.path=org/tiny "


@pytest.mark.parametrize(
    ("api_version", "more", "expected"),
    [
        ("0.9", "trainer.n_gpus_per_node=1", "tensor-parallel"),
        ("0.9", "data.train_batch_size=16", "mini-batch"),
        ("0.9", "data.train_batch_size=33 @rollout.n=2", "batch-by-gpus"),
        ("0.9", "@actor.ppo_micro_batch_size_per_gpu=null", "micro-batch-choice"),
        ("0.9", "@actor.ppo_micro_batch_size=16", "micro-batch-choice"),
        ("0.9", "@actor.use_kl_loss=true", "micro-batch-choice"),
        ("0.9", PPO + "critic.ppo_micro_batch_size=8", "micro-batch-choice"),
        ("0.9", "@actor.use_kl_loss=true @ref.log_prob_micro_batch_size=8", "overall-micro-batch"),
        ("0.9", "@actor.ppo_micro_batch_size_per_gpu=5", "uneven-micro-batch"),
        ("0.9", "@rollout.log_prob_micro_batch_size_per_gpu=5", "uneven-micro-batch"),
        ("0.9", "@actor.ppo_mini_batch_size=1 @rollout.n=2", "mini-batch-by-ranks"),
        ("0.9", "@rollout.log_prob_use_dynamic_bsz=true", "dynamic-mismatch"),
        ("0.9", "@actor.ulysses_sequence_parallel_size=3", "sequence-parallel"),
        (
            "0.9",
            "@actor.ulysses_sequence_parallel_size=2 @model.use_remove_padding=false",
            "remove-padding",
        ),
        ("0.9", "@actor.fsdp_config.fsdp_size=3", "fsdp-size"),
        ("0.9", "@rollout.name=???", "no-engine"),
        ("0.9", "@rollout.name=vlm", "bad-engine"),
        ("0.9", "@rollout.mode=sync", "sync-rollout"),
        ("0.9", "@rollout.pipeline_model_parallel_size=2", "rollout-pipeline"),
        ("0.9", "@rollout.expert_parallel_size=4", "expert-parallel"),
        ("0.9", "@rollout.data_parallel_size=3", "engine-replicas"),
        (
            "0.9",
            "@rollout.val_kwargs.do_sample=true @rollout.temperature=0",
            "validation-temperature",
        ),
        ("0.9", "@model.lora_rank=1024", "lora-rank"),
        ("0.9", "@actor.optim.lr_scheduler_type=cosin", "bad-schedule"),
        ("0.9", "@actor.loss_agg_mode=token_mean", "bad-choice"),
        ("0.9", "algorithm.adv_estimator=gpro", "bad-estimator"),
        (
            "0.9",
            "algorithm.adv_estimator=gae critic.ppo_micro_batch_size_per_gpu=4",
            "critic-model",
        ),
        ("0.9", "@actor.strategy=megatron", "megatron-strategy"),
        (
            "0.9",
            "model_engine=megatron @actor.megatron.tensor_model_parallel_size=3",
            "megatron-sizes",
        ),
        ("0.9", "model_engine=megatorn", "unknown-group"),
        ("0.9", "trainer.logger=[console,wnadb]", "bad-logger"),
        ("0.9", "trainer.resume_mode=resume_path trainer.resume_from_path=/a/b", "resume-path"),
        ("0.9", "trainer.nnodes=0", "bad-number"),
        ("0.9", "data.train_batch_size=6.4e1", "bad-number"),
        ("0.9", "@rollout.gpu_memory_utilization=7", "bad-number"),
        ("0.9", "trainer.save_frq=3", "unknown-option"),
        ("0.9", "+@actor.made_up=3", "unknown-option"),
        ("0.9", "~trainer.absent", "unknown-option"),
        ("0.9", "+trainer.nnodes=1", "needless-plus"),
        ("0.9", "@actor.hidden_knob=1", "needs-plus"),
        ("0.9", "@model.override_config.dropout=0", "needs-plus"),
        ("0.9", "trainer.experiment_name=a,b", "bad-override"),
        ("0.9", "data.train_files=~/x.parquet", "bad-override"),
        ("0.9", "data.train_files=[~/a,~/b]", "bad-override"),
        ("0.9", """'+@model.override_config={"a":1}'""", "bad-override"),
        ("0.8", "@actor.ppo_mini_batch_size=24", "uneven-mini-batch"),
        (
            "0.6",
            "data.train_batch_size=33 @rollout.n=4 @actor.ppo_mini_batch_size=16",
            "batch-by-agents",
        ),
        ("0.6", "data.max_response_length=8000 @rollout.mode=sync", "batched-tokens"),
        ("0.6", "@actor.use_dynamic_bsz=true @actor.ppo_max_token_len_per_gpu=900", "token-budget"),
        ("0.4", "", "eager-mode"),
        ("0.4", "@rollout.enforce_eager=true data.train_batch_size=66", "prompts-by-gpus"),
    ],
)
def test_each_fault_is_an_error_whose_first_fix_fixes_it(checkouts, api_version, more, expected):
    broken = verl(checkouts[api_version], more)
    error = next(item for item in found(broken) if item.id == expected)
    fix = error.fixes[0]
    assert fix.command == applied(broken, fix).command
    assert expected not in ids(applied(broken, fix))
    runner = RuleRunner("options")
    assert ids(plan_fix_all(broken, runner).settings) == []


@pytest.mark.parametrize(
    "more",
    [
        "",
        "@actor.use_dynamic_bsz=true @actor.ppo_micro_batch_size_per_gpu=null data.train_batch_size=8",
        "++trainer.nnodes=1 +trainer.read_in_code=1 +@actor.hidden_knob=2 hydra.run.dir=.",
        "+trainer.resume_from_path=null +trainer.logger=[file] ~critic.model",
        "+@model.override_config.dropout=0.1 @model.override_config.dropout=0",
        "trainer.n_gpus_per_node=${oc.env:NO_SUCH_COUNT,4}",
        "trainer.n_gpus_per_node=${made.up}",
        "model_engine=megatron @actor.megatron.tensor_model_parallel_size=2",
        "--multirun trainer.nnodes=1,2",
    ],
)
def test_what_verl_accepts_has_no_error(checkout, more):
    assert ids(verl(checkout, more)) == []


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("+trainer.sav_freq=3", "ignored-option"),
        ("custom_reward_function.path=r.py", "ignored-option"),
        ("trainer.resume_from_path=/a/global_step_3", "ignored-option"),
        ("@actor.use_kl_loss=no @ref.log_prob_micro_batch_size_per_gpu=4", "bad-switch"),
        ("@actor.ppo_epochs=two", "bad-number"),
        ("@actor.ppo_mini_batch_size=24", "uneven-mini-batch"),
        ("@rollout.n=1", "one-response"),
        ("trainer.save_freq=-1", "never-saves"),
        ("trainer.logger=[wandb]", "no-metrics"),
    ],
)
def test_what_may_not_fail_is_a_warning_with_a_fix(checkout, more, expected):
    doubtful = verl(checkout, more)
    (warning,) = check(doubtful, machine=False)
    assert (warning.id, warning.severity) == (expected, "warning")
    assert expected not in ids(applied(doubtful, warning.fixes[0]), "warning")


@pytest.mark.parametrize(
    ("wrong", "changes", "safety"),
    [
        ("trainer.save_frq=3", {"trainer.save_frq": None}, "changes-training"),
        ("trainer.n_nodes=1", {"trainer.n_nodes": None, "trainer.nnodes": "1"}, "changes-training"),
        (
            "rollout.mode=async",
            {"rollout.mode": None, words("@rollout.mode")[0]: "async"},
            "changes-training",
        ),
        (
            "@actor.fsdp_config.grad_offload=true",
            {words("@actor.fsdp_config.grad_offload")[0]: None},
            "safe",
        ),
        (
            "@rollout.tensor_parallel_size=1",
            {words("@rollout.tensor_parallel_size")[0]: None, TP: "1"},
            "safe",
        ),
    ],
)
def test_the_right_name_is_suggested_and_never_a_plus(checkout, wrong, changes, safety):
    (error,) = found(verl(checkout, wrong))
    assert (error.fixes[0].changes, error.fixes[0].safety) == (changes, safety)


def test_options_are_discovered_with_help_and_without_importing_verl(checkout):
    schema = check_settings(verl(checkout), machine=False).config.schema
    epochs = schema.fields["actor_rollout_ref.actor.ppo_epochs"]
    assert (schema.version, epochs.default, epochs.help) == (
        "0.9.1",
        "1",
        "Passes over each batch.",
    )
    assert schema.fields["actor_rollout_ref.actor.hidden_knob"].type == "int"


def test_an_edited_config_file_is_read_again(tmp_path):
    write_verl(tmp_path)
    assert ids(verl(tmp_path, "novel=1")) == ["unknown-option"]
    with (tmp_path / "verl/trainer/config/ppo_trainer.yaml").open("a") as config:
        config.write("novel: 0\n")
    assert ids(verl(tmp_path, "novel=1")) == []


def test_options_from_other_packages_are_not_called_unknown(checkout):
    more = "hydra.searchpath=[pkg://plugin.config] plugin.depth=2"
    assert ids(verl(checkout, more)) == []
    assert "unchecked-options" in [item.id for item in check(verl(checkout, more), machine=False)]


def test_an_unknown_config_name_is_an_error(checkout):
    assert ids(verl(checkout, "--config-name=absent")) == ["unrunnable"]


def test_without_verl_a_rule_of_some_versions_is_a_warning_that_names_them(tmp_path):
    assert ids(verl(tmp_path, "trainer.n_gpus_per_node=1")) == ["tensor-parallel"]
    missing, warning = found(verl(tmp_path, "data.train_batch_size=16"), "warning")
    assert (missing.id, warning.id) == ("missing-module", "mini-batch")
    assert warning.explanation.endswith("This applies to verl 0.3 and newer.")


def test_fix_all_prefers_safe_changes_respects_locks_and_needs_ticks(checkout):
    broken, runner = (
        verl(checkout, "trainer.n_gpus_per_node=1 data.train_batch_size=16"),
        RuleRunner("options"),
    )
    safe, risky = plan_fix_all(broken, runner).steps
    assert (safe.safety, safe.changes) == ("safe", {TP: "1"})
    assert risky.changes == {"actor_rollout_ref.actor.ppo_mini_batch_size": "16"}

    assert plan_fix_all(broken, runner, locked=risky.changes).steps[1].changes == {
        "data.train_batch_size": "32"
    }
    unticked = plan_fix_all(broken, runner, ticked=[])
    assert (unticked.steps, ids(unticked.settings)) == ((safe,), ["mini-batch"])


def test_one_change_that_fixes_two_faults_beats_two_changes(checkout):
    broken = verl(checkout, f"trainer.n_gpus_per_node=3 {TP}=1")
    assert ids(broken) == ["batch-by-gpus", "mini-batch-by-ranks"]
    assert len(plan_fix_all(broken, RuleRunner("options")).steps) == 1


@settings(max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=7, max_size=7))
def test_fix_all_fixes_any_arithmetic(checkouts, numbers):
    names = """trainer.n_gpus_per_node data.train_batch_size @actor.ppo_mini_batch_size @rollout.n
    @actor.ppo_micro_batch_size_per_gpu @actor.ulysses_sequence_parallel_size""".split()  # noqa: SIM905
    more = " ".join(f"{name}={number}" for name, number in zip([*names, TP], numbers, strict=True))
    assert ids(plan_fix_all(verl(checkouts["0.9"], more), RuleRunner("options")).settings) == []


def crash_of(more):
    overrides = list(verl(".", more).command[3:])
    log = f"Error executing job with overrides: {overrides}\nAssertionError: rollout world_size: 1 is not divisible by infer_tp: 2\n"
    return diagnose_log(read_text(log)).findings[0].fixes[0]


def test_a_fix_after_a_crash_also_fixes_the_next_certain_failure():
    fix = crash_of("trainer.n_gpus_per_node=1 @actor.use_kl_loss=True")
    assert fix.changes == {TP: "1", "actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu": "4"}
    assert (fix.safety, fix.remaining) == ("safe", ())


def test_the_walls_behind_one_gpu_are_told_with_their_versions():
    fix = crash_of(
        "trainer.n_gpus_per_node=1 data.train_batch_size=4 @model.path=/m/Qwen2.5-7B-Instruct "
        "@rollout.log_prob_micro_batch_size_per_gpu=null @rollout.log_prob_micro_batch_size=256"
    )
    left = {item.id: f"{item.title} {item.explanation}" for item in fix.remaining}
    assert fix.changes == {TP: "1"}
    assert "verl 0.2 and forks" in left["one-gpu-load-format"]
    assert "122 GB" in left["model-too-large"]
    assert "verl 0.3 and newer" in left["mini-batch"]
    assert "verl 0.9 and newer" in left["overall-micro-batch"]


def test_a_kept_answer_is_not_used_under_another_inherited_search_path(
    tmp_path, monkeypatch, checkout
):
    assert "missing-module" in ids(verl(tmp_path), "warning")
    monkeypatch.setenv("PYTHONPATH", str(checkout))
    assert ids(verl(tmp_path), "warning") == []


def test_a_missing_folder_comes_before_other_findings():
    assert ids(verl("/no/such", "trainer.n_gpus_per_node=1"), machine=True)[:2] == [
        "cannot-start",
        "tensor-parallel",
    ]


def test_untrusted_settings_start_no_interpreter_of_theirs_and_no_set_up(tmp_path, checkout):
    python, marker = tmp_path / "python", tmp_path / "ran"
    python.write_text(f"#!/bin/sh\ntouch {marker}\n")
    python.chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text(f"open({str(marker)!r}, 'w')")
    theirs = verl(checkout, "trainer.save_frq=1", env={"PYTHONPATH": str(tmp_path)}, trusted="none")
    for program in (str(python), "python3", sys.executable):
        assert "unknown-option" in ids(
            replace(theirs, command=(program, *theirs.command[1:])), machine=True
        )
    check(Settings(("python3", "x.py"), str(tmp_path), pre_command=f"touch {marker}"))
    assert not marker.exists()


def test_the_asynchronous_engine_may_batch_less_than_a_sequence(checkouts):
    assert ids(verl(checkouts["0.6"], "data.max_response_length=8000")) == []
