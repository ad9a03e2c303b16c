"""Describes verl's sections, and the quantities that its rules share."""

from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import gpu_total
from .entries import is_project

ACTOR, MODEL, REF, ROLLOUT = (
    f"actor_rollout_ref.{part}" for part in ("actor", "model", "ref", "rollout")
)
WHO = {ACTOR: "actor", "critic": "critic", REF: "reference model", ROLLOUT: "log-prob pass"}
# Search-R1 and its forks repeat each prompt this often before the rollout.
AGENTS_PER_PROMPT = f"{ROLLOUT}.n_agent"


def step_rows(config: Config) -> int:
    """Returns the rows that a step hands to the rollout."""
    return config.size(Role.TRAIN_BATCH) * config.size_or(AGENTS_PER_PROMPT, 1)


def mini_option(section: str) -> str:
    return f"{section}.ppo_mini_batch_size"


def has_critic(config: Config) -> bool:
    enabled = config.maybe("critic.enable")
    return config.get("algorithm.adv_estimator") == "gae" if enabled is None else bool(enabled)


def has_reference(config: Config) -> bool:
    is_always = config.schema.is_complete and not config.has("algorithm.use_kl_in_reward")
    return (
        is_always
        or config.is_on("algorithm.use_kl_in_reward")
        or config.is_on(f"{ACTOR}.use_kl_loss")
    )


def is_megatron(config: Config) -> bool:
    return "megatron" in (config.maybe(f"{ACTOR}.strategy"), config.maybe("model_engine"))


def megatron_sizes(config: Config, section: str = ACTOR) -> dict[str, int]:
    kinds = ("tensor_model", "pipeline_model", "context")
    names = (f"{section}.megatron.{kind}_parallel_size" for kind in kinds)
    return {name: config.size_or(name, 1) for name in names}


def sequence_parallel_option(config: Config, section: str = ACTOR) -> str:
    inner = "critic.fsdp" if section == "critic" else f"{section}.fsdp_config"
    names = [f"{part}.ulysses_sequence_parallel_size" for part in (section, inner)]
    return next((name for name in names if config.size_or(name, 1) > 1), names[0])


def data_parallel(config: Config, section: str = ACTOR) -> int:
    """Returns 0 where the parallel sizes do not fit the GPUs, which is another rule's business."""
    group = config.size_or(sequence_parallel_option(config, section), 1)
    if is_megatron(config):
        tensor, pipeline, context = megatron_sizes(config, section).values()
        group = tensor * pipeline * context
    elif not str(config.maybe(f"{section}.strategy", "fsdp")).startswith("fsdp"):
        return 0
    gpus = gpu_total(config)
    return 0 if gpus % group else gpus // group


def trained_sections(config: Config) -> list[str]:
    return [ACTOR, "critic"] if has_critic(config) else [ACTOR]


def is_static(config: Config, section: str = ACTOR) -> bool:
    name = "log_prob_use_dynamic_bsz" if section in {REF, ROLLOUT} else "use_dynamic_bsz"
    return not config.get(f"{section}.{name}")


def has_v1_trainer(config: Config) -> bool:
    """A project's entry point does not heed the switch, and starts a trainer of its own."""
    return bool(config.maybe("trainer.use_v1")) and not is_project(config.settings.command)


def pads_batches(config: Config) -> bool:
    """The default trainer of 0.9 pads a batch to complete mini-batches."""
    is_default = config.maybe("trainer.use_v1", not config.schema.is_complete)
    return bool(is_default) and not is_project(config.settings.command)
