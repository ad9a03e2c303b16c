"""Holds a reward function's parameters against the way in which its framework calls it."""

import ast
from collections.abc import Collection, Iterator, Sequence
from inspect import Parameter, Signature
from typing import NamedTuple, cast

from ...triage.core.findings import Finding, Severity
from ...triage.core.roles import Role
from .config import Config, Unknown
from .program_source import Module, evidence_at
from .rules import finding, manual_fix

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Call(NamedTuple):
    positional: int
    keywords: tuple[str, ...]  # that are always given
    possible: Collection[str] | None = ()  # further ones that may be; None stands for any
    has_columns: bool = False  # the data's columns are among the keywords


def named_reward(config: Config) -> tuple[str, str]:
    """Returns the reward's file and its function, or raises Unknown if no local file is named."""
    text = config.text(Role.REWARD_FILE).removeprefix("file://")
    if not text or "://" in text:
        raise Unknown(Role.REWARD_FILE)
    if Role.REWARD_NAME in config.roles:
        return text, config.text(Role.REWARD_NAME) or "main"
    file, _, name = text.partition(":")
    return file, name or "main"


def plain_function(body: Sequence[ast.stmt], name: str) -> Function | None:
    """Returns the function, unless a decorator or a later statement may change its parameters."""
    last = None
    for statement in body:
        if isinstance(statement, Function):
            last = statement if statement.name == name else last
        elif last and not isinstance(statement, ast.ClassDef) and _binds(statement, name):
            last = None
    return last if last and not last.decorator_list else None


def _binds(statement: ast.stmt, name: str) -> bool:
    return any(
        (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name)
        or (isinstance(node, Function) and node.name == name)
        or (isinstance(node, ast.alias) and (node.asname or node.name) in {name, "*"})
        for node in ast.walk(statement)
    )


def calls_in(module: Module, name: str) -> list[Call]:
    """Returns how the framework's source calls the attribute that holds the reward."""
    return [
        Call(len(call.args), tuple(item.arg for item in call.keywords if item.arg))
        for call in module.calls_of(name)
        if isinstance(call.func, ast.Attribute)
        and not any(isinstance(item, ast.Starred) for item in call.args)
    ]


def signature_findings(
    config: Config,
    module: Module,
    function: Function,
    calls: Sequence[Call],
    option: str,
    severity: Severity = "error",
    *,
    owner: str = "",
) -> Iterator[Finding]:
    """Yields a finding if the function takes none of the calls. A method names its class."""
    problems = [_mismatch(function, call, is_method=bool(owner)) for call in calls]
    if not problems or not all(problems):
        return
    call = calls[0]
    arguments = ", ".join(["…"] * call.positional + [f"{name}=…" for name in call.keywords])
    name = owner or function.name
    advice = (
        "Name its parameters as the call does, and let `**kwargs` take those that it does not use."
    )
    if call.has_columns:
        advice += " Any other parameter needs a column of that name in the data."
    yield finding(
        config,
        "reward-signature",
        "user-code",
        f"The reward {name} does not take the arguments that it gets",
        f"The trainer calls `{name}({arguments})`, which fails: {problems[0]}.",
        options=[option],
        fixes=[
            manual_fix(f"Fix its parameters{', or the data' if call.has_columns else ''}", advice)
        ],
        severity=severity,
        evidence=evidence_at(module.path, function.lineno),
    )


def _mismatch(function: Function, call: Call, *, is_method: bool) -> str | None:
    try:
        signature = Signature(_parameters(function.args))
    except ValueError:  # a parameter is there twice, which is a syntax error
        return None
    positional = call.positional + is_method
    later = list(signature.parameters.values())[positional:]
    named = (item.name for item in later if item.kind is not Parameter.POSITIONAL_ONLY)
    hoped_for = [name for name in named if call.possible is None or name in call.possible]
    stars = {item.arg for item in (function.args.vararg, function.args.kwarg) if item}
    keywords = [*call.keywords, *(name for name in hoped_for if name not in stars)]
    try:
        signature.bind(*[None] * positional, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def _parameters(arguments: ast.arguments) -> list[Parameter]:
    leading = [(item, Parameter.POSITIONAL_ONLY) for item in arguments.posonlyargs]
    leading += [(item, Parameter.POSITIONAL_OR_KEYWORD) for item in arguments.args]
    required = len(leading) - len(arguments.defaults)
    parameters = [
        Parameter(item.arg, kind, default=Parameter.empty if at < required else None)
        for at, (item, kind) in enumerate(leading)
    ]
    if arguments.vararg:
        parameters.append(Parameter(arguments.vararg.arg, Parameter.VAR_POSITIONAL))
    for item, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        value = None if default else Parameter.empty
        parameters.append(Parameter(item.arg, Parameter.KEYWORD_ONLY, default=value))
    if arguments.kwarg:
        parameters.append(Parameter(arguments.kwarg.arg, Parameter.VAR_KEYWORD))
    return parameters


def keys_under(config: Config, section: str) -> tuple[str, ...]:
    """Returns the keys of an option that is a mapping, whether set as one or key by key."""
    inside = (name for name in config.all_names() if name.startswith(f"{section}."))
    keys = [name.removeprefix(f"{section}.").partition(".")[0] for name in inside]
    if isinstance(whole := config.maybe(section), dict):
        keys += map(str, cast(dict[object, object], whole))
    return tuple(dict.fromkeys(keys))
