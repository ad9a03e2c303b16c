"""Keeps secrets out of stored settings, and puts them back for a relaunch."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.secrets import is_secret
from . import Settings

_PLACEHOLDER = re.compile(r"<secret:(\w+)>")
_SETTING_IN_SCRIPT = re.compile(
    r"""(?<![\w.+-])(?P<name>--[\w-]+(?= +[^\s-])|[\w.+-]+(?==))(?:=| +)"""
    r"""(?P<quote>['"])?(?P<value>(?(quote)(?:(?!(?P=quote)).)+|(?:<secret:\w+>|[^\s;&|'"])+))"""
)


class MissingSecret(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"This run needs the secret {name}, which is not stored. Set that variable."
        )
        self.name = name


def without_secrets(settings: Settings) -> Settings:
    env = {
        name: _placeholder(name) if is_secret(name, value, is_variable=True) else value
        for name, value in settings.env.items()
    }
    command = list(settings.command)
    for at, word in enumerate(settings.command):
        name, equals, value = word.partition("=")
        flag = settings.command[at - 1] if at else ""
        is_flags_value = flag.startswith("--") and "=" not in flag and not word.startswith("-")
        if is_flags_value and _is_secret(flag, word):
            command[at] = _placeholder(flag)
        elif re.fullmatch(r"-[a-z]*c", flag) and " " in word:
            script = _SETTING_IN_SCRIPT.sub(_withheld_from_script, word)
            command[at] = _placeholder(f"argument_{at}") if _is_secret("", script) else script
        elif equals and " " not in name and _is_secret(name, value):
            command[at] = f"{name}={_placeholder(name)}"
        elif _is_secret("", word):
            command[at] = _placeholder(f"argument_{at}")
    pre_command = _SETTING_IN_SCRIPT.sub(_withheld_from_script, settings.pre_command)
    if inputs := settings.script_inputs:
        hidden = without_secrets(Settings(inputs.arguments, env=inputs.variables))
        # A script's argument has no name, so only its later use shows that it is a secret.
        shown = "\0".join([*command, *env.values()])
        used = "\0".join([*settings.command, *settings.env.values()])

        def kept(name: str, text: str) -> str:
            return _placeholder(name) if text in used and text not in shown else text

        inputs = replace(
            inputs,
            arguments=tuple(kept("argument", text) for text in hidden.command),
            variables={name: kept(name, text) for name, text in hidden.env.items()},
        )
    return replace(
        settings, command=tuple(command), env=env, pre_command=pre_command, script_inputs=inputs
    )


def secrets_of(settings: Settings) -> dict[str, str]:
    """Returns what `with_secrets` needs in order to undo `without_secrets`."""
    hidden, found = without_secrets(settings), dict[str, str]()
    sides = ((*item.command, *item.env.values(), item.pre_command) for item in (hidden, settings))
    for template, text in zip(*sides, strict=True):
        parts = _PLACEHOLDER.split(template)
        if parts[1:] and (
            values := re.fullmatch("(.+?)".join(map(re.escape, parts[::2])), text, re.DOTALL)
        ):
            found |= dict(zip(parts[1::2], values.groups(), strict=True))
    return found


def with_secrets(settings: Settings, typed: Mapping[str, str]) -> Settings:
    def secret(placeholder: re.Match[str]) -> str:
        value = typed.get(placeholder[1]) or os.environ.get(placeholder[1])
        if not value:
            raise MissingSecret(placeholder[1])
        return value

    return replace(
        settings,
        command=tuple(_PLACEHOLDER.sub(secret, word) for word in settings.command),
        env={name: _PLACEHOLDER.sub(secret, value) for name, value in settings.env.items()},
        pre_command=_PLACEHOLDER.sub(secret, settings.pre_command),
    )


def _is_secret(name: str, value: str) -> bool:
    """A name such as `runtime_env.env_vars.SLACK_TOKEN` ends in a variable's."""
    return is_secret(name, value, is_variable=name.rpartition(".")[2].isupper())


def _withheld_from_script(setting: re.Match[str]) -> str:
    """Of `bash -c SCRIPT`, only the value goes, so that a relaunch runs the same script."""
    name, value = setting["name"], setting["value"]
    if value.startswith("$") or not _is_secret(name, value):
        return setting[0]
    return setting[0].removesuffix(value) + _placeholder(name)


def _placeholder(name: str) -> str:
    variable = re.sub(r"\W", "_", name.lstrip("+-"))
    return f"<secret:{variable if variable == name else variable.upper()}>"
