"""Edits a config file's text, and keeps its comments and its layout."""

import io
import json
import re
from collections.abc import Iterable, MutableMapping
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any, NamedTuple, cast

from ...triage.core.errors import UserError
from .config_files import ConfigFile, leaves, parse_config

Section = MutableMapping[Any, Any]


class Edit(NamedTuple):
    """Changes one dotted key. A key that is not in the file is added."""

    name: str
    value: Any = None
    removes: bool = False
    new_name: str | None = None


def edited_text(file: ConfigFile, edits: Iterable[Edit]) -> str:
    """Returns the file's text with these edits, or raises a UserError."""
    edits = list(edits)
    wanted = dict(leaves(_edit(deepcopy(dict(file.content)), edits)))
    unedited, edited = _rewritten(file, []), _rewritten(file, edits)
    # An alias or a repeated key can make an edit change more, or less, than was meant.
    for text in (_with_own_lines(file.text, unedited, edited), edited):
        if _means(text, file, wanted):
            return text
    raise UserError(f"{file.name} cannot be edited without changing other values.")


def _means(text: str, file: ConfigFile, wanted: dict[str, Any]) -> bool:
    try:
        found = dict(leaves(parse_config(text, file.path.suffix)))
    except UserError:
        return False
    return repr(sorted(found.items())) == repr(sorted(wanted.items()))


def _with_own_lines(original: str, unedited: str, edited: str) -> str:
    """Undoes what the writer changed by itself, such as `True` to `true`, in unedited lines."""
    own, before, after = (text.splitlines(keepends=True) for text in (original, unedited, edited))
    if len(own) != len(before):
        return edited
    lines: list[str] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        lines += own[start:end] if kind == "equal" else after[new_start:new_end]
    return "".join(lines)


def _rewritten(file: ConfigFile, edits: list[Edit]) -> str:
    if file.path.suffix == ".json":
        indent = re.search(r"(?m)^[ \t]+", file.text)
        content = _edit(json.loads(file.text), edits)
        text = json.dumps(content, indent=indent[0] if indent else 2, ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace").decode()  # for a lone surrogate
    if file.path.suffix == ".toml":
        import tomlkit  # slow to load

        document = tomlkit.parse(file.text)
        _edit(document, edits)
        return document.as_string()
    return _rewritten_yaml(file, edits)


def _rewritten_yaml(file: ConfigFile, edits: list[Edit]) -> str:
    from ruamel.yaml import YAML, YAMLError  # slow to load; unlike PyYAML, it keeps comments

    yaml: Any = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    if re.search(r"(?m)^( *)\S.*:\s*\n\1 +- ", file.text):
        yaml.indent(sequence=4, offset=2)
    text = io.StringIO()
    try:
        content: dict[Any, Any] = yaml.load(file.text) or {}
        yaml.dump(_edit(content, [_for_yaml(edit, yaml) for edit in edits]), text)
    except YAMLError as error:
        raise UserError(f"{file.name} cannot be edited: {error}") from None
    return text.getvalue()


def _for_yaml(edit: Edit, yaml: Any) -> Edit:
    """Spells a value as PyYAML does, which reads a bare `no` as false and `1e-05` as a text."""
    from yaml import safe_dump

    if not isinstance(edit.value, str | float):
        return edit
    return edit._replace(value=yaml.load(safe_dump([edit.value], width=1 << 16))[0])


def _edit(content: Section, edits: list[Edit]) -> Section:
    for edit in edits:
        section, key = _place(content, edit.name)
        if edit.removes:
            _remove(section, key)
        elif edit.new_name:
            _rename(section, key, content, edit)
        else:
            section[key] = edit.value
    return content


def _place(section: Section, name: str) -> tuple[Section, Any]:
    """Returns the mapping that holds a dotted key, or would hold it, and the key in it."""
    for key, value in section.items():
        if str(key) == name:
            return section, key
        if isinstance(value, MutableMapping) and name.startswith(f"{key}."):
            return _place(cast(Section, value), name.removeprefix(f"{key}."))
    first, dot, rest = name.partition(".")
    if not dot:
        return section, name
    section[first] = {}
    return _place(section[first], rest)


def _remove(section: Section, key: Any) -> None:
    """ruamel.yaml ties the comment lines below a key to that key, so they go to its neighbour."""
    comments: dict[Any, Any] = getattr(getattr(section, "ca", None), "items", {})
    token = comments[key][2] if key in comments else None
    below = token.value.partition("\n")[2] if token else ""
    keys = list(section)
    following = keys[keys.index(key) + 1 :][:1] if key in section else []
    section.pop(key, None)
    if below.strip() and following:
        lines = [line.strip().removeprefix("#").removeprefix(" ") for line in below.splitlines()]
        indent = cast(Any, section).lc.col
        cast(Any, section).yaml_set_comment_before_after_key(following[0], "\n".join(lines), indent)


def _rename(section: Section, key: Any, content: Section, edit: Edit) -> None:
    new_section, new_key = _place(content, edit.new_name or edit.name)
    if new_section is section and hasattr(section, "ca"):  # it keeps its place and its comment
        commented = cast(Any, section)
        commented.insert(list(section).index(key), new_key, edit.value)
        if key in commented.ca.items:
            commented.ca.items[new_key] = commented.ca.items.pop(key)
    else:
        new_section[new_key] = edit.value
    _remove(section, key)
