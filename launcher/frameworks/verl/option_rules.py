"""Checks verl's options that Hydra accepts, and that verl then refuses or ignores."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...options.config import Config, Unknown
from ...options.hydra_overrides import is_free
from ...options.option_findings import unknown_option, value_findings
from ...options.rules import Rules, finding, manual_fix, set_option
from ...options.suggestions import meant_option
from ...settings.syntax import Overrides
from .entries import is_project
from .sections import (
    ACTOR,
    AGENTS_PER_PROMPT,
    MODEL,
    REF,
    ROLLOUT,
    has_critic,
    has_reference,
    trained_sections,
)

RULES = Rules("verl")

_LEGACY_REWARDS = {
    "custom_reward_function.": "reward.custom_reward_function.",
    "reward_model.reward_manager": "reward.reward_manager.name",
    "reward_model.model.path": "reward.reward_model.model_path",
    "reward_model.num_workers": "reward.num_workers",
    "reward_model.reward_kwargs.": "reward.reward_kwargs.",
    "reward_model.": "reward.reward_model.",
    "sandbox_fusion.": "reward.sandbox_fusion.",
}
_ENGINES = ("vllm", "sglang", "trtllm")
_SCHEDULES = ("constant", "cosine")
_FSDP_STRATEGIES = ("fsdp", "fsdp2", "fsdp_turbo")


def findings(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    for item in value_findings(config, is_enforced=False):
        if not _is_streamed_batch(config, item.options[0]):
            yield item
    if config.schema.is_complete:
        with suppress(Unknown):
            yield from _added_options(config, renames)
    yield from RULES.findings(config)


def _is_streamed_batch(config: Config, name: str) -> bool:
    """The fully asynchronous trainers take samples one by one, and insist on a batch size of 0."""
    is_zero = name == config.name(Role.TRAIN_BATCH) and config.maybe(name) == 0
    return is_zero and is_project(config.settings.command)


def _text(config: Config, name: str) -> str:
    return Overrides().read(config.settings.command, name) or ""


def _added_options(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    schema, refused = config.schema, {name for item in config.problems for name in item.options}
    classes, sections = schema.hydra.classes, schema.hydra.sections
    for name in sorted(config.given.keys() - schema.defaults.keys() - refused):
        if name in sections or name.partition("@")[0] in schema.hydra.groups:
            continue
        section = name
        while section and section not in sections:
            section, _, key = section.rpartition(".")
            if section in classes and key not in classes[section] and _is_built(config, section):
                consequence = (
                    f"verl builds a class from `{section}`, which fails with `unexpected keyword "
                    f"argument '{key}'`."
                )
                yield unknown_option(config, f"+{name}", _text(config, name), consequence, renames)
                break
        else:
            parent, _, leaf = name.rpartition(".")
            is_unread = leaf not in schema.hydra.words_in_code and name not in schema.fields
            if is_project(config.settings.command):  # whose own code may read any name
                is_unread = is_unread and meant_option(name, schema) is not None
            if is_unread and parent in sections and not is_free(schema, name):
                consequence = (
                    "Hydra adds it, but verl's code never mentions it, so it is ignored unless "
                    "your own code reads it."
                )
                yield unknown_option(
                    config, f"+{name}", _text(config, name), consequence, renames, "warning"
                )


def _is_built(config: Config, section: str) -> bool:
    """Returns whether verl builds the section's class. Other sections stay plain dictionaries."""
    if section.startswith("critic"):
        return config.schema.is_since(0, 6) and has_critic(config)
    if section.startswith(REF):
        return config.schema.is_since(0, 8) and has_reference(config)
    return config.schema.is_since(0, 6) and section.startswith((ACTOR, ROLLOUT, MODEL))


def _choice(config: Config, name: str, choices: tuple[str, ...], id: str) -> Iterator[Finding]:
    if config.has(name) and (value := config.get(name)) is not None and value not in choices:
        meant = closest(str(value), choices) or choices[0]
        fixes = [set_option(config, name, meant, "See that this is what you meant.")]
        title = f"{name.removeprefix('actor_rollout_ref.')} must be one of {', '.join(choices)}"
        yield finding(config, id, "config", title, f"It is `{value}`.", options=[name], fixes=fixes)


def _extensible_choice(
    config: Config, name: str, choices: tuple[str, ...], id: str
) -> Iterator[Finding]:
    """A project may register choices of its own, so there only a near miss gets a warning."""
    if not is_project(config.settings.command):
        yield from _choice(config, name, choices, id)
    elif closest(config.text(name), choices, 0.75):
        yield from (
            replace(item, severity="warning") for item in _choice(config, name, choices, id)
        )


@RULES.rule(since=(0, 6))
def schedules_are_known(config: Config) -> Iterator[Finding]:
    for section in trained_sections(config):
        if str(config.maybe(f"{section}.optim._target_", "FSDPOptimizerConfig")).endswith(
            "FSDPOptimizerConfig"
        ):
            older = f"{section}.optim.warmup_style"
            name = older if config.maybe(older) else f"{section}.optim.lr_scheduler_type"
            yield from _choice(config, name, _SCHEDULES, "bad-schedule")


@RULES.rule()
def the_strategy_has_its_options(config: Config) -> Iterator[Finding]:
    name = f"{ACTOR}.strategy"
    if not config.schema.is_complete or not config.has(f"{ACTOR}.fsdp_config.param_offload"):
        return
    if config.get(name) == "megatron":
        title = "The Megatron strategy needs Megatron's options"
        explanation = "Setting the strategy alone fails with `Key 'megatron' is not in struct`."
        fixes = [set_option(config, name, None)]
        if "megatron" in config.schema.hydra.groups.get("model_engine", ()):
            fixes.insert(0, set_option(config, "model_engine", "megatron"))
        else:
            fixes.insert(
                0, manual_fix("Use Megatron's config", "Add `--config-name=ppo_megatron_trainer`.")
            )
        yield finding(
            config, "megatron-strategy", "config", title, explanation, options=[name], fixes=fixes
        )
    elif config.get(name) not in _FSDP_STRATEGIES:
        yield from _choice(config, name, _FSDP_STRATEGIES[:2], "bad-strategy")


