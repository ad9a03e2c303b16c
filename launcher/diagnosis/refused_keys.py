"""Corrects a config file's key that the program passed on as a keyword, as in `Config(**keys)`."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest
from ...triage.parsing.frames import library_of
from ...triage.parsing.log import Log
from ..options.by_name import OptionsByName
from ..options.config import Config
from ..options.program_source import Module, keywords, read_module, with_local_imports

_REFUSAL = re.compile(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'")
_SIMILARITY = 0.7


def with_corrected_keys(
    findings: tuple[Finding, ...], log: Log, config: Config
) -> tuple[Finding, ...]:
    """Blames the config file, if the cause of a failure has no fix that can be applied."""
    if not findings or any(fix.safety != "manual" for fix in findings[0].fixes):
        return findings
    cause, *rest = findings
    line = cause.evidence and cause.evidence.line
    raised = next((item for item in log.exceptions if line in {n.number for n in item.lines}), None)
    if not raised or not (refusal := _REFUSAL.search(raised.text)):
        return findings
    callee, keyword = refusal[1].removesuffix(".__init__"), refusal[2]
    keys = [name for name in config.file_values if name.rpartition(".")[2] == keyword]
    own = [frame for frame in raised.all_frames if not library_of(frame)]
    if len(keys) != 1 or not own:
        return findings
    key, name, caller = keys[0], callee.rpartition(".")[2], read_module(config.path(own[-1].path))
    if any(keyword in keywords(call) for call in caller.calls_of(name)):
        return findings  # the code itself names it, so it did not come from the file
    parameters = set(_parameters(name, with_local_imports(caller, config.settings.folder)))
    corrected = replace(
        cause,
        kind="config",
        title=f"{callee} has no option {keyword}",
        explanation=f"The config file sets `{key}`, and `{callee}` takes nothing of that name.",
        fixes=tuple(_fixes(key, parameters, config)),
        options=(key,),
    )
    return corrected, *rest


def _fixes(key: str, parameters: set[str], config: Config) -> Iterator[Fix]:
    keyword = key.rpartition(".")[2]
    section = key.removesuffix(keyword)
    unset = (name for name in parameters if not config.is_set(section + name))
    if meant := closest(keyword, unset, _SIMILARITY):
        changes = {key: None, section + meant: OptionsByName(config).replaced(key, "", "")}
        detail = "That is the nearest name; see that it fits."
        yield Fix(f"Use {meant}", detail, "changes-training", changes)
    yield Fix(f"Remove {key}", "What it was meant to set is lost.", "changes-training", {key: None})


def _parameters(name: str, modules: Iterable[Module]) -> Iterator[str]:
    """Yields the parameters of a function, a class or a dataclass in the user's own files."""
    for module in modules:
        for node in ast.walk(module.tree):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
                yield from _declared_by(node)


def _declared_by(node: ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield from (item.arg for item in (*node.args.args, *node.args.kwonlyargs))
        return
    for item in node.body:
        if isinstance(item, ast.AnnAssign):
            yield ast.unparse(item.target)
        elif isinstance(item, ast.FunctionDef) and item.name == "__init__":
            yield from _declared_by(item)
