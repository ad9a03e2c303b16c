"""Tests the checks of implied packages, of versions, of node counts and of whose checkpoint it is."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest
from support.checking import MODEL, check, verl, write_files
from support.situations import BUSY_GPU

from trainmedic.launcher.checks import runner
from trainmedic.launcher.checks.gpu_rules import gpus_wanted
from trainmedic.launcher.checks.node_rules import RULES
from trainmedic.launcher.checks.other_model import other_model_findings
from trainmedic.launcher.checks.package_rules import package_findings
from trainmedic.launcher.checks.version_rules import version_findings
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.host.gpus import GpuSnapshot
from trainmedic.launcher.host.probes import Packages
from trainmedic.launcher.outputs.checkpoints import resume_source
from trainmedic.launcher.settings import Settings

# The forms that the conditions have in TinyZero, in code-r1 and in verl since 0.5.
LISTED = """
    if package_version == '0.5.4': pass
    elif package_version == '0.6.3': pass
    else: raise ValueError('unsupported')
    """
OPENED = """
    if package_version == '0.6.3': pass
    elif vs.parse(package_version) >= vs.parse('0.6.6.post2'): pass
    else: raise ValueError('unsupported')
    """
LATER = """
    if package_version is None or is_npu_available: pass
    elif vs.parse(package_version) >= vs.parse('0.7.0'): pass
    elif not is_sglang_available(): raise ValueError('unsupported')
    """
UNKNOWN = "if not supported(package_version): raise ValueError('0.6.3 only')"


@pytest.fixture(scope="module")
def fork(checkouts, tmp_path_factory):
    folder = shutil.copytree(checkouts["0.4"], tmp_path_factory.mktemp("fork") / "fork")
    shutil.rmtree(folder / "vllm")
    write_files(folder, {"README.md": "pip install -e .\npip install vllm==0.7.3\n"})
    return folder


@pytest.mark.parametrize(
    ("gate", "stated", "version", "expected"),
    [
        (LISTED, "<=0.6.3", "0.11.0", [("version-refused", "vllm==0.6.3")]),
        (LISTED, "<=0.6.3", "0.6.1", [("version-refused", "vllm==0.6.3")]),
        (LISTED, "<=0.6.3", "0.5.4", []),
        (OPENED, "<=0.6.3", "0.7.3", []),
        (OPENED, "<=0.6.3", "0.6.3", []),
        (OPENED, "<=0.6.3", "0.11.0", [("version-pins", "vllm==0.7.3")]),
        (LATER, ">=0.8.5,<=0.12.0", "0.6.3", [("version-refused", "vllm>=0.8.5,<=0.12.0")]),
        (LATER, ">=0.8.5,<=0.12.0", "0.13.0", [("version-pins", "vllm>=0.8.5,<=0.12.0")]),
        (UNKNOWN, "<=0.6.3", "0.11.0", [("version-pins", "vllm<=0.6.3")]),
    ],
)
def test_advice_follows_what_the_checkout_accepts(fork, gate, stated, version, expected):
    setup = f"VLLM_REQUIRES = ['vllm{stated}']\nSGLANG_REQUIRES = ['torch==1.0']"
    write_files(fork, {"verl/third_party/vllm/__init__.py": gate, "setup.py": setup})
    installed = Packages({"vllm": version, "torch": "2.6"}, {}, {}, frozenset())
    findings = list(version_findings(resolve(verl(fork)), installed, ()))
    assert [(item.id, item.fixes[0].detail.split('"')[1]) for item in findings] == expected
    assert all((item.severity == "error") == (item.id == "version-refused") for item in findings)


def test_options_imply_packages(fork):
    def needed(settings):
        findings = (item for item in check(settings) if item.id == "needs-package")
        return {item.values["package"]: item for item in findings if item.severity == "error"}

    settings = verl(fork, "trainer.logger=[console,wandb]")
    found = needed(settings)
    assert list(found) == ["vllm", "wandb"]
    without, install = found["wandb"].fixes
    assert (without.changes, install.packages) == ({"trainer.logger": "[console]"}, ("wandb",))
    assert list(needed(replace(settings, packages=install.packages))) == ["vllm"]
    assert needed(verl(fork, pre_command="conda activate rl")) == {}


def test_flash_attention_is_needed_where_the_checkout_asks_for_it(checkout, tmp_path):
    def needed(more):
        config = resolve(verl(folder, more))
        return [item.values["package"] for item in package_findings(config, ())]

    folder = shutil.copytree(checkout, tmp_path / "checkout")
    assert needed("") == []
    write_files(folder, {"verl/workers/fsdp_workers.py": "attention = 'flash_attention_2'"})
    assert needed("") == ["flash-attn"]
    assert needed("+@model.override_config.attn_implementation=sdpa") == []
    assert needed("model_engine=megatron") == ["megatron-core"]


@pytest.fixture
def eight_gpus(monkeypatch):
    states = [replace(BUSY_GPU, gpu=replace(BUSY_GPU.gpu, index=at)) for at in range(8)]
    monkeypatch.setattr(runner, "recent_snapshot", lambda: GpuSnapshot(states))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_all_of_rays_nodes_count_against_this_machine(checkout, eight_gpus):
    def errors(settings):
        findings = (item for item in check(settings) if item.kind == "resources")
        return [item for item in findings if item.severity == "error"]

    sizes = "data.train_batch_size=512 @actor.ppo_mini_batch_size=128 trainer.n_gpus_per_node=8"
    settings = verl(checkout, f"{sizes} trainer.nnodes=16")
    (error,) = errors(settings)
    assert error.title == "The run wants 128 GPUs on 16 nodes, and sees 8"
    assert gpus_wanted(resolve(settings)) == 128
    assert errors(applied(settings, error.fixes[0])) == []
    assert errors(verl(checkout, "trainer.nnodes=2 trainer.n_gpus_per_node=4")) == []
    assert errors(verl(checkout, f"{sizes} trainer.nnodes=16", env={"RAY_ADDRESS": "auto"})) == []


@pytest.mark.parametrize(
    ("text", "env", "expected"),
    [
        ("torchrun --nnodes 2 t.py", {}, ["error"]),
        ("torchrun --nnodes=2:4 --rdzv-endpoint=localhost:29400 t.py", {}, ["error"]),
        ("accelerate launch --num_machines 2 t.py", {}, ["error"]),
        ("deepspeed --num_nodes 2 t.py", {}, ["error"]),
        ("trl sft --nnodes 2", {}, ["error"]),
        ("swift sft", {"NNODES": "2"}, ["error"]),
        ("lmf train", {"NNODES": "2"}, ["error"]),
        ("python3 lit.py --num_nodes 2", {}, ["error"]),
        ("torchrun --nnodes 2 --node_rank 0 t.py", {}, ["warning"]),
        ("torchrun --nnodes 1:4 t.py", {}, []),
        ("torchrun --nnodes 2 --master_addr 192.0.2.1 t.py", {}, []),
        ("torchrun --nnodes 2 --rdzv_endpoint head:29400 t.py", {}, []),
        ("deepspeed --num_nodes 2 --hostfile hosts t.py", {}, []),
        ("swift sft", {"NNODES": "2", "MASTER_ADDR": "head"}, []),
        ("python3 t.py --num_nodes 2", {}, []),
    ],
)
def test_several_nodes_need_an_address(tmp_path, text, env, expected):
    source = (
        "import lightning\np.add_argument('--num_nodes', type=int)\nTrainer(num_nodes=a.num_nodes)"
    )
    write_files(tmp_path, {"lit.py": source})
    settings = Settings(tuple(shlex.split(text)), str(tmp_path), env=env)
    depth = "installed" if "lit.py" in text else "command"
    findings = list(RULES.findings(resolve(settings, depth)))
    assert [item.severity for item in findings] == expected
    for item in findings:
        assert list(RULES.findings(resolve(applied(settings, item.fixes[0]), depth))) == []


@pytest.mark.parametrize(
    ("file", "content", "is_other"),
    [
        ("config.json", MODEL | {"num_hidden_layers": 28}, True),
        ("config.json", MODEL | {"model_type": "llama"}, True),
        ("config.json", MODEL | {"model_type": "qwen2", "vocab_size": 151940}, False),
        ("actor/huggingface/config.json", MODEL | {"hidden_size": 1792}, True),
        ("adapter_config.json", {"base_model_name_or_path": "larger"}, True),
        ("adapter_config.json", {"base_model_name_or_path": "model"}, False),
    ],
)
def test_another_models_checkpoint_is_an_error(tmp_path, file, content, is_other):
    files = {
        "model/config.json": MODEL | {"model_type": "qwen2"},
        "larger/config.json": MODEL | {"hidden_size": 1792},
        f"step/{file}": content,
    }
    write_files(tmp_path, {name: json.dumps(value) for name, value in files.items()})
    text = "trl sft --model_name_or_path model --resume_from_checkpoint step"
    config = resolve(Settings(tuple(text.split()), str(tmp_path)), "command")
    findings = other_model_findings(config, resume_source(config))
    assert [(item.kind, item.severity) for item in findings] == [("checkpoint", "error")] * is_other
