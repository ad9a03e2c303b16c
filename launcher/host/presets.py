"""Stores the settings that the user has saved, one file each."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..settings import Settings, from_record, to_record
from ..settings.secret_placeholders import without_secrets
from .app_log import logged
from .storage import home, home_path, read_record, write_record

_FOLDER = "presets"
_DRAFT = "draft.json"


class Saved(NamedTuple):
    presets: dict[str, Settings]
    problems: list[str]


def saved_presets() -> Saved:
    """A preset may have been copied from a stranger, so none is confirmed."""
    saved = Saved({}, [])
    for path in sorted((home_path() / _FOLDER).glob("*.json")):
        try:
            saved.presets[path.stem] = replace(
                from_record(read_record(path)["settings"]), trusted="none"
            )
        except UserError as error:
            saved.problems.append(str(error))
        except (KeyError, TypeError, ValueError):
            saved.problems.append(f"{path} is damaged.")
    return saved


def save_preset(name: str, settings: Settings, *, replaces: bool = False) -> None:
    path = _path(name)
    if path.exists() and not replaces:
        raise UserError(f"There is a preset called {name} already.")
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_record(path, {"settings": to_record(without_secrets(settings))})
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def delete_preset(name: str) -> None:
    _path(name).unlink(missing_ok=True)


def keep_draft(settings: Settings | None) -> None:
    """Keeps what an unfinished form holds, for the next window."""
    with logged("keep the draft", OSError):
        if settings:
            record = to_record(without_secrets(settings))
            write_record(
                home() / _DRAFT,
                {
                    "settings": record,
                    "trusted": settings.trusted,
                    "taken_outputs": settings.taken_outputs,
                },
            )
        else:
            (home_path() / _DRAFT).unlink(missing_ok=True)


def kept_draft() -> Settings | None:
    with suppress(UserError, KeyError, TypeError, ValueError):
        record = read_record(home_path() / _DRAFT)
        trusted = record["trusted"] if record.get("trusted") in {"all", "interpreter"} else "none"
        taken = record.get("taken_outputs")
        taken = None if taken is None else tuple(map(str, taken))
        return replace(from_record(record["settings"]), trusted=trusted, taken_outputs=taken)
    return None


def _path(name: str) -> Path:
    if not re.fullmatch(r"\w[\w .,+-]{0,60}", name):
        raise UserError("A preset's name has up to 60 letters, digits, blanks and . , + -")
    return home() / _FOLDER / f"{name}.json"
