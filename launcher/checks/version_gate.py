"""Reads which versions of vLLM a copy of verl accepts, from the conditions that it has at import.

The conditions are evaluated as data. Where one is not understood, there is no verdict.
"""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from ..options.comparisons import COMPARISONS
from ..options.program_source import Module, last_name, read_module

_FILE = "third_party/vllm/__init__.py"
_VARIABLE = "package_version"
# The module that must be installed for each of verl's own tests to hold.
_TESTED_MODULES = {"is_sglang_available": "sglang", "is_npu_available": "torch_npu"}


class Gate(NamedTuple):
    source: Module
    installed: Collection[str]  # the modules that the interpreter has

    def refusing_line(self, version: str) -> int | None:
        """Returns the line that raises an error for this version, if one surely does."""
        with suppress(ValueError, TypeError):
            return self._raising(self.source.tree.body, version)
        return None

    def accepts(self, version: str) -> bool:
        with suppress(ValueError, TypeError):
            return bool(self.named_versions()) and not self._raising(self.source.tree.body, version)
        return False

    def named_versions(self) -> list[str]:
        """Returns the versions in its conditions, the oldest first."""
        return _named_versions(self.source)

    def _raising(self, statements: Sequence[ast.stmt], version: str) -> int | None:
        for node in statements:
            if isinstance(node, ast.Raise):
                return node.lineno
            if isinstance(node, ast.Assert) and not self._value(node.test, version):
                return node.lineno
            if isinstance(node, ast.If):
                branch = node.body if self._value(node.test, version) else node.orelse
                if line := self._raising(branch, version):
                    return line
        return None

    def _value(self, node: ast.expr, version: str) -> Any:
        """Raises ValueError for an expression that it does not know."""
        match node:
            case ast.Constant():
                return node.value
            case ast.Name() if node.id == _VARIABLE:
                return version
            case ast.Name() | ast.Call() if (name := _name_of(node)) in _TESTED_MODULES:
                return _TESTED_MODULES[name] in self.installed
            case ast.List() | ast.Tuple() | ast.Set():
                return [self._value(item, version) for item in node.elts]
            case ast.UnaryOp(op=ast.Not()):
                return not self._value(node.operand, version)
            case ast.BoolOp():
                combine = all if isinstance(node.op, ast.And) else any
                return combine(self._value(item, version) for item in node.values)
            case ast.Compare():
                values = [self._value(item, version) for item in (node.left, *node.comparators)]
                pairs = zip(node.ops, values, values[1:], strict=False)
                return all(COMPARISONS[type(sign)](left, right) for sign, left, right in pairs)
            case ast.Call(args=[argument]) if _name_of(node) in {"parse", "Version"}:
                return Version(self._value(argument, version))
            case ast.Call(func=ast.Attribute(attr="startswith", value=text), args=[argument]):
                return str(self._value(text, version)).startswith(self._value(argument, version))
            case _:
                raise ValueError(ast.dump(node))


def gate_of(package: Path, installed: Collection[str]) -> Gate:
    """Returns a gate that neither accepts nor refuses, if the package has none."""
    return Gate(read_module(package / _FILE), installed)


@lru_cache(maxsize=8)
def _named_versions(source: Module) -> list[str]:
    tests = (node.test for node in ast.walk(source.tree) if isinstance(node, ast.If))
    constants = (node for test in tests for node in ast.walk(test))
    texts = {str(node.value) for node in constants if isinstance(node, ast.Constant)}
    with suppress(ValueError):
        return sorted((text for text in texts if re.match(r"\d+\.\d", text)), key=Version)
    return []


def _name_of(node: ast.expr) -> str:
    return last_name(node.func if isinstance(node, ast.Call) else node)
