"""Writes a run's companions as lines of a shell script."""

import shlex
from pathlib import Path

from ..frameworks.companion_options import with_trainers_options
from ..host.environment import free_port
from ..settings import Settings
from ..settings.companion import LOG_LINE, Companion
from ..settings.companion_references import RUN_KEY, with_filled_ports
from ..settings.companion_views import TRAINERS_VARIABLES, own_settings
from ..settings.variables import implied


def with_filled_references(settings: Settings) -> Settings:
    """A script has no Trainmedic behind it, so it gets ports that are free now."""
    return with_filled_ports(with_trainers_options(settings), lambda _: free_port())


def companion_rows(settings: Settings) -> list[str]:
    """Returns the lines that start each companion and wait for it. They need `set -e`."""
    if not settings.companions:
        return []
    rows = ["", "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT"]
    texts = (*settings.command, *(text for item in settings.companions for text in item.texts))
    if any(RUN_KEY in text for text in texts):
        rows.append(f"export {RUN_KEY}=key-$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')")
    for companion in settings.companions:
        log = f"companion-{companion.name}.log"
        rows += [f"{_start(settings, companion)} > {log} 2>&1 &", *_wait(companion, log)]
    return rows


def _start(settings: Settings, companion: Companion) -> str:
    env = dict(companion.env)
    if companion.gpus is not None:
        variable = "CUDA_VISIBLE_DEVICES"
        env[variable] = implied(own_settings(settings, companion))[variable]
    steps = [f"cd {shlex.quote(companion.folder)}"] if companion.folder else []
    if unset := [name for name in TRAINERS_VARIABLES if name in settings.env]:
        steps.append(f"unset {' '.join(unset)}")
    if "/" in (companion.interpreter or ""):
        programs = Path(settings.folder, companion.interpreter or "").parent
        steps.append(f'export PATH={shlex.quote(str(programs))}:"$PATH"')
    # `export` would evaluate the value of a variable such as OPTIND.
    variables = ["env", *(f"{name}={text}" for name, text in env.items())] if env else []
    command = shlex.join([*variables, *companion.command])
    return f"({'; '.join(steps)}; exec {command})" if steps else command


def _wait(companion: Companion, log: str) -> list[str]:
    check = companion.ready
    if not check:
        return []
    if check.startswith(LOG_LINE):
        test = f"grep -qsF -- {shlex.quote(check.removeprefix(LOG_LINE))} {log}"
    elif check.isdecimal():
        test = f"(: > /dev/tcp/localhost/{check}) 2>/dev/null"
    else:
        test = f"curl -sfL --noproxy '*' -m 3 -o /dev/null {shlex.quote(check)}"
    giving_up = "break" if companion.is_optional else "exit 1"
    return [
        f"deadline=$((SECONDS + {round(companion.ready_seconds)}))",
        f"until {test}; do",
        '  if ! kill -0 $! 2>/dev/null || [ "$SECONDS" -gt "$deadline" ]; then',
        f"    echo 'The companion {companion.name} did not get ready. See {log}.' >&2",
        f"    {giving_up}",
        "  fi",
        "  sleep 1",
        "done",
    ]