@RULES.rule()
def the_estimator_is_known(config: Config) -> Iterator[Finding]:
    name = "algorithm.adv_estimator"
    field = config.schema.fields.get(name)
    if is_project(config.settings.command):
        return  # it may register or compute estimators of its own
    if field and config.schema.is_complete and config.schema.api_version != (0, 2):
        for item in _choice(config, name, tuple(field.choices), "bad-estimator"):
            is_extended = config.is_on(f"{MODEL}.external_lib") or config.variable(
                "VERL_USE_EXTERNAL_MODULES"
            )
            explanation = (
                f"{item.explanation} Validation lets that through, and the first step fails."
            )
            yield replace(
                item, explanation=explanation, severity="warning" if is_extended else "error"
            )


@RULES.rule(since=(0, 7))
def the_engine_is_known(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.name"
    if config.get(name) != "???" and not config.is_on(f"{MODEL}.external_lib"):
        yield from _extensible_choice(config, name, _ENGINES, "bad-engine")


def _has_own_groups(config: Config) -> bool:
    """Returns whether a project's own section sets the size of its groups, as RAGEN's does."""
    if not is_project(config.settings.command):
        return False
    names = (name for name in config.all_names() if name.endswith(".group_size"))
    own = (name for name in names if not name.startswith(("actor_rollout_ref.", "critic.")))
    return any(config.size_or(name, 1) > 1 for name in own)


@RULES.rule()
def groups_have_several_responses(config: Config) -> Iterator[Finding]:
    estimator = config.text("algorithm.adv_estimator")
    if not estimator.startswith(("grpo", "rloo")):
        return
    name = AGENTS_PER_PROMPT if config.has(AGENTS_PER_PROMPT) else Role.SAMPLES_PER_PROMPT
    is_single = config.size(Role.SAMPLES_PER_PROMPT) == config.size(name) == 1
    if is_single and not _has_own_groups(config):
        title = f"{estimator} has one response per prompt, and nothing to compare it with"
        explanation = "It runs, but without the group baseline that defines it."
        fixes = [set_option(config, name, 4, "Each step then generates four times as much.")]
        yield finding(
            config,
            "one-response",
            "training-health",
            title,
            explanation,
            options=[name],
            fixes=fixes,
            severity="warning",
        )


@RULES.rule()
def the_critic_has_a_model(config: Config) -> Iterator[Finding]:
    name, estimator = "critic.model.path", "algorithm.adv_estimator"
    is_default = not config.is_given(name) and config.text(name).startswith("~/models/deepseek")
    if has_critic(config) and is_default and config.is_given(Role.MODEL):
        title = "The critic's model is left at verl's example path"
        explanation = (
            f"`gae` trains a critic, whose `{name}` does not follow the actor's. It is "
            f"`{config.text(name)}`."
        )
        fixes = [
            set_option(
                config,
                name,
                _text(config, config.name(Role.MODEL)),
                "The critic then starts from the actor's model.",
            ),
            set_option(
                config, estimator, "grpo", "GRPO needs no critic, and learns differently from PPO."
            ),
        ]
        severity = "error" if config.schema.is_complete else "warning"
        yield finding(
            config,
            "critic-model",
            "config",
            title,
            explanation,
            options=(name, estimator),
            fixes=fixes,
            severity=severity,
        )


@RULES.rule(since=(0, 9))
def old_reward_options_are_ignored(config: Config) -> Iterator[Finding]:
    if is_project(config.settings.command):
        return  # it may read the old options itself, or move them to the new ones
    for name in config.given_names():
        old = next((old for old in _LEGACY_REWARDS if name.startswith(old)), None)
        is_known = not config.schema.is_complete or name in config.schema.defaults
        if old and is_known and config.maybe(name):
            new = _LEGACY_REWARDS[old] + name.removeprefix(old)
            explanation = f"It is still accepted, but only `{new}` is read."
            detail = "The reward that you asked for is then the one that is used."
            fix = Fix(
                f"Use {new}", detail, "changes-training", {name: None, new: _text(config, name)}
            )
            yield finding(
                config,
                "ignored-option",
                "config",
                f"{name} is ignored",
                explanation,
                options=[name],
                fixes=[fix],
                severity="warning",
            )


@RULES.rule()
def a_resume_path_names_a_step(config: Config) -> Iterator[Finding]:
    name, mode = "trainer.resume_from_path", "trainer.resume_mode"
    path = config.get(name)
    if config.get(mode) == "resume_path" and "global_step_" not in str(path):
        title = "The path to resume from names no step"
        explanation = f"`{name}` must be a `global_step_N` folder. It is `{path}`."
        fixes = [
            set_option(
                config,
                mode,
                "auto",
                "It then resumes from the output folder's newest step, if any.",
            )
        ]
        yield finding(
            config, "resume-path", "checkpoint", title, explanation, options=[name], fixes=fixes
        )
    elif isinstance(path, str) and config.get(mode) != "resume_path":
        fixes = [
            set_option(config, mode, "resume_path", "The run then starts from that checkpoint.")
        ]
        explanation = f"It is read only where `{mode}` is `resume_path`."
        yield finding(
            config,
            "ignored-option",
            "config",
            f"{name} is ignored",
            explanation,
            options=[name],
            fixes=fixes,
            severity="warning",
        )
