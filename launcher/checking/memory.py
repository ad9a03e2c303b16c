"""An estimate of the memory that each GPU needs in each phase. docs/checks.md has the method."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...triage.findings import Finding, Fix
from ...triage.numbers import count, size
from ..options.config import Config, Unknown
from .models import Model, model_by_name, model_on_disk
from .rules import by_hand, fault, fitting, setting

LARGE_CARD = 80 << 30

_CUDA_CONTEXT = 1.5 * (1 << 30)
_ACTIVATION_BYTES = 34  # a token and a hidden unit, in one layer, with flash attention
_LORA_MATRICES = 18  # widths of a layer's seven adapted matrices, in hidden sizes
_USUAL_LENGTH = 2048


@dataclass(frozen=True)
class Estimate:
    phases: dict[str, dict[str, float]]  # bytes by phase and part
    capacity: int
    is_capacity_assumed: bool
    model: Model
    gpus: int
    checkpoint_bytes: float

    @property
    def peak(self) -> tuple[str, float]:
        totals = {phase: sum(parts.values()) for phase, parts in self.phases.items()}
        return max(totals.items(), key=lambda item: item[1])


def estimate(config: Config, capacity: int | None, *, reads_files: bool) -> Estimate | None:
    try:
        name = config.text("model")
        model = (reads_files and model_on_disk(config, name)) or model_by_name(name)
        is_described = "gradient_checkpointing" in config.roles and not config.maybe("on_cpu")
        return _estimate(config, model, capacity) if model and is_described else None
    except Unknown:
        return None


def _estimate(config: Config, model: Model, capacity: int | None) -> Estimate:
    gpus = config.size_or("gpu_count", 1) * config.size_or("node_count", 1)
    is_trainer = "tuner" in config.roles  # transformers' Trainer, rather than FSDP in fp32
    rank = 0 if config.maybe("tuner") == "full" else config.size_or("lora_rank", 0)
    trained = rank * _LORA_MATRICES * model.hidden * model.layers if rank else model.parameters
    stage = 3
    if is_trainer:
        named = str(config.maybe("deepspeed") or "")
        stage = next(
            (n for n in (1, 2, 3) if f"zero{n}" in named), 3 if config.maybe("fsdp") else 0
        )
    copies = 2 if config.maybe("algorithm.adv_estimator") == "gae" else 1
    width = 2 if is_trainer and config.maybe("torch_dtype") != "float32" else 4
    weights = copies * width * model.parameters / (gpus if stage >= 3 else 1)
    gradients = copies * width * trained / (gpus if stage >= 2 else 1)
    optimizer = copies * (12 if is_trainer and stage else 8) * trained / (gpus if stage else 1)
    if "offload" in str(config.maybe("deepspeed")):
        optimizer = 0

    length = config.size_or("max_prompt_length", 0) + config.size_or("max_response_length", 0)
    if is_trainer:
        length = config.size_or("max_length", _USUAL_LENGTH)
    split = config.size_or("sequence_parallel", 1)

    def tokens(option: str) -> float:
        if config.maybe("dynamic_batching") and config.has("token_budget"):
            return config.size("token_budget")
        return config.size_or(option, 1) * length / split

    layer = _ACTIVATION_BYTES * model.hidden
    kept = (
        layer + 2 * model.hidden * model.layers
        if config.is_on("gradient_checkpointing")
        else layer * model.layers
    )
    update = {
        "weights": weights,
        "gradients": gradients,
        "optimizer": optimizer,
        "activations": tokens("micro_batch") * (kept + 6 * model.vocabulary),
    }
    phases = {"update": update}
    idle_optimizer = 0 if config.maybe("optimizer_offload") else optimizer
    if not is_trainer:
        phases["log-probs"] = {
            "weights": weights + (0 if rank else 2 * model.parameters / gpus),
            "optimizer": idle_optimizer,
            "activations": tokens("log_prob_micro_batch") * (layer + 4 * model.vocabulary),
        }
    if not is_trainer or (config.maybe("use_vllm") and config.maybe("vllm_mode") == "colocate"):
        least = 2 * model.parameters / config.size_or("tensor_parallel", 1)
        phases["rollout"] = {
            "weights": 0 if config.maybe("param_offload") else weights,
            "optimizer": idle_optimizer,
            "engine": max(least, config.number("rollout_memory") * (capacity or LARGE_CARD)),
        }
    ordered = {name: parts | {"CUDA": _CUDA_CONTEXT} for name, parts in reversed(phases.items())}
    saved = copies * (
        (0 if rank and is_trainer else width * model.parameters) + (12 if rank else 8) * trained
    )
    return Estimate(ordered, capacity or LARGE_CARD, not capacity, model, gpus, saved)


def memory_findings(config: Config, found: Estimate) -> Iterator[Finding]:
    phase, peak = found.peak
    parts = found.phases[phase]
    state = sum(found.phases["update"][part] for part in ("weights", "gradients", "optimizer"))
    card = (
        f"{'even a large' if found.is_capacity_assumed else 'the'} card has {size(found.capacity)}"
    )
    model = (
        f"A {found.model.parameters / 1e9:.2g}B model"
        if found.model.parameters < 1e11
        else "This model"
    )
    if state > found.capacity:
        title = (
            f"{model} needs about {state / 1e9:.0f} GB a GPU to train on {count(found.gpus, 'GPU')}"
        )
        explanation = (
            "That is an estimate for weights, gradients and Adam alone, in any version, and "
            f"{card}. Offloading helps only between updates."
        )
        fixes = [by_hand("Train less, or on more", "Use a smaller model, LoRA or more GPUs.")]
        yield fault(
            config, "model-too-large", "gpu-memory", title, explanation, ["model"], fixes, "warning"
        )
    elif peak > found.capacity and not found.is_capacity_assumed:
        title = f"The {phase} phase may need about {size(peak)} a GPU"
        listed = ", ".join(f"{part} {size(amount)}" for part, amount in parts.items() if amount)
        explanation = f"That is an estimate ({listed}), and {card}."
        yield fault(
            config,
            "memory-estimate",
            "gpu-memory",
            title,
            explanation,
            ["model"],
            _savings(config, phase),
            "warning",
        )


def _savings(config: Config, phase: str) -> list[Fix]:
    switches = (
        ["gradient_checkpointing"] if phase == "update" else ["optimizer_offload", "param_offload"]
    )
    fixes = [
        setting(config, role, True)
        for role in switches
        if role in config.roles and not config.maybe(role)
    ]
    option = "micro_batch" if phase == "update" else "log_prob_micro_batch"
    if phase == "rollout":
        fixes.append(
            setting(config, "rollout_memory", round(config.maybe("rollout_memory", 0.5) * 0.8, 2))
        )
    elif type(micro := config.maybe(option)) is int and micro > 1:
        effect = (
            "Raise the accumulation steps to keep the batch." if "tuner" in config.roles else None
        )
        fixes.append(setting(config, option, fitting(micro, micro)[0], effect))
    return fixes
