"""The model's own config against the parallel sizes and the lengths."""

from collections.abc import Iterator

from ...triage.findings import Finding
from ...triage.numbers import count
from ..frameworks import framework_of
from ..options.config import Config, Unknown
from ..small_files import exists
from .models import Model, is_hub_id, model_on_disk
from .rules import Rules, by_hand, fault, fitting, longest_sequence, setting

RULES = Rules()


def _model(config: Config) -> Model:
    if model := model_on_disk(config, config.text("model")):
        return model
    raise Unknown("model")


@RULES.rule()
def the_model_is_there(config: Config) -> Iterator[Finding]:
    name = config.text("model")
    if not name or model_on_disk(config, name):
        return
    path = config.home_path(name)
    is_path = name.startswith(("/", ".", "~")) or name.count("/") > 1
    if (
        not exists(path)
        and "://" not in name
        and (is_path or ("/" in name and not is_hub_id(name, config)))
    ):
        fixes = [
            by_hand(
                "Correct the path",
                "A model is a folder with a `config.json`, or an id such as `org/name`.",
            )
        ]
        yield fault(
            config,
            "missing-model",
            "access",
            "The model's folder does not exist",
            f"There is no `{path}`.",
            ["model"],
            fixes,
        )
    else:
        why = (
            "Its `config.json` is missing, or not a language model's."
            if exists(path)
            else "It is not on this disk yet, so the run downloads it."
        )
        yield fault(
            config,
            "unchecked-model",
            "config",
            "The model's heads and context could not be checked",
            why,
            ["model"],
            (),
            "info",
        )


@RULES.rule()
def tensor_parallelism_divides_the_heads(config: Config) -> Iterator[Finding]:
    if config.maybe("use_vllm", True):
        yield from _divides_the_heads(config, "tensor_parallel", "Tensor")


@RULES.rule()
def sequence_parallelism_divides_the_heads(config: Config) -> Iterator[Finding]:
    yield from _divides_the_heads(config, "sequence_parallel", "Sequence")


def _divides_the_heads(config: Config, option: str, adjective: str) -> Iterator[Finding]:
    size, model = config.size(option), _model(config)

    def fits(n: int) -> bool:
        return model.heads % n == 0 and (
            model.key_value_heads % n == 0 or n % model.key_value_heads == 0
        )

    if not fits(size):
        title = (
            f"{adjective} parallelism {size} does not fit the model's {count(model.heads, 'head')}"
        )
        explanation = (
            f"It must divide them, and divide or be a multiple of the {model.key_value_heads} "
            "key-value heads."
        )
        fixes = [setting(config, option, n) for n in fitting(model.heads, size) if fits(n)]
        yield fault(config, "heads", "parallel-divisibility", title, explanation, [option], fixes)


@RULES.rule()
def lengths_fit_the_context(config: Config) -> Iterator[Finding]:
    context = _model(config).context
    is_overridden = any(
        "override_config" in name or "rope_scaling" in name for name in config.given
    )
    if not context or is_overridden or config.variable("VLLM_ALLOW_LONG_MAX_MODEL_LEN"):
        return
    if config.size_or("max_model_len", 0) > context and config.maybe("use_vllm", True):
        title = f"The engine's context is longer than the model's {context:,} tokens"
        fixes = [setting(config, "max_model_len", context)]
        yield fault(
            config,
            "context",
            "sequence-length",
            title,
            "The engine refuses to start.",
            ["max_model_len"],
            fixes,
        )
    elif (longest := longest_sequence(config)) > context:
        title = (
            f"Prompt and response may have {longest:,} tokens, and the model's context has "
            f"{context:,}"
        )
        room = context - config.size("max_prompt_length")
        name, limit = (
            ("max_response_length", room) if room > 0 else ("max_prompt_length", context // 2)
        )
        fixes = [setting(config, name, limit, "Longer ones are then cut or dropped.")]
        is_certain = config.schema.is_before(0, 7)
        explanation = (
            "The rollout refuses to start."
            if is_certain
            else "Long responses are cut at the context."
        )
        options = ("max_response_length", "max_prompt_length")
        yield fault(
            config,
            "context",
            "sequence-length",
            title,
            explanation,
            options,
            fixes,
            "error" if is_certain else "warning",
        )


@RULES.rule()
def the_model_can_go_without_padding(config: Config) -> Iterator[Finding]:
    known = framework_of(config.settings.command).data.get("model_types")
    if known and config.get("padding_free") and (kind := _model(config).model_type) not in known:
        title = f"Padding cannot be removed for {kind} models"
        explanation = f"That works for {', '.join(known)}."
        yield fault(
            config,
            "padding-free",
            "config",
            title,
            explanation,
            ["padding_free"],
            [setting(config, "padding_free", "false")],
        )
