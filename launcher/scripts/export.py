"""Writes settings as a shell script."""

import re
import shlex

from ..settings import Settings, shell_text
from ..settings.secret_placeholders import without_secrets
from ..settings.variables import implied

_SECRET = re.compile(r"<secret:(\w+)>")


def as_script(settings: Settings) -> str:
    """Secrets are taken from the environment of whoever runs it."""
    shown = without_secrets(settings)
    rows = ["#!/usr/bin/env bash", "set -e", f"cd {shlex.quote(shown.folder)}"]
    if "/" in (shown.interpreter or "") and (shown.interpreter,) != shown.command[:1]:
        rows.append(f'export PATH={shlex.quote(str(shown.interpreter).rpartition("/")[0])}:"$PATH"')
    variables = {**shown.env, **implied(shown)}
    rows += [
        _from_environment(f"export {name}={shlex.quote(text)}") for name, text in variables.items()
    ]
    rows += [_SECRET.sub(r"${\1}", shown.pre_command.strip())] if shown.pre_command.strip() else []
    rows += ["", _from_environment(shell_text(shown.command)) + ' "$@"']
    return "\n".join(rows) + "\n"


def _from_environment(quoted: str) -> str:
    """A placeholder is always inside single quotes, since it holds `<`."""
    return _SECRET.sub(r"""'"${\1:?}"'""", quoted)
