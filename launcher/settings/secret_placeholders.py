"""Keeps secrets out of stored settings, and puts them back for a relaunch."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from ...triage.core.errors import UserError
from ...triage.core.secret_forms import (
    SHORTEST_IN_PROSE,
    find_secrets,
    find_values,
    replaced,
    without_overlaps,
)
from ...triage.core.secret_names import demand_of, meets
from ...triage.core.secrets import is_secret, remember, secret_values
from . import Settings
from .companion_views import with_texts
from .script_inputs import ScriptInputs

PLACEHOLDER = re.compile(r"<secret:(\w+)>")

_SCRIPT_FLAG = re.compile(r"-[a-z]*c")
_OPTION = re.compile(r"([\w.+@/~-]+)=(.*)", re.DOTALL)


_found_in = lru_cache(maxsize=4096)(find_secrets)  # a sweep's members share most of their words


class MissingSecret(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"This run needs the secret {name}, which is not stored. Set that variable."
        )
        self.name = name


def without_secrets(settings: Settings) -> Settings:
    """Returns the settings with a placeholder for each secret. Two secrets never share one."""
    return _withheld(settings)[0]


def secrets_of(settings: Settings) -> dict[str, str]:
    """Returns what `with_secrets` needs in order to undo `without_secrets`."""
    return _withheld(settings)[1]


def with_secrets(settings: Settings, typed: Mapping[str, str]) -> Settings:
    """Fills in the placeholders. From then on, this process masks all of the settings' secrets."""

    def secret(placeholder: re.Match[str]) -> str:
        value = typed.get(placeholder[1]) or os.environ.get(placeholder[1])
        if not value:
            raise MissingSecret(placeholder[1])
        return value

    filled = _with_texts(settings, lambda text: PLACEHOLDER.sub(secret, text))
    remember(secrets_of(filled).values())
    return filled


def _with_texts(settings: Settings, change: Callable[[str], str]) -> Settings:
    """Changes each text that may hold a secret which the run needs."""
    return replace(
        settings,
        command=tuple(map(change, settings.command)),
        env={name: change(text) for name, text in settings.env.items()},
        pre_command=change(settings.pre_command),
        ray_address=settings.ray_address and change(settings.ray_address),
        runtime_env=change(settings.runtime_env),
        packages=tuple(map(change, settings.packages)),
        companions=tuple(with_texts(item, change) for item in settings.companions),
    )


def _withheld(settings: Settings) -> tuple[Settings, dict[str, str]]:
    vault = _Vault(set(PLACEHOLDER.findall(repr(settings))))
    hidden = replace(
        settings,
        # These two come first, so that each variable's secret has that variable's name.
        env=vault.variables(settings.env),
        pre_command=vault.text(settings.pre_command, "setup", shortest=1),
        command=vault.command(settings.command),
        ray_address=settings.ray_address and vault.text(settings.ray_address, "ray_address"),
        runtime_env=vault.text(settings.runtime_env, "runtime_env", shortest=1),
        packages=tuple(vault.text(text, "package") for text in settings.packages),
        companions=tuple(
            replace(
                item,
                env=vault.variables(item.env),
                command=vault.command(item.command),
                ready=vault.text(item.ready, "ready"),
            )
            for item in settings.companions
        ),
    )
    # A shell or an import may have expanded `$WANDB_API_KEY` where nothing names it as a secret.
    copies = {
        value: name
        for name, value in (*secret_values(os.environ), *vault.values.items())
        if meets("mixed", value)
    }
    hidden = _with_texts(hidden, lambda text: vault.copies(text, copies))
    needed = dict(vault.values)
    if inputs := settings.script_inputs:
        hidden = replace(hidden, script_inputs=vault.script_inputs(inputs, copies))
    return hidden, needed


class _Vault:
    """Takes the secrets out of texts, and keeps each under a variable's name of its own."""

    def __init__(self, taken_names: set[str]) -> None:
        self._taken = taken_names
        self.values: dict[str, str] = {}

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        def hidden(name: str, value: str) -> str:
            if PLACEHOLDER.search(value) or not is_secret(name, value, is_variable=True):
                return self.text(value, name)
            return self._placeholder(name, value)

        return {name: hidden(name, value) for name, value in env.items()}

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(self._word(words, at) for at in range(len(words)))

    def _word(self, words: Sequence[str], at: int) -> str:
        word, before = words[at], words[at - 1] if at else ""
        is_flags_value = before.startswith("--") and "=" not in before and not word.startswith("-")
        if is_flags_value and meets(demand_of(before), word):
            return self._placeholder(before, word)
        if _SCRIPT_FLAG.fullmatch(before) and " " in word:
            return self.text(word, f"argument_{at}", shortest=1)
        option = _OPTION.fullmatch(word)
        if option and meets(demand_of(option[1]), option[2]):
            return f"{option[1]}={self._placeholder(option[1], option[2])}"
        if "login" in words[:at]:  # only the words before it show that it is a secret
            line = " ".join(words[: at + 1])
            for start, end, name in find_secrets(line):
                if (start, end) == (len(line) - len(word), len(line)):
                    return self._placeholder(name, word)
        name = before if is_flags_value else f"argument_{at}"
        return self.text(word, name, shortest=SHORTEST_IN_PROSE if " " in word else 1)

    def text(self, text: str, unnamed: str, shortest: int = SHORTEST_IN_PROSE) -> str:
        found = _found_in(text, shortest)
        return replaced(text, found, lambda name, value: self._placeholder(name or unnamed, value))

    def copies(self, text: str, names: Mapping[str, str]) -> str:
        """Takes out these values, which are known to be secrets, wherever they stand."""
        if not names:
            return text
        return replaced(text, without_overlaps(find_values(text, names)), self._placeholder)

    def script_inputs(self, inputs: ScriptInputs, copies: Mapping[str, str]) -> ScriptInputs:
        """A script's argument has no name, so only its later use shows that it is a secret."""
        names = {value: name for name, value in self.values.items()}

        def hidden(text: str) -> str:
            return f"<secret:{names[text]}>" if text in names else self.copies(text, copies)

        variables = self.variables(inputs.variables)
        return replace(
            inputs,
            arguments=tuple(map(hidden, self.command(inputs.arguments))),
            variables={name: hidden(text) for name, text in variables.items()},
        )

    def _placeholder(self, name: str, value: str) -> str:
        variable = re.sub(r"\W|^(?=\d)", "_", name.lstrip("+-"), flags=re.ASCII) or "_"
        variable = variable if variable == name else variable.upper()
        free, number = variable, 1
        while free in self._taken or self.values.get(free, value) != value:
            number += 1
            free = f"{variable}_{number}"
        self.values[free] = value
        return f"<secret:{free}>"
