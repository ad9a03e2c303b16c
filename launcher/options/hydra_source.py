"""Reads from a script's source where its Hydra config is, and which options it uses."""

import ast
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .program_source import Module, keywords, last_name, literal, read_module

RUN_DIR = "hydra.run.dir"
RUN_DIR_REFERENCE = re.compile(r"\$\{hydra:(?:runtime\.output_dir|run\.dir)\}")
_CONFIG_VARIABLES = {"cfg", "config", "conf"}


class HydraEntry(NamedTuple):
    script: Path
    config_path: str | None  # None where only running the script could give it
    config_name: str | None
    changes_folder: bool  # by default, as before Hydra 1.2
    reads_run_dir: bool


def hydra_entry(script: Path) -> HydraEntry | None:
    """Returns what the script's `@hydra.main` says, or None if it has none."""
    return _entry(read_module(script))


@lru_cache(maxsize=32)
def _entry(module: Module) -> HydraEntry | None:
    if "hydra" not in module.text:
        return None
    names = {"hydra.main", *(["main"] if "hydra.main" in module.imports else [])}
    calls = (call for call in module.calls_of("main") if ast.unparse(call.func) in names)
    if not (call := next(calls, None)):
        return None
    given = keywords(call, "config_path", "config_name", "version_base")
    for unpacked in (module.assigned(item.value) for item in call.keywords if not item.arg):
        if isinstance(unpacked, ast.Dict):
            given |= dict(zip(map(literal, unpacked.keys), unpacked.values, strict=True))
    values = {name: literal(module.assigned(node), ...) for name, node in given.items()}
    path, name = values.get("config_path") or ".", values.get("config_name")
    return HydraEntry(
        module.path,
        path if isinstance(path, str) else None,
        name if isinstance(name, str) else None,
        changes_folder=values.get("version_base", "1.1") == "1.1",
        reads_run_dir="runtime.output_dir" in module.text,
    )


@lru_cache(maxsize=64)
def keys_in_code(module: Module) -> frozenset[str]:
    """Returns the options that it reads as `cfg.a.b`, `cfg["a"]` or `cfg.get("a")`."""
    called = {call.func for call in module.calls}
    nodes = (node for node in ast.walk(module.tree) if isinstance(node, ast.expr))
    return frozenset(key for node in nodes if node not in called and (key := _key(node)))


def _key(node: ast.expr) -> str | None:
    """Returns the dotted name that an expression reads, which is empty for the config itself."""
    if isinstance(node, ast.Name):
        return "" if node.id in _CONFIG_VARIABLES else None
    if isinstance(node, ast.Attribute):
        owner, name = node.value, node.attr
    elif isinstance(node, ast.Subscript):
        owner, name = node.value, literal(node.slice)
    elif isinstance(node, ast.Call) and node.args and isinstance(node.func, ast.Attribute):
        owner, name = node.func.value, last_name(node.func) == "get" and literal(node.args[0])
    else:
        return None
    section = _key(owner) if isinstance(name, str) else None
    return None if section is None else f"{section}.{name}".lstrip(".")
