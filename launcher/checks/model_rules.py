"""Checks the model's own config against the parallel sizes and the lengths."""

from collections.abc import Iterator

from ...triage.core.findings import Finding
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..frameworks.model_shapes import Model, is_hub_id, model_on_disk
from ..host.small_files import exists
from ..options.config import Config, Unknown
from ..options.divisibility import fitting, longest_sequence
from ..options.missing_paths import misspelt_folder, near_path_fix
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()


def _model(config: Config) -> Model:
    if model := model_on_disk(config, config.text(Role.MODEL)):
        return model
    raise Unknown(Role.MODEL)


@RULES.rule()
def the_model_is_there(config: Config) -> Iterator[Finding]:
    name = config.text(Role.MODEL)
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
            near_path_fix(config, Role.MODEL, name)
            or manual_fix(
                "Correct the path",
                "A model is a folder with a `config.json`, or an id such as `org/name`.",
            )
        ]
        yield finding(
            config,
            "missing-model",
            "access",
            "The model's folder does not exist",
            f"There is no `{path}`.",
            options=[Role.MODEL],
            fixes=fixes,
        )
    elif misspelt := misspelt_folder(config, "model", name, Role.MODEL):
        yield misspelt
    else:
        why = (
            "Its `config.json` is missing, or not a language model's."
            if exists(path)
            else "It is not on this disk yet, so the run downloads it."
        )
        yield finding(
            config,
            "unchecked-model",
            "config",
            "The model's heads and context could not be checked",
            why,
            options=[Role.MODEL],
            severity="info",
        )


@RULES.rule()
def tensor_parallelism_divides_the_heads(config: Config) -> Iterator[Finding]:
    if config.maybe("use_vllm", True):
        yield from _divides_the_heads(config, Role.TENSOR_PARALLEL, "Tensor")


@RULES.rule()
def sequence_parallelism_divides_the_heads(config: Config) -> Iterator[Finding]:
    if config.spec.sequence_parallel_splits_heads:
        yield from _divides_the_heads(config, Role.SEQUENCE_PARALLEL, "Sequence")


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
        fixes = [set_option(config, option, n) for n in fitting(model.heads, size) if fits(n)]
        yield finding(
            config,
            "heads",
            "parallel-divisibility",
            title,
            explanation,
            options=[option],
            fixes=fixes,
        )


@RULES.rule()
def lengths_fit_the_context(config: Config) -> Iterator[Finding]:
    context = _model(config).context
    is_overridden = any(
        "override_config" in name or "rope_scaling" in name for name in config.given
    )
    if not context or is_overridden or config.variable("VLLM_ALLOW_LONG_MAX_MODEL_LEN"):
        return
    if config.size_or(Role.MAX_MODEL_LEN, 0) > context and config.maybe("use_vllm", True):
        title = f"The engine's context is longer than the model's {context:,} tokens"
        fixes = [set_option(config, Role.MAX_MODEL_LEN, context)]
        yield finding(
            config,
            "context",
            "sequence-length",
            title,
            "The engine refuses to start.",
            options=[Role.MAX_MODEL_LEN],
            fixes=fixes,
        )
    elif (longest := longest_sequence(config)) > context:
        title = (
            f"Prompt and response may have {longest:,} tokens, and the model's context has "
            f"{context:,}"
        )
        room = context - config.size(Role.MAX_PROMPT_LENGTH)
        name, limit = (
            (Role.MAX_RESPONSE_LENGTH, room) if room > 0 else (Role.MAX_PROMPT_LENGTH, context // 2)
        )
        fixes = [set_option(config, name, limit, "Longer ones are then truncated or dropped.")]
        is_certain = config.schema.is_before(0, 7)
        explanation = (
            "The rollout refuses to start."
            if is_certain
            else "Long responses are truncated at the context."
        )
        options = (Role.MAX_RESPONSE_LENGTH, Role.MAX_PROMPT_LENGTH)
        yield finding(
            config,
            "context",
            "sequence-length",
            title,
            explanation,
            options=options,
            fixes=fixes,
            severity="error" if is_certain else "warning",
        )


@RULES.rule()
def samples_fit_the_context(config: Config) -> Iterator[Finding]:
    context, longest = _model(config).context, config.size(Role.MAX_LENGTH)
    if context and longest > context and not any("rope_scaling" in n for n in config.set_names()):
        effect = "Longer samples are then truncated or dropped."
        yield finding(
            config,
            "context",
            "sequence-length",
            f"Samples may have {longest:,} tokens, and the model's context has {context:,}",
            "A model with learned positions, such as GPT-2 or BERT, fails at the first longer one.",
            options=[Role.MAX_LENGTH],
            fixes=[set_option(config, Role.MAX_LENGTH, context, effect)],
            severity="warning",
        )


@RULES.rule()
def the_model_can_go_without_padding(config: Config) -> Iterator[Finding]:
    known = config.spec.model_types
    if known and config.get(Role.PADDING_FREE) and (kind := _model(config).model_type) not in known:
        title = f"Padding cannot be removed for {kind} models"
        explanation = f"That works for {', '.join(known)}."
        yield finding(
            config,
            "padding-free",
            "config",
            title,
            explanation,
            options=[Role.PADDING_FREE],
            fixes=[set_option(config, Role.PADDING_FREE, "false")],
        )
