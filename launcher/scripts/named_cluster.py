"""Tells whether a run says which Ray cluster to join, so that it must get no Ray of its own."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from ..frameworks.resolver import resolve
from ..options.config import Config
from ..options.program_source import Module, last_name, read_module, with_local_imports
from ..settings import Settings, is_python
from ..settings.launchers import started
from ..settings.leading_flags import program_at
from .script_files import SHELLS
from .unparsed_script import script_of

_RAY_OPTION = re.compile(r"(?:^|[._-])ray(?:[._-](?:init|head|cluster))?[._-]address$")
_RAY_COMMAND = re.compile(r"(?m)^[^#\n]*\bray\s+(?:start|job)\b")
_NO_CLUSTER = {"", "local", "None", "null", "???"}


def names_a_cluster(config: Config) -> bool:
    """It reads the command, the set-up snippet, a shell script, the program and its config."""
    settings = config.settings
    if _RAY_COMMAND.search(settings.pre_command) or _runs_ray(settings.command):
        return True
    if not script_of(settings.command) and program_at(settings.command, SHELLS) is None:
        return _joins(config)
    from .choices import Likelihood, likelihood_of  # these are slow to load
    from .hand_off_calls import script_calls

    calls = script_calls(settings).calls
    if any(_runs_ray(call.command) for call in calls):
        return True
    programs = {call.site: call for call in calls if likelihood_of(call) >= Likelihood.OTHER}
    inner = (
        Settings(call.command, call.folder, env=call.env, trusted="none")
        for call in programs.values()
    )
    return any(_joins(resolve(item)) for item in inner)


def _runs_ray(command: tuple[str, ...]) -> bool:
    at = program_at(command, ["ray"])
    return at is not None and command[at + 1 : at + 2] in {("start",), ("job",)}


def _joins(config: Config) -> bool:
    addresses = (name for name in config.all_names() if name.endswith("address"))
    options = filter(_RAY_OPTION.search, addresses)
    if any(_is_address(config.maybe(name)) for name in options):
        return True
    return any(_connects(module, config) for module in _modules(config.settings))


def _modules(settings: Settings) -> tuple[Module, ...]:
    command = settings.command
    at = next((at for at, word in enumerate(command) if is_python(word)), 0)
    if command[at + 1 : at + 2] == ("-c",):
        return (Module(Path(), "".join(command[at + 2 : at + 3])),)
    found = started(command) or started(command[at:])
    if not found:
        return ()
    return with_local_imports(read_module(found.source(settings.folder)), settings.folder)


def _connects(module: Module, config: Config) -> bool:
    for call in module.calls_of("init", "JobSubmissionClient"):
        if last_name(call.func) == "JobSubmissionClient":
            return True
        is_rays = ast.unparse(call.func) == ("init" if "ray.init" in module.imports else "ray.init")
        named = (item.value for item in call.keywords if item.arg == "address")
        address = module.assigned(next(named, call.args[0] if call.args else None))
        if is_rays and address and any(map(_is_address, _values(address, config))):
            return True
    return False


def _values(node: ast.expr, config: Config) -> Iterator[object]:
    """Yields what an expression may give: a text, a variable's default or an option's value."""
    match node:
        case ast.Constant(value):
            yield value
        case ast.JoinedStr():
            yield ast.unparse(node)
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _values(part, config)
        case ast.Call(args=[ast.Constant(str(name)), *default]):  # as in os.getenv
            if value := config.variable(name):
                yield value
            elif default:
                yield from _values(default[0], config)
        case ast.Subscript(slice=ast.Constant(str(name))):
            yield config.variable(name) or _option(node, config)
        case ast.Attribute():
            yield _option(node, config)
        case _:
            pass


def _option(expression: ast.expr, config: Config) -> object:
    """Returns the value of the option that `args.address` or `cfg["ray"]["address"]` reads."""
    dotted = re.sub(r"\['(\w+)'\]", r".\1", ast.unparse(expression))
    names = (name for name in config.all_names() if dotted.endswith(f".{name.replace('-', '_')}"))
    return config.maybe(max(names, key=len, default=""))


def _is_address(value: object) -> bool:
    return isinstance(value, str) and value not in _NO_CLUSTER
