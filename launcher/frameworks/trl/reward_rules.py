"""Holds TRL's reward functions against the installed trainer's call and the data's columns."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ....triage.core.findings import Finding
from ....triage.core.roles import Role
from ...options.config import Config, Unknown
from ...options.program_source import Module, keywords, module_path, read_module
from ...options.reward_source import Call, plain_function, signature_findings
from ...options.rules import Rules
from .commands import own_script
from .splits import training_columns

RULES = Rules("TRL")

_OPTION = "reward_funcs"
_TRAINERS = {"grpo": "GRPOTrainer", "rloo": "RLOOTrainer"}
_NOT_PASSED_ON = {"prompt", "completion", "completion_ids"}
# The trainers' files are too long to parse at every start.
_CALL = re.compile(r"reward_func\(\s*((?:\w+=\w+,\s*)+)\*\*reward_kwargs")
_ADDED = re.compile(r'(?m)^( +)reward_kwargs\["(\w+)"\] = ')
_METHOD_BODY = " " * 8


@lru_cache(maxsize=4)
def _keywords_in(trainer: Module) -> tuple[list[str], list[str]]:
    """Returns the keywords that the trainer always gives a reward, and those that it may give."""
    call = _CALL.search(trainer.text)
    added: list[tuple[str, str]] = _ADDED.findall(trainer.text)
    always = [name for indent, name in added if indent == _METHOD_BODY]
    named: list[str] = re.findall(r"(\w+)=", call[1]) if call else []
    return (named + always if named else []), [name for _, name in added]


def _call(config: Config, method: str, columns: list[str]) -> Call:
    """Returns how the installed trainer calls a reward. Without columns, it may pass any."""
    if not config.schema.folder:
        raise Unknown(_OPTION)
    trainer = read_module(Path(config.schema.folder, f"trainer/{method}_trainer.py"))
    always, possible = _keywords_in(trainer)
    if not always:
        raise Unknown(_OPTION)
    names = dict.fromkeys([*always, *(name for name in columns if name not in _NOT_PASSED_ON)])
    return Call(0, tuple(names), possible if columns else None, has_columns=True)


def _modules_with(config: Config, name: str) -> Iterator[Module]:
    """Yields the project's module for `module.function`, or else those with TRL's own rewards."""
    folder = config.path(".")
    if "." not in name:
        own = Path(config.schema.folder or folder, "rewards").glob("*.py")
        yield from (module for module in map(read_module, own) if f"def {name}(" in module.text)
    elif path := module_path(name, folder, folder):
        yield read_module(path)


@RULES.rule()
def rewards_take_what_they_get(config: Config) -> Iterator[Finding]:
    method = own_script(config.settings.command)
    if method not in _TRAINERS or not (names := config.texts(_OPTION)):
        return
    columns = [] if config.is_on("remove_unused_columns") else training_columns(config)
    call = _call(config, method, columns)
    for name in names:
        for module in _modules_with(config, name):
            function = plain_function(module.tree.body, name.rpartition(".")[2])
            if function and not name.startswith("get_"):  # TRL calls those to make the reward
                yield from signature_findings(config, module, function, [call], _OPTION)


@RULES.rule()
def a_scripts_own_rewards_take_what_they_get(config: Config) -> Iterator[Finding]:
    script = read_module(config.path(config.text(Role.SCRIPT)))
    for method, trainer in _TRAINERS.items():
        for call in script.calls_of(trainer) if f"class {trainer}" not in script.text else ():
            given = keywords(call, "model", _OPTION).get(_OPTION)
            for item in given.elts if isinstance(given, ast.List) else [given]:
                name = item.id if isinstance(item, ast.Name) else ""
                if function := plain_function(script.tree.body, name):
                    calls = [_call(config, method, [])]
                    yield from signature_findings(config, script, function, calls, Role.SCRIPT)
