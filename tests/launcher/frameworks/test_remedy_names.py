"""Tests remedies for options that have several names, or that a command does not give yet."""

import shlex
from dataclasses import replace

import pytest
from support.logs import findings_of, traceback

from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

VERL = "python -m verl.trainer.main_ppo"
OPENRLHF = "python -m openrlhf.cli.train_ppo_ray"
MEGATRON = "torchrun pretrain_gpt.py --num-layers 24"
NO_APEX = "ModuleNotFoundError: No module named 'fused_weight_gradient_mlp_cuda'"
NO_PACKING = "AssertionError: packing_samples must be enabled when using ring attention"
ENGINES = "AssertionError: vllm_num_engines * vllm_tensor_parallel_size, got 8 and 4"
HEADS = "ValueError: num_attention_heads (14) must be a multiple of tensor_model_parallel_size (4)."
SIZE = "actor_rollout_ref.{}.tensor_model_parallel_size={}".format


def fixed_commands(command, error):
    settings = Settings(tuple(shlex.split(command)))
    known = replace(known_options(resolve(settings, "command")), own_run=True)
    fixes = diagnose([Log(read_text(error))], known)[0].fixes
    return [shlex.join(applied(settings, fix).command) for fix in fixes if fix.safety != "manual"]


@pytest.mark.parametrize(
    ("command", "error", "added"),
    [
        (MEGATRON, NO_APEX, "--no-gradient-accumulation-fusion"),
        (f"{OPENRLHF} --ds.ring_attn_size 2", NO_PACKING, "--ds.packing_samples"),
        (f"{OPENRLHF} --ring_attn_size 2", NO_PACKING, "--packing_samples"),
        (
            VERL,
            NO_APEX,
            "++actor_rollout_ref.actor.megatron.override_transformer_config"
            ".gradient_accumulation_fusion=false",
        ),
    ],
)
def test_a_fix_adds_an_option_as_the_program_spells_it(command, error, added):
    assert fixed_commands(command, error) == [f"{command} {added}"]


@pytest.mark.parametrize("command", ["python train.py model.num_layers=24", "python train.py"])
def test_no_flag_is_added_to_another_kind_of_program(command):
    assert fixed_commands(command, NO_APEX) == []


@pytest.mark.parametrize("flag", ["--vllm.num_engines", "--vllm_num_engines"])
def test_a_fix_takes_the_name_that_the_command_has(flag):
    assert fixed_commands(f"{OPENRLHF} {flag} 2", ENGINES) == [f"{OPENRLHF} {flag} 4"]


def test_one_value_goes_to_several_options_and_no_others():
    def command(size):
        sizes = SIZE("actor.megatron", size), SIZE("ref.megatron", size), SIZE("rollout", 4)
        return " ".join([VERL, *sizes])

    assert fixed_commands(command(4), HEADS) == [command(2)]


def test_advice_for_a_paste_gives_both_names_of_a_renamed_option():
    error = "ValueError: No available memory for the cache blocks."
    fix = findings_of(traceback(error, "/env/openrlhf/trainer/ray/vllm_engine.py"))[0].fixes[0]
    assert "`--vllm.gpu_memory_utilization` (`--vllm_gpu_memory_utilization` in older" in fix.detail


def test_another_frameworks_name_is_not_called_an_older_one():
    error = "ValueError: attention heads (28) must be divisible by tensor parallel size (8)."
    fix = findings_of(traceback(error, "/src/verl/workers/rollout/server.py"))[0].fixes[0]
    assert fix.detail.startswith("Lower `actor_rollout_ref.rollout.tensor_model_parallel_size`. ")
