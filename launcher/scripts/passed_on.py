"""Applies a fix to a script that is run as it is, without changing the user's file."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Fix
from ...triage.core.secrets import Masker
from ..frameworks import framework_of
from ..frameworks.fixes import applied, as_manual
from ..frameworks.resolver import resolve
from ..host.storage import home
from ..settings import Settings
from ..settings.script_inputs import ScriptInputs
from .importer import import_text
from .patcher import Patcher
from .unparsed_script import script_of

_FOLDER = "scripts"
_OWN_PATH = re.compile(
    r'(\b(?:dirname|basename|realpath|readlink)(?: -[-\w]*)* "?)'
    r"(?:\$0|\$\{0\}|\$BASH_SOURCE\b|\$\{BASH_SOURCE(?:\[0\])?\})"
)
_PLAIN_PATH = re.compile(r"[\w@+=:,./-]+")
_KNOWS_ITS_PLACE = re.compile(r"\$\{?0|BASH_SOURCE")


def for_script(fix: Fix, settings: Settings, patcher: Patcher) -> Fix:
    """Turns a fix of the script's own command into one of the command that runs the script."""
    if fix.safety == "manual":
        return fix
    variables = _overridden_variables(fix, settings, patcher)
    if not fix.changes and not variables:
        return replace(fix, command=settings.command)
    inner = patcher.imported.settings
    wanted = applied(inner, replace(fix, env={}))
    if not variables and (command := _with_arguments(settings, wanted, patcher)):
        note = "The script passes its arguments on."
    elif command := _with_patched_copy(settings, wanted, variables, patcher):
        note = "The run gets an edited copy of the script."
    else:
        return as_manual(fix, "The script was run as it is, so make this change in it.")
    detail = f"{fix.detail} {note}".strip()
    return replace(fix, detail=detail, command=command, script_command=command)


def _inner(
    text: str,
    settings: Settings,
    arguments: tuple[str, ...] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Settings:
    """Returns what the settings' script would start if it had this text and these inputs."""
    name, own_arguments = script_of(settings.command) or ("", ())
    inputs = ScriptInputs.of_finished(
        settings.folder, own_arguments if arguments is None else arguments
    )
    inputs = replace(inputs, variables=variables or {})
    return import_text(text, inputs, Path(settings.folder, name)).settings


def _overridden_variables(fix: Fix, settings: Settings, patcher: Patcher) -> dict[str, str]:
    """Returns those of the fix's variables to which the script gives another value."""
    with suppress(UserError):
        env = _inner(patcher.imported.text, settings, variables=fix.env).env
        return {key: value for key, value in fix.env.items() if env.get(key, value) != value}
    return {}


def _with_arguments(
    settings: Settings, wanted: Settings, patcher: Patcher
) -> tuple[str, ...] | None:
    """Returns the command with options appended, if those reach the program and decide there."""
    _, arguments = script_of(settings.command) or ("", ())
    inner = patcher.imported.settings
    new = framework_of(inner).syntax_of(inner).write(arguments, _differences(inner, wanted))
    with suppress(UserError):
        if _meaning(_inner(patcher.imported.text, settings, new)) == _meaning(wanted):
            return (*settings.command[: len(settings.command) - len(arguments)], *new)
    return None


def _with_patched_copy(
    settings: Settings, wanted: Settings, variables: Mapping[str, str], patcher: Patcher
) -> tuple[str, ...] | None:
    """Returns the command with a copy of the script, unless that would act otherwise."""
    name, arguments = script_of(settings.command) or ("", ())
    with suppress(UserError, OSError):
        text = patcher.patched(_differences(patcher.imported.settings, wanted), variables)
        text = _with_positionals(text, settings, wanted, patcher)
        if _PLAIN_PATH.fullmatch(original := str(Path(settings.folder, name).absolute())):
            text = _OWN_PATH.sub(rf"\g<1>{original}", text)  # as in `cd "$(dirname "$0")"`
        if _KNOWS_ITS_PLACE.search(text) or Masker()(text) != text:  # secrets are never stored
            return None
        data = text.encode(errors="surrogateescape")
        copy = home() / _FOLDER / hashlib.sha256(data).hexdigest()[:12] / Path(name).name
        if not copy.exists():  # bash reads a script as it goes, so a live one is not rewritten
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.write_bytes(data)
            copy.chmod(0o700)
        at = len(settings.command) - len(arguments) - 1
        return (*settings.command[:at], str(copy), *arguments)
    return None


def _with_positionals(text: str, settings: Settings, wanted: Settings, patcher: Patcher) -> str:
    """Puts in a config's copy that no option names, or raises a UserError."""
    old, new = _positionals(patcher.imported.settings), _positionals(wanted)
    if old == new:
        return text
    for before, after in zip(old, new, strict=False):
        text = text.replace(before, after)
    if _inner(text, settings).command != wanted.command:
        raise UserError("The script does not spell out the file's name.")
    return text


def _differences(old: Settings, new: Settings) -> dict[str, str | None]:
    """Returns the changes of arguments that turn one command into the other."""
    before, after = _arguments(old), _arguments(new)
    removed = {name: None for name in before if name not in after}
    return removed | {name: text for name, text in after.items() if before.get(name) != text}


def _arguments(settings: Settings) -> dict[str, str | None]:
    config = resolve(settings, "files")
    named = (item for item in config.syntax.split(config.words) if item.name)
    # Hydra's `+` is a part of how an option must be written.
    own = {item.words[0].partition("=")[0].lstrip("-"): item.value for item in named}
    return own | dict(framework_of(settings).head(settings.command))


def _positionals(settings: Settings) -> list[str]:
    config = resolve(settings, "files")
    loose = (item for item in config.syntax.split(config.words) if not item.name)
    return [word for item in loose for word in item.words]


def _meaning(settings: Settings) -> object:
    return _arguments(settings), _positionals(settings)
