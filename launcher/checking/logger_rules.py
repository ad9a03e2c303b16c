"""Whether a run saves, and whether its metrics reach us."""

from collections.abc import Iterator

from ...triage.findings import Finding
from ..frameworks import framework_of
from ..options.config import Config
from ..options.suggesting import closest
from .rules import Rules, fault, setting

RULES = Rules()

_USUAL_STEPS = 20


@RULES.rule()
def loggers_are_known(config: Config) -> Iterator[Finding]:
    field = config.schema.fields.get(config.name("logger"))
    given = config.texts("logger")
    if (
        field
        and field.is_closed
        and (strangers := [name for name in given if name not in {*field.choices, "tracking"}])
    ):
        meant = [closest(name, field.choices) or "console" for name in given]
        fixes = [setting(config, "logger", f"[{','.join(dict.fromkeys(meant))}]")]
        explanation = f"The loggers are {', '.join(field.choices)}."
        yield fault(
            config,
            "bad-logger",
            "config",
            f"There is no logger {strangers[0]}",
            explanation,
            ["logger"],
            fixes,
        )


@RULES.rule()
def a_logger_can_be_plotted(config: Config) -> Iterator[Finding]:
    plotted = framework_of(config.settings.command).data.get("plotted_loggers")
    given = config.texts("logger")
    if plotted and not set(given).intersection(plotted):
        explanation = f"Trainmedic reads {', '.join(plotted)}, and the run has none of them."
        fixes = [setting(config, "logger", f"[{','.join(['console', *given])}]")]
        yield fault(
            config,
            "no-metrics",
            "config",
            "There will be no metrics to plot",
            explanation,
            ["logger"],
            fixes,
            "warning",
        )


@RULES.rule()
def the_run_saves(config: Config) -> Iterator[Finding]:
    is_off = config.maybe("save_strategy") == "no"
    if (is_off or config.number("save_every") <= 0) and not config.maybe("trainer.val_only"):
        at_the_end = (
            framework_of(config.settings.command).data.get("last_step_is_saved", True)
            and not is_off
        )
        title = "The run saves only at its end" if at_the_end else "The run never saves"
        name, value = ("save_strategy", "steps") if is_off else ("save_every", _USUAL_STEPS)
        explanation = "A crash or a stop then loses all that it has learned."
        yield fault(
            config,
            "never-saves",
            "checkpoint",
            title,
            explanation,
            [name],
            [setting(config, name, value)],
            "warning",
        )
