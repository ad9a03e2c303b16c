"""Reads the requirements that a project's own files state. It runs none of them."""

import ast
import configparser
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from packaging.requirements import InvalidRequirement, Requirement

from ....triage.core.package_names import normalized
from ..documents import UnreadableConfig, parse_document
from ..small_files import exists, read_small

_REQUIREMENT_FILES = ("requirements*.txt", "requirements*.in", "requirements/*.txt")
_OPTIONS_AND_COMMENT = re.compile(r"(?:^|\s)(?:#|--\w|\\$).*")
_MOST_LEVELS = 4


def project_root(folder: str) -> Path:
    """Returns the top of the checkout that holds the folder, or else the folder."""
    start = Path(folder).absolute()
    for parent in (start, *start.parents)[:_MOST_LEVELS]:
        if exists(parent / ".git") and parent != Path.home():
            return parent
    return start


def project_requirements(folder: str) -> dict[str, list[Requirement]]:
    """Returns them by normalized name, with those of the main files first."""
    found: dict[str, list[Requirement]] = {}
    for place in dict.fromkeys([Path(folder).absolute(), project_root(folder)]):
        for reader in (_requirement_files, _pyproject, _setup_cfg, _setup_py, _conda_file):
            for text in reader(place):
                with suppress(InvalidRequirement):
                    # One with a URL is not the registry's package of that name.
                    if not (requirement := Requirement(text.strip())).url:
                        found.setdefault(normalized(requirement.name), []).append(requirement)
    return found


def _requirement_files(folder: Path) -> Iterator[str]:
    for pattern in _REQUIREMENT_FILES:
        with suppress(OSError, ValueError):
            for path in sorted(folder.glob(pattern), key=lambda path: (len(path.name), path)):
                for line in read_small(path).splitlines():
                    yield _OPTIONS_AND_COMMENT.sub("", line)


def _pyproject(folder: Path) -> list[str]:
    with suppress(UnreadableConfig, AttributeError, TypeError):
        content = parse_document(read_small(folder / "pyproject.toml"), ".toml")
        project, tools = content.get("project", {}), content.get("tool", {})
        lists = [project.get("dependencies"), project.get("optional-dependencies")]
        texts = list(_strings([*lists, content.get("dependency-groups")]))
        # Poetry has a syntax of its own for ranges, and tables for other sources.
        poetry = tools.get("poetry", {}).get("dependencies", {})
        texts += [name for name in poetry if isinstance(poetry[name], str) and name != "python"]
        elsewhere = {normalized(name) for name in tools.get("uv", {}).get("sources", {})}
        return [
            text for text in texts if normalized(re.split(r"[^\w.-]", text)[0]) not in elsewhere
        ]
    return []


def _setup_cfg(folder: Path) -> list[str]:
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        parser.read_string(read_small(folder / "setup.cfg"))
    values = [parser.get("options", "install_requires", fallback="")]
    if parser.has_section("options.extras_require"):
        values += parser["options.extras_require"].values()
    return "\n".join(values).splitlines()


def _setup_py(folder: Path) -> Iterator[str]:
    """Yields the items of each literal list that is named like `install_requires`."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(read_small(folder / "setup.py"))):
            if isinstance(node, ast.keyword | ast.Assign):
                name = node.arg if isinstance(node, ast.keyword) else ast.unparse(node.targets[0])
                if re.search(r"(?i)(?<!python)_requires?$", name or ""):
                    with suppress(ValueError, TypeError):
                        yield from _strings(ast.literal_eval(node.value))


def _conda_file(folder: Path) -> Iterator[str]:
    """Yields the `pip` section only, since conda's own names are not the registry's."""
    for name in ("environment.yml", "environment.yaml"):
        with suppress(UnreadableConfig, KeyError, TypeError):
            for item in parse_document(read_small(folder / name))["dependencies"]:
                if isinstance(item, dict):
                    yield from (text for text in cast(Any, item)["pip"] if isinstance(text, str))


def _strings(value: object) -> Iterator[str]:
    """Yields the texts in a list, or in the lists of a table."""
    if isinstance(value, dict):
        value = [item for item in cast(dict[str, Any], value).values() if not isinstance(item, str)]
    if isinstance(value, list | tuple):
        for item in cast(list[object], value):
            yield from [item] if isinstance(item, str) else _strings(item)
