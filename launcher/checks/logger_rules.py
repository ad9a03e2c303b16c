"""Checks whether a run saves, and whether its metrics reach us."""

from collections.abc import Iterator

from ...triage.core.findings import Finding
from ...triage.core.near_misses import closest
from ...triage.core.roles import Role
from ..options.config import Config
from ..options.rules import Rules, finding, set_option

RULES = Rules()

_USUAL_STEPS = 20


@RULES.rule()
def loggers_are_known(config: Config) -> Iterator[Finding]:
    field = config.schema.fields.get(config.name(Role.LOGGER))
    given = config.texts(Role.LOGGER)
    if (
        field
        and field.is_closed
        and (strangers := [name for name in given if name not in {*field.choices, "tracking"}])
    ):
        meant = [closest(name, field.choices) or "console" for name in given]
        fixes = [set_option(config, Role.LOGGER, f"[{','.join(dict.fromkeys(meant))}]")]
        explanation = f"The loggers are {', '.join(field.choices)}."
        yield finding(
            config,
            "bad-logger",
            "config",
            f"There is no logger {strangers[0]}",
            explanation,
            options=[Role.LOGGER],
            fixes=fixes,
        )


@RULES.rule()
def a_logger_can_be_plotted(config: Config) -> Iterator[Finding]:
    plotted = config.spec.plotted_loggers
    given = config.texts(Role.LOGGER)
    if plotted and not set(given).intersection(plotted):
        explanation = f"Trainmedic reads {', '.join(plotted)}, and the run has none of them."
        fixes = [set_option(config, Role.LOGGER, f"[{','.join(['console', *given])}]")]
        yield finding(
            config,
            "no-metrics",
            "config",
            "There will be no metrics to plot",
            explanation,
            options=[Role.LOGGER],
            fixes=fixes,
            severity="warning",
        )


@RULES.rule()
def the_run_saves(config: Config) -> Iterator[Finding]:
    is_off = config.maybe("save_strategy") == "no"
    if (is_off or config.number(Role.SAVE_EVERY) <= 0) and not config.maybe("trainer.val_only"):
        at_the_end = config.spec.last_step_is_saved and not is_off
        title = "The run saves only at its end" if at_the_end else "The run never saves"
        name, value = ("save_strategy", "steps") if is_off else (Role.SAVE_EVERY, _USUAL_STEPS)
        explanation = "A crash or a stop then loses all that it has learned."
        yield finding(
            config,
            "never-saves",
            "checkpoint",
            title,
            explanation,
            options=[name],
            fixes=[set_option(config, name, value)],
            severity="warning",
        )
