"""Spells a Hydra program's arguments: its overrides, and flags such as `--config-name`."""

from collections.abc import Sequence

from ...settings.syntax import Argument, Overrides

CONFIG_NAME, CONFIG_PATH, CONFIG_DIR = "--config-name", "--config-path", "--config-dir"
_SHORT_FLAGS = {"-cn": CONFIG_NAME, "-cp": CONFIG_PATH, "-cd": CONFIG_DIR}
_OTHERS_WITH_VALUES = {"--cfg", "-c", "--package", "-p", "--experimental-rerun"}
_SWITCHES = ("--multirun", "--run", "--resolve", "--help", "--hydra-help", "--version", "--info")
_HYDRAS_FLAGS = (*_SHORT_FLAGS.values(), *_OTHERS_WITH_VALUES, *_SWITCHES, "--shell-completion")


class HydraArguments(Overrides):
    """A flag's name keeps its dashes, so that it cannot be taken for a key of the config."""

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for word in words:
            flag, equals, value = word.partition("=")
            if arguments and _takes(arguments[-1], word):
                last = arguments[-1]
                arguments[-1] = Argument(last.name, last.name and word, (*last.words, word))
            elif word.startswith("-"):
                name = _name(flag)
                arguments.append(Argument(name, name and (value if equals else "true"), (word,)))
            else:
                arguments += super().split([word])
        return arguments

    def place_for_new(self, arguments: Sequence[Argument]) -> int:
        """Overrides must stand together: argparse refuses them on both sides of a flag."""
        places = [at for at, item in enumerate(arguments) if not item.words[0].startswith("-")]
        return places[-1] + 1 if places else len(arguments)

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        if name.startswith("~"):
            return (name,)
        if name.startswith("-") and like and like.words[1:]:
            return (like.words[0], value)
        return super().spell(name, value, like)


def _name(flag: str) -> str | None:
    """Names the flags that choose the config, and those that Hydra does not have."""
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
    if argument.name in _SHORT_FLAGS.values() or flag in _OTHERS_WITH_VALUES:
        return True
    return (bool(argument.name) or flag in {"--info", "-i"}) and "=" not in word
