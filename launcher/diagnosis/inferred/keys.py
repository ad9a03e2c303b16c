"""Corrects a config file's key that the program misses, or does not expect."""

import ast
import re
from collections.abc import Iterator

from ....triage.core.findings import Fix
from ....triage.core.near_misses import closest
from ...options.usual_roles import synonyms
from .crash import Crash

_MISSING = re.compile(
    r"(?:^KeyError: |has no attribute |[Mm]issing (?:\d+ )?(?:required )?(?:\w+ )?"
    r"(?:key|argument|field)s?:? |Key )\[?'?(?P<key>[A-Za-z_]\w*)"
)
_UNEXPECTED = re.compile(r"(?i)unexpected|unknown|unrecogni[sz]ed|not (?:used|permitted|allowed)")
_SIMILARITY = 0.7


def key_fixes(crash: Crash) -> Iterator[Fix]:
    config, words = crash.config, _words_in_own_code(crash)
    if not crash.own_place:
        return
    # A key that the code never names can be what was meant to be another one.
    unused = {
        key: name
        for name in (*config.file_values, *config.given)
        if (key := name.rpartition(".")[2]) not in words and name not in config.schema.fields
    }
    if missing := _MISSING.search(crash.message):
        wanted = missing["key"]
        synonym = synonyms(config).get(wanted, "").rpartition(".")[2]
        if key := synonym if synonym in unused else closest(wanted, unused, _SIMILARITY):
            yield _renaming(crash, unused[key], wanted)
    elif _UNEXPECTED.search(crash.message):
        taken = {name.rpartition(".")[2] for name in config.set_names()}
        for key in filter(crash.says, unused):
            if meant := closest(key, words - taken, _SIMILARITY):
                yield _renaming(crash, unused[key], meant)
            yield crash.setting(unused[key], None, "The program does not take it.")


def _renaming(crash: Crash, name: str, key: str) -> Fix:
    section, dot, old = name.rpartition(".")
    changes = {name: None, f"{section}{dot}{key}": crash.options.replaced(name, "", "")}
    detail = f"The code reads `{key}`, and never `{old}`."
    return Fix(f"Rename {name} to {key}", detail, "changes-training", changes)


def _words_in_own_code(crash: Crash) -> set[str]:
    words: set[str] = set()
    for node in crash.own_nodes:
        match node:
            case (
                ast.Constant(value=str(word))
                | ast.Attribute(attr=word)
                | ast.arg(arg=word)
                | ast.AnnAssign(target=ast.Name(id=word))
            ):
                words.add(word)
            case _:
                pass
    return words
