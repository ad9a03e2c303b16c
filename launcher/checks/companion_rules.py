"""Checks that a run's companions can start, and that they fit with the trainer."""

from collections.abc import Iterator

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ..frameworks.companion_options import trainers_values
from ..frameworks.servers import known_server
from ..host.environment import require_startable
from ..options.config import Config
from ..options.rules import finding, manual_fix
from ..settings.companion_references import companion_texts, port_names
from ..settings.companion_views import own_settings


def companion_findings(config: Config, *, is_for_here: bool, is_local: bool) -> Iterator[Finding]:
    if config.settings.companions and not is_local:
        yield finding(
            config,
            "companion-on-cluster",
            "config",
            "A cluster run cannot have companions",
            "They would run on this machine, and the job on another.",
            fixes=[manual_fix("Remove them", "Start those servers on the cluster.")],
        )
        return
    yield from _unfilled_references(config)
    yield from _shared_gpus(config)
    if is_for_here:
        yield from _missing_programs(config)


def _unfilled_references(config: Config) -> Iterator[Finding]:
    settings = config.settings
    for reference, value in trainers_values(config).items():
        if value is None:
            names = reference.split("|")
            title = f"A companion takes the trainer's {names[-1]}, which has no value"
            explanation = f"`<option:{reference}>` stands for that value."
            fix = manual_fix("Set that option", "Or write the value in the companion's command.")
            yield finding(
                config,
                "companion-reference",
                "config",
                title,
                explanation,
                options=names,
                fixes=[fix],
            )
    served = port_names(companion_texts(settings))
    for name in port_names((*settings.command, *settings.env.values())):
        if name not in served:
            title = f"No companion has the port {name}"
            explanation = f"`<port:{name}>` is filled in only if a companion names it too."
            fix = manual_fix("Add that companion", "Or write the port's number.")
            yield finding(
                config,
                "companion-reference",
                "config",
                title,
                explanation,
                fixes=[fix],
                severity="warning",
            )


def _shared_gpus(config: Config) -> Iterator[Finding]:
    settings = config.settings
    visible = config.variable("CUDA_VISIBLE_DEVICES")
    if settings.gpus is not None:
        visible = ",".join(map(str, settings.gpus))
    for companion in settings.companions:
        server = known_server(companion.command)
        if not server or not server.roles or companion.gpus == () or visible == "":
            continue
        if companion.gpus is None and "CUDA_VISIBLE_DEVICES" not in companion.env:
            why = "It names no GPUs, and so gets the trainer's."
        elif visible is None:
            why = "The trainer names no GPUs, and so sees the companion's too, unless it is queued."
        elif shared := set(visible.split(",")).intersection(map(str, companion.gpus or ())):
            why = f"Both have GPU {', '.join(sorted(shared))}."
        else:
            continue
        yield finding(
            config,
            "companion-shares-gpu",
            "resources",
            f"The companion {companion.name} shares a GPU with the trainer",
            f"{why} Such a server takes most of a GPU's memory, and NCCL cannot send weights "
            "between two processes on one GPU.",
            fixes=[manual_fix("Give each its own GPUs", "Name GPUs for both, without overlap.")],
            severity="warning",
            values={"companion": companion.name},
        )


def _missing_programs(config: Config) -> Iterator[Finding]:
    for companion in config.settings.companions:
        try:
            require_startable(own_settings(config.settings, companion))
        except UserError as error:
            yield finding(
                config,
                "companion-cannot-start",
                "dependency",
                f"The companion {companion.name} cannot start",
                str(error),
                fixes=[manual_fix("Correct its command", "Or pick the interpreter that has it.")],
                # The program of untrusted settings is looked for on the user's own PATH only.
                severity="error" if config.settings.trusted == "all" else "warning",
                values={"companion": companion.name},
            )
