"""Spells a Hydra program's arguments: its overrides, and flags such as `--config-name`."""

import re
from collections.abc import Sequence

from ...options.config import Config
from ...settings.syntax import Argument, Overrides

CONFIG_NAME, CONFIG_PATH, CONFIG_DIR = "--config-name", "--config-path", "--config-dir"
CONFIG_FLAGS = (CONFIG_NAME, CONFIG_PATH, CONFIG_DIR)
MULTIRUN = "--multirun"
_SHORT_FLAGS = {"-cn": CONFIG_NAME, "-cp": CONFIG_PATH, "-cd": CONFIG_DIR, "-m": MULTIRUN}
_OTHERS_WITH_VALUES = {"--cfg", "-c", "--package", "-p", "--experimental-rerun"}
_SWITCHES = ("--run", "--resolve", "--help", "--hydra-help", "--version", "--info")
_HYDRAS_FLAGS = (*_SHORT_FLAGS.values(), *_OTHERS_WITH_VALUES, *_SWITCHES, "--shell-completion")
# The shell splits an override at each blank, as in `lr = 1` and `tags=[a, b]`.
_SPLIT_OVERRIDE = re.compile(r"\+{0,2}([A-Za-z_][\w.@/-]*) ?=? ?(.*)", re.DOTALL)


class HydraArguments(Overrides):
    """A flag's name keeps its dashes, so that it cannot be taken for a key of the config."""

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for word in words:
            flag, equals, value = word.partition("=")
            last = arguments[-1] if arguments else None
            if last and _takes(last, word):
                arguments[-1] = Argument(last.name, last.name and word, (*last.words, word))
            elif last and (whole := self._continued(last, word)):
                arguments[-1] = whole
            elif word.startswith("-"):
                name = _name(flag)
                arguments.append(Argument(name, name and (value if equals else "true"), (word,)))
            else:
                arguments += super().split([word])
        return arguments

    def _continued(self, argument: Argument, word: str) -> Argument | None:
        """Returns the unfinished override with this word added, unless that starts another."""
        if self._OVERRIDE.fullmatch(word) or re.match(r"~\w|-\D", word):
            return None
        start = _SPLIT_OVERRIDE.fullmatch(" ".join(argument.words))
        if not start or not _is_unfinished(start[2]):
            return None
        words = (*argument.words, word)
        whole = _SPLIT_OVERRIDE.fullmatch(" ".join(words))
        return whole and Argument(whole[1], whole[2], words)

    def place_for_new(self, arguments: Sequence[Argument]) -> int:
        """Overrides must stand together: argparse refuses them on both sides of a flag."""
        places = [at for at, item in enumerate(arguments) if not item.words[0].startswith("-")]
        return places[-1] + 1 if places else len(arguments)

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        if name.startswith("~") or name == MULTIRUN:
            return (name,)
        if name.startswith("-") and like and like.words[1:]:
            return (like.words[0], value)
        return super().spell(name, value, like)


def is_multirun(config: Config) -> bool:
    script = config.schema.hydra_script
    if (script and script.is_multirun) or "hydra.mode=MULTIRUN" in config.words:
        return True
    return config.syntax.read(config.words, MULTIRUN) is not None


def _is_unfinished(value: str) -> bool:
    is_open = value.startswith(("[", "{")) and not value.endswith(("]", "}"))
    return not value or value.endswith(",") or is_open


def _name(flag: str) -> str | None:
    """Names the flags that a fix may change, and those that Hydra does not have."""
    if flag in _SHORT_FLAGS or not flag.startswith("--"):
        return _SHORT_FLAGS.get(flag)
    meant = [known for known in _HYDRAS_FLAGS if known.startswith(flag)]  # argparse abbreviates
    if len(meant) != 1:
        return flag
    return meant[0] if meant[0] in _SHORT_FLAGS.values() else None


def _takes(argument: Argument, word: str) -> bool:
    """Returns whether the word is the value of the flag before it."""
    flag = argument.words[0]
    if not flag.startswith("-") or "=" in flag or argument.words[1:] or word.startswith("--"):
        return False
    if argument.name in CONFIG_FLAGS or flag in _OTHERS_WITH_VALUES:
        return True
    may_take_one = argument.name not in {None, MULTIRUN} or flag in {"--info", "-i"}
    return may_take_one and "=" not in word
