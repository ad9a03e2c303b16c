"""Repairs a YAML config that is indented with tabs, which no YAML parser accepts."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...triage.core.findings import Finding, Fix
from .config_files import ConfigFile, UnreadableConfig, parse_config
from .option_findings import option_finding

# A change to `tab-width:FILE` gives the run a copy of that file with spaces for its tabs.
WIDTH_PREFIX = "tab-width:"
_INDENT = re.compile(r"(?m)^[ \t]+")
_WIDTHS = (2, 4, 8)


def with_spaces(folder: str, name: str, width: int) -> ConfigFile:
    """Returns the file as it would be with spaces, or raises UnreadableConfig."""
    path = Path(folder, name).absolute()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise UnreadableConfig(f"Cannot read {name}: {error}.") from None
    text = _INDENT.sub(lambda indent: indent[0].expandtabs(width), text)
    return ConfigFile(name, path, text, parse_config(text, path.suffix))


def tab_finding(folder: str, name: str, line: int) -> Finding:
    """Offers one fix for each meaning that the file can have, since a tab has no fixed width."""
    fixes: dict[str, Fix] = {}
    for width in _WIDTHS:
        with suppress(UnreadableConfig):
            meaning = repr(with_spaces(folder, name, width).content)
            title = f"Indent {name} with {width} spaces for a tab"
            fix = Fix(title, "", "safe", {WIDTH_PREFIX + name: str(width)})
            fixes.setdefault(meaning, fix)
    offered = list(fixes.values())
    if len(offered) > 1:
        detail = "The width decides which section a key is in, so see the patch."
        offered = [replace(fix, detail=detail, safety="changes-training") for fix in offered]
    title = f"{name} is indented with a tab"
    explanation = f"YAML allows only spaces there. The first tab is in line {line}."
    return option_finding("config-tabs", title, explanation, name, offered, "error")
