"""Imports run one way: app -> launcher -> triage -> resources."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["resources", "triage", "launcher", "app"]


def imported_by(path):
    package = ["trainmedic", *path.relative_to(ROOT).parent.parts]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def imports(layer):
    found = [(path, name) for path in (ROOT / layer).rglob("*.py") for name in imported_by(path)]
    assert found
    return found


@pytest.mark.parametrize("layer", LAYERS)
def test_no_layer_imports_a_higher_one(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert [i for i in imports(layer) if i[1][0] == "trainmedic" and i[1][1] not in allowed] == []


@pytest.mark.parametrize("layer", LAYERS)
def test_only_the_window_imports_qt(layer):
    users = {path.parent for path, name in imports(layer) if name[0] in {"PySide6", "pyqtgraph"}}
    assert all(folder.is_relative_to(ROOT / "app" / "window") for folder in users)


@pytest.mark.parametrize("layer", ["triage", "launcher", "app"])
def test_the_app_imports_neither_torch_nor_ray(layer):
    assert [item for item in imports(layer) if item[1][0] in {"torch", "ray"}] == []
