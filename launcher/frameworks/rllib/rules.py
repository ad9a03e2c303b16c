"""Holds RLlib's rules."""

from collections.abc import Iterator, Mapping

from ....triage.core.findings import Finding
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.option_findings import unknown_option, value_findings
from ...options.rules import Rules, finding, manual_fix, set_option

RULES = Rules("RLlib")


def findings(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    for name in config.given if config.schema.is_complete else ():
        if name not in config.schema.fields and not name.startswith("stop."):
            consequence = "The algorithm's config does not take it."
            yield unknown_option(config, name, str(config.given[name]), consequence, renames)
    yield from value_findings(config, is_enforced=True)
    yield from RULES.findings(config)


@RULES.rule()
def the_batch_holds_a_mini_batch(config: Config) -> Iterator[Finding]:
    batch, mini = config.size(Role.TRAIN_BATCH), config.size(Role.MINI_BATCH)
    if config.get("algorithm") == "PPO" and mini > batch:
        title = f"The batch of {batch} is smaller than the mini-batch of {mini}"
        fixes = [
            set_option(config, Role.MINI_BATCH, batch, "Each epoch then makes one update."),
            set_option(config, Role.TRAIN_BATCH, mini, "Each iteration then samples more."),
        ]
        yield finding(
            config,
            "mini-batch",
            "batch-size",
            title,
            "PPO refuses that.",
            options=(Role.MINI_BATCH, Role.TRAIN_BATCH),
            fixes=fixes,
        )


@RULES.rule()
def the_run_ends(config: Config) -> Iterator[Finding]:
    if not any(name.startswith("stop.") for name in config.given_names()):
        fixes = [
            manual_fix(
                "Give a stop condition", "Set a number of iterations or steps, a return or a time."
            )
        ]
        explanation = "It trains until you stop it."
        yield finding(
            config,
            "endless",
            "config",
            "The run has no stop condition",
            explanation,
            options=["stop.training_iteration"],
            fixes=fixes,
            severity="warning",
        )


@RULES.rule()
def compiling_does_nothing(config: Config) -> Iterator[Finding]:
    for name in ("framework.torch_compile_learner", "framework.torch_compile_worker"):
        if config.is_on(name) and (field := config.schema.fields.get(name)):
            title = f"{field.label} may do nothing"
            yield finding(
                config,
                "ignored-option",
                "config",
                title,
                field.caveat,
                options=[name],
                fixes=[set_option(config, name, None)],
                severity="warning",
            )
