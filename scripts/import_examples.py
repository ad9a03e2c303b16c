"""Imports every shell script under the given folders, and compares each with what bash passes.

Bash runs them in an empty folder with no program on its PATH, so that commands are only noted.
A script that names a program by its path, or writes outside that folder, is not run. For the
comparison, unset variables are empty on both sides.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from trainmedic.launcher.scripts.imported import Imported
from trainmedic.launcher.scripts.importer import import_file
from trainmedic.launcher.settings.script_inputs import ScriptInputs
from trainmedic.triage.core.errors import UserError

NOTE_COMMANDS = r"""
enable -n kill source . exec ulimit
command_not_found_handle() { builtin printf '%s\0' "$@" $'\1' >> "$NOTES"; }
exit() { :; }
set() { [ "$1" != -- ] || builtin set "$@"; }
date() { "$DATE" -d "@$MOMENT" "$@"; }
"""
# These only print, and the import works them out, so bash gets the real ones.
REAL_PROGRAMS = {
    name: shutil.which(name) or name for name in ("dirname", "basename", "expr", "seq", "realpath")
}
DATE = shutil.which("date") or "date"
MOMENT = 1_700_000_000
UNSAFE = re.compile(
    r"""(?m)(?:^|[;&|(`]|\$\()\s*(?:\w+=\S* +)*["']?[\w.~${}-]*/[\w./-]+["']?(?:\s|$)(?!\\)"""
    r"""|>>? *["']?/(?!dev/null)|\bPATH="""
)


def bash_commands(script: Path, folder: str) -> list[list[str]]:
    notes = Path(folder, "notes")
    notes.write_bytes(b"")
    # Like the import, it goes on where the script would stop for lack of an argument.
    text = re.sub(r"(\$\{\w+):\?[^}]*", r"\1", script.read_text()).replace("BASH_SOURCE[0]", "0")
    programs = "".join(f'{name}() {{ {path} "$@"; }}\n' for name, path in REAL_PROGRAMS.items())
    subprocess.run(
        ["/bin/bash", "-c", NOTE_COMMANDS + programs + text, str(script)],
        cwd=folder,
        env={**os.environ, "NOTES": str(notes), "DATE": DATE, "MOMENT": str(MOMENT)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=20,
        check=False,
    )
    return [row.split("\0")[:-1] for row in notes.read_text().split("\1\0")]


def agrees(imported: Imported, passed: list[str]) -> bool:
    """The two may differ only where the import has put a mark."""
    while passed[:1] in (["exec"], ["nohup"], ["env"]):
        passed = passed[1:]
    ours = imported.settings.command
    changes = SequenceMatcher(None, ours, passed, autojunk=False).get_opcodes()
    differing = [ours[start:end] for tag, start, end, *_ in changes if tag != "equal"]
    return all(words and all("⟨" in word for word in words) for words in differing)


def verdict(script: Path, folder: str) -> str:
    try:
        imported = import_file(script, ScriptInputs(folder, asks_for_unset=False, time=MOMENT))
    except UserError:
        return "no command"
    if UNSAFE.search(re.sub(r"(?m)(?:^|\s)#.*|\\\n", " ", script.read_text())):
        return "imported, not compared"
    commands = bash_commands(script, folder)
    if any(agrees(imported, passed) for passed in commands):
        return "same as bash" + (
            ", with marks" if "⟨" in "".join(imported.settings.command) else ""
        )
    is_reached = any(passed[:3] == list(imported.settings.command[:3]) for passed in commands)
    return "differs" if is_reached else "imported, bash stops earlier"


def questions(script: Path, folder: str) -> list[str]:
    """Returns the unset variables and the missing arguments that the import asks for."""
    try:
        imported = import_file(script, ScriptInputs(folder))
    except UserError:
        return []
    return [*imported.unset, *(f"${number}" for number in imported.missing_arguments)]


def main() -> None:
    for top in map(Path, sys.argv[1:]):
        counts, asking = Counter[str](), 0
        for script in sorted(top.absolute().rglob("*.sh")):
            with tempfile.TemporaryDirectory() as folder:
                os.environ.update(PATH=folder, HOME=folder)
                counts[found := verdict(script, folder)] += 1
                asked = questions(script, folder)
            if asked:
                asking += 1
                print(f"  asks for {' '.join(asked)}: {script}")
            if not found.startswith("same"):
                print(f"  {found}: {script}")
        print(f"{top}: {counts.total()} scripts, {dict(counts)}; {asking} ask")


if __name__ == "__main__":
    main()
