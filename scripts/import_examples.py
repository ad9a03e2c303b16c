"""Imports every shell script under the given folders, and compares each with what bash passes.

Bash runs them in an empty folder with no program on its PATH, so that every command is only
noted. A script that names a program by its path, or writes outside that folder, is not run.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from trainmedic.launcher.scripts.importer import Imported, import_file
from trainmedic.triage.core.errors import UserError

NOTE_COMMANDS = r"""
enable -n kill source . exec ulimit
command_not_found_handle() { builtin printf '%s\0' "$@" $'\1' >> "$NOTES"; }
exit() { :; }
set() { [ "$1" != -- ] || builtin set "$@"; }
dirname() { builtin echo "${1%/*}"; }
basename() { builtin echo "${1##*/}"; }
"""
UNSAFE = re.compile(
    r"""(?m)(?:^|[;&|(`]|\$\()\s*(?:\w+=\S* +)*["']?[\w.~${}-]*/[\w./-]+["']?(?:\s|$)(?!\\)"""
    r"""|>>? *["']?/(?!dev/null)|\bPATH="""
)


def bash_commands(script: Path, folder: str) -> list[list[str]]:
    notes = Path(folder, "notes")
    notes.write_bytes(b"")
    # Like the import, it goes on where the script would stop for lack of an argument.
    text = re.sub(r"(\$\{\w+):\?[^}]*", r"\1", script.read_text()).replace("BASH_SOURCE[0]", "0")
    subprocess.run(
        ["/bin/bash", "-c", NOTE_COMMANDS + text, str(script)],
        cwd=folder,
        env={**os.environ, "NOTES": str(notes)},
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
        imported = import_file(script, folder)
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


def main() -> None:
    for top in map(Path, sys.argv[1:]):
        counts = Counter[str]()
        for script in sorted(top.absolute().rglob("*.sh")):
            with tempfile.TemporaryDirectory() as folder:
                os.environ.update(PATH=folder, HOME=folder)
                counts[found := verdict(script, folder)] += 1
            if not found.startswith("same"):
                print(f"  {found}: {script}")
        print(f"{top}: {counts.total()} scripts, {dict(counts)}")


if __name__ == "__main__":
    main()
