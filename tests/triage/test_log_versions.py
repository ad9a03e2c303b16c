"""Tests what a log shows of its versions and its machine. The lines are as programs print them."""

import pytest

from trainmedic.triage.core.version_ranges import direction_into, is_within, joined
from trainmedic.triage.parsing.hardware import gpus_in_text, shows_wsl
from trainmedic.triage.parsing.versions import versions_in_text

NIX = "/nix/store/" + "a1" * 16


def frame(path):
    return f'  File "{path}", line 3, in step'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NCCL INFO NCCL version 2.26.2+cuda12.8", {"nccl": "2.26.2", "cuda": "12.8"}),
        ("Initializing an LLM engine (v0.4.1) with config: model='m'", {"vllm": "0.4.1"}),
        ("wandb: Tracking run with wandb version 0.18.3", {"wandb": "0.18.3"}),
        (
            "==((====))==  Unsloth 2025.3.19: Fast Qwen2 patching. Transformers: 4.50.3. vLLM: "
            "0.8.2.\nO^O/ \\_/ \\    Torch: 2.6.0+cu124. CUDA: 7.5. CUDA Toolkit: 12.4. Triton: 3.2.0",
            {
                "unsloth": "2025.3.19",
                "transformers": "4.50.3",
                "vllm": "0.8.2",
                "torch": "2.6.0+cu124",
                "triton": "3.2.0",
            },
        ),
        (
            "PyTorch version: 2.3.0+cu121\nPython version: 3.10.14 (main, May  6 2024)\n"
            "Nvidia driver version: 560.28.03\n[pip3] nvidia-nccl-cu12==2.27.5\n"
            "vLLM Version                 : 0.24.0",
            {
                "torch": "2.3.0+cu121",
                "python": "3.10.14",
                "driver": "560.28.03",
                "nvidia-nccl-cu12": "2.27.5",
                "vllm": "0.24.0",
            },
        ),
        (
            "- `transformers` version: 4.52.4\n- Huggingface_hub version: 0.32.4\n"
            "- PyTorch version (GPU?): 2.7.1+cu128 (True)\n- DeepSpeed version: not installed",
            {"transformers": "4.52.4", "huggingface-hub": "0.32.4", "torch": "2.7.1+cu128"},
        ),
        ("sglang: 0.4.6.post5\nsgl_kernel: 0.1.4", {"sglang": "0.4.6.post5"}),
        (
            "flash-attn                         2.6.1\n + ray==2.51.1",
            {"flash-attn": "2.6.1", "ray": "2.51.1"},
        ),
        ("Successfully installed lab-1.0 peft-0.15.2", {"peft": "0.15.2"}),
        (
            frame(
                "/usr/lib/python3.10/dist-packages/flash_attn-2.7.4.post1-py3.10-linux-x86_64.egg/a.py"
            ),
            {"flash-attn": "2.7.4.post1", "python": "3.10"},
        ),
        (
            frame("/u/uv/python/cpython-3.10.19-linux-x86_64-gnu/lib/python3.10/copy.py"),
            {"python": "3.10.19"},
        ),
        (frame(f"{NIX}-python3.11-torch-2.3.0/lib/torch/a.py"), {"torch": "2.3.0"}),
        (frame("/conda/pkgs/pytorch-2.1.0-py3.10_cuda11.8_0/torch/a.py"), {"torch": "2.1.0"}),
        ("No such file: /e/site-packages/trl-0.9.6.dist-info/RECORD", {"trl": "0.9.6"}),
        (frame("/src/verl/third_party/vllm/vllm_v_0_6_3/llm.py"), {"vllm": "0.6.3"}),
        (
            'Model config Qwen2Config {\n  "transformers_version": "4.51.3",',
            {"transformers": "4.51.3"},
        ),
        ('{\n  "transformers_version": "4.40.1",', {}),
        ("torch>=2.4\nSaved to /models/trl-0.5/final", {}),
    ],
)
def test_a_log_shows_its_versions(text, expected):
    assert versions_in_text(text) == expected


def test_a_banner_counts_before_a_list():
    text = "vllm==0.6.3\nInitializing a V1 LLM engine (v0.8.5) with config"
    assert versions_in_text(text) == {"vllm": "0.8.5"}


def test_a_log_shows_its_gpus():
    text = "GPU 0: NVIDIA H20\nGPU 1: NVIDIA GeForce RTX 5090 D\nTesla T4. NVIDIA-SMI 561.17"
    assert gpus_in_text(text) == ("NVIDIA H20", "NVIDIA GeForce RTX 5090 D", "Tesla T4")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Platform: Linux-5.15.167.4-microsoft-standard-WSL2-x86_64", True),
        ("Python platform: Linux-5.15.0-122-generic-x86_64-with-glibc2.35", False),
        ("Max memory: 22.395 GB. Platform: Linux.", None),
    ],
)
def test_a_log_may_show_whether_it_is_from_wsl(text, expected):
    assert shows_wsl(text) is expected


def test_ranges_take_builds_from_source_and_never_raise():
    assert is_within("2.7.0a0+ecf3bae40a.nv25.02", ">=2.7")
    assert is_within("0.8.5.post1", "<0.8") is False
    assert [is_within(text, ">=1") for text in (None, "1.x_y")] == [None, None]
    assert is_within("1.0", "newest") is None


def test_the_way_into_a_range_is_known_where_it_can_be():
    ways = [direction_into(version, ">=2,<3") for version in ("1.9", "3", "2.5", None)]
    assert ways == ["upgrade", "downgrade", None, None]
    assert [direction_into("2.0", limits) for limits in ("==1.*", "~=2.1")] == [
        "downgrade",
        "upgrade",
    ]
    assert direction_into(None, "<=4") == "downgrade"


def test_joined_ranges_keep_their_tightest_limits():
    assert joined(">=4.9,<5", ">=4.10,!=4.11", "<=4.57") == ">=4.10,<=4.57,!=4.11"
    assert joined("==2.1", ">=2") == "==2.1"
    assert joined("<=4.49", ">=4.50") is None
