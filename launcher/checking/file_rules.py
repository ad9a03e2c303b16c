"""The files that a run reads: its data, its reward function, its script."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...triage.errors import UserError
from ...triage.findings import Finding, Fix, Kind
from ...triage.numbers import count
from ..frameworks import framework_of
from ..options.config import Config
from ..options.suggesting import closest
from ..probes import Answer, read_files
from ..small_files import exists, read_small
from .rules import Rules, by_hand, fault, setting

RULES = Rules()

_READABLE = {".parquet", ".jsonl", ".json", ".csv"}
_MOST_FILES = 32


def _missing(config: Config, noun: str, path: Path, option: str, kind: Kind = "access") -> Finding:
    fix = by_hand("Correct the path", f"Relative paths start at `{config.path('.')}`.")
    with suppress(OSError, ValueError):
        if near := closest(path.name, (item.name for item in path.parent.iterdir()), 0.7):
            fix = by_hand(f"Was {near} meant?", "It is in the same folder.")
    return fault(
        config,
        "missing-file",
        kind,
        f"The {noun} {'/'.join(path.parts[-2:])} does not exist",
        f"There is no `{path}`.",
        [option],
        [fix],
    )


def _data(config: Config, option: str) -> Iterator[tuple[Path, Answer] | Finding]:
    for text in config.texts(option)[:_MOST_FILES]:
        name = re.sub(r"(?:@\w+|#\d+)$", "", text)  # a split, or a number of rows
        path = config.home_path(name)
        if (
            "://" in name
            or "*" in name
            or (path.suffix not in _READABLE and (exists(path) or name[:1] not in "/.~"))
        ):
            title = f"The columns and rows of {name} could not be checked"
            yield fault(
                config,
                "unchecked-data",
                "data",
                title,
                "It is not one local file.",
                [option],
                (),
                "info",
            )
        elif not exists(path):
            yield _missing(config, "data file", path, option)
        else:
            try:
                answer = (
                    read_files("data_file", str(path))
                    if path.is_file()
                    else {"error": "It is no plain file"}
                )
            except UserError as error:
                answer = {"error": str(error)}
            if "error" in answer:
                fixes = [
                    by_hand(
                        "Write it again",
                        "It may be cut short, or in another format than its name says.",
                    )
                ]
                yield fault(
                    config,
                    "unreadable-data",
                    "data",
                    f"{path.name} cannot be read",
                    answer["error"],
                    [option],
                    fixes,
                    "warning",
                )
            else:
                yield path, answer


def _columns(config: Config, option: str, path: Path, columns: list[str]) -> Iterator[Finding]:
    present = f"`{path}` has {', '.join(columns[:20])}."
    for role in ("prompt_column", "answer_column"):
        if (wanted := config.maybe(role)) and wanted not in columns:
            meant = closest(str(wanted), columns, 0.4)
            fixes = (
                [setting(config, role, meant, "See that this is the right column.")]
                if meant
                else []
            )
            severity = "warning" if config.maybe("data.custom_cls.path") else "error"
            yield fault(
                config,
                "missing-column",
                "data",
                f"{path.name} has no column {wanted}",
                present,
                (role, option),
                fixes,
                severity,
            )
    known = framework_of(config.settings.command).data.get("any_column")
    if known and not config.is_set("columns") and not set(known).intersection(columns):
        fixes = [
            by_hand(
                "Map its columns", """Give `--columns '{"yours": "query", "other": "response"}'`."""
            )
        ]
        explanation = (
            f"{present} Every row is then dropped, and the run ends in a `ZeroDivisionError`."
        )
        yield fault(
            config,
            "missing-column",
            "data",
            f"{path.name} has no column that is known",
            explanation,
            ("columns", option),
            fixes,
            "warning",
        )


def _checked_data(config: Config, option: str) -> Iterator[Finding]:
    rows: list[int | None] = []
    for item in _data(config, option):
        if isinstance(item, Finding):
            rows.append(None)
            yield item
        else:
            rows.append(item[1]["rows"])
            if item[1]["columns"]:
                yield from _columns(config, option, item[0], item[1]["columns"])
    if option == "train_files" and 0 < len(rows) < _MOST_FILES and None not in rows:
        yield from _enough_rows(config, sum(filter(None, rows)))


def _enough_rows(config: Config, rows: int) -> Iterator[Finding]:
    name = next(
        (
            name
            for name in ("data.gen_batch_size", "data.mini_rollout_batch_size")
            if config.maybe(name)
        ),
        "train_batch",
    )
    batch = config.size(name) if rows else 1
    if rows < batch:
        title = f"The training data has {count(rows, 'row')}" + (
            f", fewer than a batch of {batch}" if rows else ""
        )
        sizes = [1 << (rows.bit_length() - 1), rows] if rows else []
        fixes = [
            setting(config, name, n, f"A step then learns from {count(n, 'prompt')}.")
            for n in dict.fromkeys(sizes)
        ]
        yield fault(
            config,
            "few-rows",
            "batch-size",
            title,
            "An incomplete batch is dropped, so no step is made.",
            (name, "train_files"),
            fixes,
        )


@RULES.rule()
def training_data_is_usable(config: Config) -> Iterator[Finding]:
    yield from _checked_data(config, "train_files")


@RULES.rule()
def validation_data_is_usable(config: Config) -> Iterator[Finding]:
    yield from _checked_data(config, "val_files")


@RULES.rule()
def the_reward_function_exists(config: Config) -> Iterator[Finding]:
    text, option = config.text("reward_function"), "reward_function"
    if not text or "://" in text:
        return
    is_apart = "reward_name" in config.roles
    file, _, name = (text, "", config.text("reward_name")) if is_apart else text.partition(":")
    path, name = config.home_path(file), name or "main"
    if not exists(path):
        yield _missing(config, "reward file", path, option)
        return
    try:
        defined, functions = _names(ast.parse(read_small(path)))
    except (SyntaxError, ValueError, RecursionError) as error:
        fixes = [
            by_hand("Mend the file", "Unless it uses syntax of a newer Python than Trainmedic's.")
        ]
        yield fault(
            config,
            "reward-syntax",
            "user-code",
            f"{path.name} has a syntax error",
            f"{error}.",
            [option],
            fixes,
            "warning",
        )
        return
    if name not in defined and not defined & {"*", "__getattr__"}:
        fixes = list[Fix]()
        if meant := closest(name, functions, 0):
            where, value = ("reward_name", meant) if is_apart else (option, f"{file}:{meant}")
            fixes = [setting(config, where, value, "See that this is the reward that you meant.")]
        explanation = f"It defines {', '.join(functions) or 'no function'}."
        options = ("reward_name", option) if is_apart else (option,)
        yield fault(
            config,
            "missing-reward",
            "user-code",
            f"{path.name} has no {name}",
            explanation,
            options,
            fixes,
        )


def _names(tree: ast.Module) -> tuple[set[str], list[str]]:
    """All that the file may bind, and its functions."""
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.alias):
            bound.add(getattr(node, "asname", None) or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    return bound, [
        node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


@RULES.rule()
def plugins_exist(config: Config) -> Iterator[Finding]:
    for text in config.texts("plugins"):
        if not exists(path := config.home_path(text)):
            yield _missing(config, "plugin", path, "plugins")


@RULES.rule()
def the_script_exists(config: Config) -> Iterator[Finding]:
    text = config.text("script")
    if text.endswith(".py") and not exists(path := config.path(text)):
        yield _missing(config, "script", path, "script")


@RULES.rule()
def optional_paths_exist(config: Config) -> Iterator[Finding]:
    for name in framework_of(config.settings.command).data.get("optional_paths", ()):
        if (text := config.maybe(name)) and not exists(path := config.path(str(text))):
            explanation = (
                f"There is no `{path}`. The run prints one line about that, and goes on without it."
            )
            fixes = [by_hand("Correct the path", f"Relative paths start at `{config.path('.')}`.")]
            yield fault(
                config,
                "ignored-option",
                "config",
                f"{name} is ignored",
                explanation,
                [name],
                fixes,
                "warning",
            )


def edited_files(config: Config) -> list[Path]:
    """The small files whose content steers the run."""
    texts = [
        str(config.maybe(option) or "").partition(":")[0]
        for option in ("reward_function", "config")
    ]
    texts += [*map(str, config.maybe("plugins") or ()), *config.settings.command[1:]]
    endings = (".py", ".yaml", ".yml", ".sh", ".jinja", ".json")
    paths = (config.home_path(text.rpartition("=")[2]) for text in texts if text.endswith(endings))
    return [path for path in dict.fromkeys(paths) if exists(path)]
