"""Writes settings as a shell script."""

import shlex

from ..options.runtime_env import as_submit_command
from ..settings import Settings, shell_text
from ..settings.secret_placeholders import without_secrets
from ..settings.shell_variables import is_assignable
from ..settings.variables import implied
from .export_companions import companion_rows, with_filled_references
from .secret_variables import from_environment, snippet_from_environment


def as_script(settings: Settings) -> str:
    """Secrets are taken from the environment of whoever runs it."""
    shown = as_submit_command(with_filled_references(without_secrets(settings)))
    rows = ["#!/usr/bin/env bash", "set -e", f"cd {shlex.quote(shown.folder)}"]
    if "/" in (shown.interpreter or "") and (shown.interpreter,) != shown.command[:1]:
        rows.append(f'export PATH={shlex.quote(str(shown.interpreter).rpartition("/")[0])}:"$PATH"')
    variables = {**shown.env, **implied(shown)}
    rows += [
        from_environment(f"export {name}={shlex.quote(text)}")
        for name, text in variables.items()
        if is_assignable(name)
    ]
    others = {name: text for name, text in variables.items() if not is_assignable(name)}
    rows += [snippet_from_environment(snippet)] if (snippet := shown.pre_command.strip()) else []
    rows += map(from_environment, companion_rows(shown))
    rows += ["", from_environment(shell_text(shown.command, others)) + ' "$@"']
    return "\n".join(rows) + "\n"
