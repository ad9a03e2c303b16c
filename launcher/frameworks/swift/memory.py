"""Estimates GPU memory under Hugging Face's Trainer, as ms-swift uses it."""

from ....triage.core.roles import Role
from ...options.config import Config
from ..memory import Estimate, new_estimate, rollout_phase, trained_parameters, update_activations
from ..model_shapes import Model

_USUAL_LENGTH = 2048


def estimate_trainer_memory(config: Config, model: Model, capacity: int | None) -> Estimate:
    gpus = config.size_or(Role.GPU_COUNT, 1) * config.size_or(Role.NODE_COUNT, 1)
    is_full = "full" in (config.maybe("tuner_type"), config.maybe("train_type"))
    rank = 0 if is_full else config.size_or(Role.LORA_RANK, 0)
    trained, stage = trained_parameters(model, rank), _zero_stage(config)
    width = 4 if config.maybe("torch_dtype") == "float32" else 2
    weights = width * model.parameters / (gpus if stage >= 3 else 1)
    optimizer = 12 * trained / gpus if stage else 8 * trained
    if "offload" in str(config.maybe("deepspeed")):
        optimizer = 0
    phases: dict[str, dict[str, float]] = {}
    if config.maybe("use_vllm") and config.maybe("vllm_mode") == "colocate":
        phases["rollout"] = rollout_phase(config, model, capacity, weights, optimizer)
    length = config.size_or(Role.MAX_LENGTH, _USUAL_LENGTH)
    phases["update"] = {
        "weights": weights,
        "gradients": width * trained / (gpus if stage >= 2 else 1),
        "optimizer": optimizer,
        "activations": update_activations(config, model, length),
    }
    saved = 12 * trained if rank else (width + 8) * model.parameters
    return new_estimate(phases, capacity, model, gpus, saved)


def _zero_stage(config: Config) -> int:
    """Returns DeepSpeed's stage. FSDP shards as stage 3 does."""
    named = str(config.maybe("deepspeed") or "")
    otherwise = 3 if config.maybe("fsdp") else 0
    return next((stage for stage in (1, 2, 3) if f"zero{stage}" in named), otherwise)
