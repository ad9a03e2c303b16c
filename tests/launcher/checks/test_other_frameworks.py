from dataclasses import replace

import pytest
from support.checking import EASYR1, found, ids, preset, verl, write_files

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.checks.fix_planner import plan_fix_all
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.frameworks import framework_of, frameworks
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.options.discovered import with_file_defaults
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.roles import Role

ACTOR = "worker.actor"
PRESETS = [
    (name, item)
    for name, framework in frameworks().items()
    for item in framework.presets
    if name != "demo"
]


@pytest.mark.parametrize(("framework", "name"), PRESETS)
def test_every_preset_is_its_frameworks_and_passes_the_checks(framework, name, tmp_path):
    settings = preset(framework, name, folder=str(tmp_path))
    assert framework_of(settings).id == framework
    assert ids(settings) == []
    assert set(ids(settings, "warning")) <= {"cannot-start", "missing-module"}
    memory = check_settings(settings, machine=False).memory
    assert not memory or memory.peak[1] < 80 << 30


@pytest.mark.parametrize(
    ("framework", "name", "changes", "expected"),
    [
        ("easyr1", "grpo-2-gpus", {"data.rollout_batch_size": "100"}, "uneven-mini-batch"),
        ("easyr1", "grpo-2-gpus", {"worker.rollout.n": "1"}, "one-response"),
        ("easyr1", "grpo-2-gpus", {"worker.rollout.tensor_parallel_size": "4"}, "tensor-parallel"),
        ("easyr1", "grpo-2-gpus", {f"{ACTOR}.ulysses_size": "4"}, "sequence-parallel"),
        (
            "easyr1",
            "grpo-2-gpus",
            {f"{ACTOR}.micro_batch_size_per_device_for_update": "7"},
            "uneven-micro-batch",
        ),
        (
            "easyr1",
            "grpo-2-gpus",
            {f"{ACTOR}.micro_batch_size_per_device_for_experience": "7"},
            "uneven-micro-batch",
        ),
        ("easyr1", "grpo-8-gpus", {f"{ACTOR}.global_batch_size": "1"}, "mini-batch-by-ranks"),
        (
            "easyr1",
            "grpo-2-gpus",
            {f"{ACTOR}.fsdp.enable_cpu_offload": "true"},
            "offload-accumulation",
        ),
        ("easyr1", "grpo-2-gpus", {"data.max_response_length": "8000"}, "batched-tokens"),
        ("easyr1", "dapo-8-gpus", {"data.mini_rollout_batch_size": "100"}, "prompts-by-gpus"),
        ("easyr1", "grpo-2-gpus", {"trainer.load_checkpoint_path": "/a/b"}, "resume-path"),
        ("easyr1", "grpo-2-gpus", {"algorithm.adv_estimator": "gpro"}, "bad-choice"),
        ("easyr1", "grpo-2-gpus", {"+trainer.nnodes": "1"}, "needless-plus"),
        ("easyr1", "grpo-2-gpus", {"trainer.logger": "console"}, "bad-list"),
        ("swift", "grpo-1-gpu", {"num_generations": "1"}, "one-response"),
        ("swift", "grpo-1-gpu", {"num_generations": "6"}, "generation-groups"),
        ("swift", "grpo-2-gpus", {"generation_batch_size": "20"}, "generation-batch"),
        (
            "swift",
            "grpo-2-gpus",
            {"generation_batch_size": "16", "steps_per_generation": "3"},
            "generation-steps",
        ),
        ("swift", "grpo-2-gpus", {"split_dataset_ratio": "0.1"}, "evaluation-groups"),
        ("swift", "grpo-2-gpus", {"vllm_tensor_parallel_size": "4"}, "tensor-parallel"),
        ("swift", "grpo-2-gpus", {"vllm_mode": None}, "vllm-mode"),
        ("swift", "sft-1-gpu", {"lora_rank": "many"}, "bad-number"),
        ("rllib", "ppo-cpu", {"training.minibatch_size": "4096"}, "mini-batch"),
        (
            "agent-lightning",
            "1.x-2",
            {"actor_rollout_ref.rollout.tensor_model_parallel_size": "4"},
            "tensor-parallel",
        ),
        ("demo", "tensor-parallel", {}, "tensor-parallel"),
    ],
)
def test_each_fault_is_found_and_fix_all_fixes_it(framework, name, changes, expected):
    broken = preset(framework, name, changes)
    assert expected in ids(broken)
    assert ids(plan_fix_all(broken, RuleRunner("options")).settings) == []


@pytest.mark.parametrize(
    ("framework", "name", "changes", "expected"),
    [
        ("swift", "grpo-1-gpu", {"reward_funcs": None}, "no-reward"),
        ("easyr1", None, {"trainer.ray_timeline": "t.json"}, "empty-timeline"),
        ("easyr1", None, {"trainer.experiment_name": "010"}, "misread-value"),
        ("easyr1", None, {"worker.reward.reward_function_kwargs": "{n:16}"}, "misread-value"),
        ("rllib", None, {"framework.torch_compile_worker": "true"}, "ignored-option"),
    ],
)
def test_silent_traps_are_warned_of(framework, name, changes, expected):
    assert expected in ids(preset(framework, name, changes), "warning")


def test_easyr1s_options_come_from_its_classes_and_the_config_file(tmp_path):
    write_files(tmp_path, EASYR1)

    def easyr1(*words):
        fresh = preset("easyr1", folder=str(tmp_path))
        return replace(fresh, command=(*fresh.command[:3], *words))

    schema = with_file_defaults(check_settings(easyr1("config=mine.yaml"), machine=False).config)
    batch = schema.fields[f"{ACTOR}.global_batch_size"]
    assert (schema.version, batch.default, "without one it is 256" in batch.help) == (
        "0.3.2",
        "128",
        True,
    )
    assert ids(easyr1("trainer.extra.any=1", "trainer.logger=[console]")) == []
    assert ids(easyr1(f"{ACTOR}.global_batch_size=x")) == ["bad-number"]
    assert ids(easyr1("config=old.yaml")) == ["unknown-option"]
    assert ids(easyr1("config=absent.yaml")) == ["unrunnable"]
    assert "ignored-option" in ids(easyr1(f"{ACTOR}.kl_coef=1"), "warning")
    assert "trainer.experiment_name" in found(easyr1("trainer.experiment_nam=a"))[0].title
    assert "is EasyR1" in found(verl(tmp_path))[0].explanation


def test_easyr1_goes_into_a_container_and_out_again():
    framework, plain = frameworks()["easyr1"], preset("easyr1").command
    contained = framework.with_options(plain, {"container": "verl.sif"})
    assert contained == ("apptainer", "exec", "--nv", "verl.sif", *plain)
    assert framework_of(Settings(contained)).argument(contained, "container") == "verl.sif"
    assert framework.with_options(contained, {"container": None}) == plain


def test_swifts_config_file_is_a_layer_below_its_flags(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "ENV: {NPROC_PER_NODE: 3}\nnum_generations: 5\ndataset: [a, b]\n"
    )
    fresh = preset("swift", folder=str(tmp_path))
    settings = replace(fresh, command=("swift", "rlhf", "c.yaml", "--num_generations", "4"))
    config = resolve(settings)
    assert [config.get(name) for name in (Role.GPU_COUNT, Role.SAMPLES_PER_PROMPT, "dataset")] == [
        3,
        4,
        ["a", "b"],
    ]
